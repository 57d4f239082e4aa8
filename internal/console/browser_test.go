//go:build ci

package console_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// TestInChromium shares one browser among the tests that need it. Each has a tab of its own.
func TestInChromium(t *testing.T) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WSURLReadTimeout(3*time.Minute), chromedp.IgnoreCertErrors,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("force-prefers-reduced-motion", true)) // an animation keeps a core busy
	allocator, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancel)
	chromium, cancel := chromedp.NewContext(allocator)
	t.Cleanup(cancel)
	browser{t, chromium}.do(chromedp.Navigate("about:blank"))

	shared, model := startDirected(t)
	onShared := func(test func(browser, *site, director)) func(browser) {
		return func(b browser) {
			s := *shared
			s.TB = b.T
			b.open(s.node.ConsoleURL())
			test(b, &s, model)
		}
	}
	for _, test := range []struct {
		name string
		run  func(browser)
	}{
		{"markdown", onShared(testMarkdownAnswer)}, {"conversation", onShared(testConversation)}, {"outage", onShared(testOutage)},
		{"slider and fork", onShared(testSliderAndFork)}, {"question, picture and score", onShared(testQuestionPictureAndScore)},
		{"filters", onShared(testFilters)}, {"live list", onShared(testLiveList)}, {"lost reply", onShared(testLostReply)},
		{"two people", onShared(testTwoPeopleDecide)}, {"editing a call", onShared(testEditingACall)}, {"nginx", onShared(testBehindNginx)},
		{"evaluation", onShared(testEvaluation)}, {"sign out", onShared(testSignOut)}, {"markup", onShared(testMarkupStaysText)},
		{"queue", testQueue}, {"versions", testVersions}, {"tls", testOverTLS}, {"own NATS", testOnOwnNATS}, {"cluster", testCluster}, {"tour", testTour},
	} {
		t.Run(test.name, func(t *testing.T) {
			tab, cancel := chromedp.NewContext(chromium)
			defer cancel()
			tab, cancel = context.WithTimeout(tab, 10*time.Minute)
			defer cancel()
			b := browser{t, tab}
			b.do(chromedp.EmulateViewport(1280, 800))
			test.run(b)
		})
	}
}

type browser struct {
	*testing.T
	ctx context.Context
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b browser) open(address string) {
	b.Helper()
	b.do(chromedp.Navigate(address))
}

func (b browser) click(selector string) {
	b.Helper()
	b.until(query(selector))
	b.do(chromedp.Click(selector))
}

func (b browser) write(selector, text string) {
	b.Helper()
	b.until(query(selector))
	b.do(chromedp.SendKeys(selector, text))
}

// fill replaces a field's text.
func (b browser) fill(selector, text string) {
	b.Helper()
	b.until(fmt.Sprintf("%s.value = %q, true", query(selector), text))
}

func query(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

func evaluate[T any](b browser, expression string) T {
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[T](expression)))
}

// until waits for a script's expression to be true, across navigations.
func (b browser) until(expression string) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(150 * time.Millisecond) {
		if holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState == 'complete' && Boolean(("+expression+"))")); holds {
			return
		}
	}
	b.Fatalf("never true: %s\nThe page at %.1500q", expression, evaluate[string](b, "location.href + ' says:\\n' + document.body.innerText"))
}

// holds checks an expression once.
func (b browser) holds(expression string) {
	b.Helper()
	if !evaluate[bool](b, "Boolean(("+expression+"))") {
		b.Errorf("not true: %s", expression)
	}
}

func (b browser) sees(selector, text string) {
	b.Helper()
	b.until(fmt.Sprintf("%s.textContent.includes(%q)", query(selector), text))
}

// box is an expression for where an element is.
func box(selector string) string { return query(selector) + ".getBoundingClientRect()" }

// onScreen is an expression that is true if nothing hides the middle of an element.
func onScreen(selector string) string {
	return fmt.Sprintf("(at => %s.contains(document.elementFromPoint(at.x + at.width / 2, at.y + at.height / 2)))(%s)", query(selector), box(selector))
}

func (b browser) middleOf(selector string) (x, y float64) {
	at := evaluate[[]float64](b, "(at => [at.x + at.width / 2, at.y + at.height / 2])("+box(selector)+")")
	return at[0], at[1]
}
