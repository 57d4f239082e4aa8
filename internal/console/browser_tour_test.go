//go:build ci

package console_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of each page")

// testTour looks at the pages that no other test does, and then does a job with the keyboard alone.
func testTour(b browser) {
	s := startShop(b.T)
	b.open(s.address + "/?token=none")
	b.look("sign-in")
	b.open(s.node.ConsoleURL())
	s.fillShop()
	for _, path := range []string{"/", "/overview", "/threads/order-1042?at=27", "/threads/prices", "/approvals", "/agents", "/schedules", "/versions/3"} {
		b.open(s.address + path)
		b.look("page" + strings.NewReplacer("/", "-", "?", "-", "=", "").Replace(path))
	}

	b.open(s.address + "/approvals")
	tabTo := func(selector string) {
		for range 40 {
			if b.do(chromedp.KeyEvent(kb.Tab)); evaluate[bool](b, fmt.Sprintf("document.activeElement.matches(%q)", selector)) {
				b.holds(`getComputedStyle(document.activeElement).outlineStyle != "none"`)
				b.do(chromedp.KeyEvent(kb.Enter))
				return
			}
		}
		b.Fatalf("the Tab key never reaches %s", selector)
	}
	tabTo(".skip")
	tabTo(".approval .primary")
	b.sees(".approval footer", "Approved")
	b.holds(`document.activeElement.matches(".approval footer")`)
}

// checkedInDark names the pages that are checked in both schemes, and not only in light. Checking a page takes about a second.
var checkedInDark = []string{"answer", "versions", "page-"}

// look wants the page no wider than its window, on a phone and on a desktop, and wants no breach of accessibility.
func (b browser) look(name string) {
	b.Helper()
	size := evaluate[[]int64](b, "[innerWidth, innerHeight]")
	for _, view := range []struct {
		width  int64
		scheme string
	}{{390, "dark"}, {1280, "light"}} {
		b.do(chromedp.EmulateViewport(view.width, 800))
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}},
		}))
		if over := evaluate[int](b, "document.documentElement.scrollWidth - innerWidth"); over > 0 {
			b.Errorf("%s is %d pixels too wide for %d", name, over, view.width)
		}
		if view.scheme == "light" || slices.Contains(checkedInDark, name) {
			for _, breach := range b.breaches() {
				b.Errorf("%s, %s: %s", name, view.scheme, breach)
			}
		}
		if *screenshots != "" {
			file := filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, view.width))
			must(0, os.WriteFile(file, must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100))), 0o644))
		}
	}
	b.do(chromedp.EmulateViewport(size[0], size[1]))
}

// breaches returns what axe finds against WCAG 2.2 AA.
func (b browser) breaches() []string {
	b.Helper()
	if !evaluate[bool](b, "'axe' in window") {
		axe, err := os.ReadFile(os.Getenv("SKEIN_TEST_AXE"))
		if err != nil {
			b.Fatalf("SKEIN_TEST_AXE must name axe.min.js, as .ci/run has it: %v", err)
		}
		evaluate[bool](b, string(axe)+"\ntrue")
	}
	b.holds(`window.found = null, axe.run({runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"], resultTypes: ["violations"], preload: false}).then((result) =>
		window.found = result.violations.flatMap((rule) => rule.nodes.slice(0, 3).map((node) => rule.id + " at " + node.target + ": " + node.failureSummary)))`)
	b.until("window.found")
	return evaluate[[]string](b, "found")
}
