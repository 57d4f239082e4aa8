//go:build ci

package console_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/skein/skein/events"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of each page")

type browser struct {
	*testing.T
	ctx context.Context
}

func launch(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

// until waits for a script's expression to be true, across navigations.
func (b browser) until(expression string) {
	b.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")")); holds {
			return
		}
	}
	b.Fatalf("never true: %s", expression)
}

func (b browser) sees(selector, text string) {
	b.Helper()
	b.until(fmt.Sprintf("document.readyState == 'complete' && document.querySelector(%q).textContent.includes(%q)", selector, text))
}

func TestInChromium(t *testing.T) {
	s, b := start(t, newConfig(t)), launch(t)
	b.do(chromedp.Navigate(s.node.ConsoleURL()))
	b.until("location.search == '' && document.cookie == ''")

	// The list is live, and a refused form keeps what was typed.
	b.do(chromedp.SendKeys("#new-goal textarea", writeGoal), chromedp.SendKeys("#new-goal [name=labels]", "team"), chromedp.Click("#new-goal button"))
	b.sees("#notice", "KEY=VALUE")
	s.run("other", `echo {"text":"ping"};Pong.`)
	b.sees("#threads", "Pong.")
	b.do(chromedp.SendKeys("#new-goal [name=labels]", "=a"), chromedp.Click("#new-goal button"))

	// Enter in the reason decides nothing; the button does.
	b.sees(".approval .diff", "+one")
	b.do(chromedp.SendKeys(".approval [name=reason]", "Fine\r"), chromedp.Click(".approval .primary"))
	b.sees(".outcome", "Written.")
	b.sees("#story", "Approved")
	b.do(chromedp.SendKeys("#steer textarea", "And then?"), chromedp.Click("#steer button"))
	b.sees("#story", "And then?")

	// The slider moves the state and the fork's point.
	b.do(chromedp.Navigate(s.address + "/threads/other"))
	b.until(fmt.Sprintf("slider.value = %d, slider.dispatchEvent(new Event('input'))", seqOf[*events.ActionFinished](s, "other")))
	b.sees("#position", "action_finished")
	b.sees("#moment", "running")
	b.do(chromedp.Click("#fork summary"), chromedp.SendKeys("#fork [name=result]", "edited"), chromedp.Click("#fork .primary"))
	b.sees("#story", "Forked from other at event")
	b.sees("#story", "edited")

	for _, path := range s.runMarkup() {
		b.do(chromedp.Navigate(s.address + path))
		b.sees("main", "<script>")
		b.until("!window.broken && !document.querySelector('main img, main script')")
	}
}

// TestPagesFit shows each page, empty and full, and wants none wider than its window.
func TestPagesFit(t *testing.T) {
	s, b := startShop(t), launch(t)
	b.do(chromedp.Navigate(s.address))
	b.look("sign-in")
	b.do(chromedp.Navigate(s.node.ConsoleURL()))
	tour := func(prefix string, paths ...string) {
		for _, path := range paths {
			b.do(chromedp.Navigate(s.address + path))
			b.look(prefix + strings.NewReplacer("/", "-", "?", "-", "=", "").Replace(path))
		}
	}
	tour("empty", "/", "/approvals", "/versions")
	s.fillShop()
	tour("full", "/", "/threads/order-1042?at=27", "/threads/prices", "/threads/long", "/approvals", "/versions", "/versions/3", "/nodes")
}

func (b browser) look(name string) {
	for _, view := range []struct {
		width  int64
		scheme string
	}{{1280, "light"}, {1280, "dark"}, {390, "light"}, {390, "dark"}} {
		b.do(chromedp.EmulateViewport(view.width, 900))
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}},
		}))
		if over := must(chromedp.Run(b.ctx, chromedp.Evaluate[int]("document.documentElement.scrollWidth - innerWidth"))); over > 0 {
			b.Errorf("%s is %d pixels too wide for %d", name, over, view.width)
		}
		if *screenshots != "" {
			file := filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, view.width, view.scheme))
			if err := os.WriteFile(file, must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100))), 0o644); err != nil {
				b.Fatal(err)
			}
		}
	}
}
