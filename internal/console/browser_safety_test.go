//go:build ci

package console_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/skein/skein/client"
)

func evaluate[T any](b browser, expression string) T {
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[T](expression)))
}

func TestADecidedCardStaysUnderThePointer(t *testing.T) {
	s, b := start(t, newConfig(t)), launch(t)
	card := func(id string) string {
		return fmt.Sprintf(`[data-approval="%s"]`, s.run(id, writeGoal).Approvals[0].ID)
	}
	bottom, middle, top := card("bottom"), card("middle"), card("top")
	b.do(chromedp.EmulateViewport(1280, 2000), chromedp.Navigate(s.node.ConsoleURL()), chromedp.Navigate(s.address+"/approvals"))
	b.sees(bottom, "Approve")
	const places = `[...document.querySelectorAll(".approval")].slice(0, 3).map((card) => card.id + " " + card.getBoundingClientRect().top).join()`
	before := evaluate[string](b, places)
	at := evaluate[[]float64](b, `(box => [box.x + box.width / 2, box.y + box.height / 2])(document.querySelector(".approval .primary").getBoundingClientRect())`)

	// Somebody else decides the top card, and a new call arrives.
	must(s.Deny(t.Context(), must(s.Thread(t.Context(), "top")).Approvals[0].ID, "A", "<b>Not now</b>"))
	b.sees(card("new"), "Approve")
	b.sees(top+" footer", "Denied by A · <b>Not now</b>")
	b.do(chromedp.MouseClickXY(at[0], at[1]))

	// A card also stays when its thread is stopped, and when this visitor decides it.
	must(s.Stop(t.Context(), "bottom"))
	b.sees(bottom+" footer", "the thread is stopped")
	if status := must(s.Thread(t.Context(), "middle")).Status; status != client.StatusWaiting {
		t.Fatalf("the click reached the next card, whose thread is %s", status)
	}
	b.do(chromedp.Click(middle + " .primary"))
	b.sees(middle+" footer", "Approved by admin in the console")
	if after := evaluate[string](b, places); after != before {
		t.Errorf("the cards were at %s, and are at %s", before, after)
	}
}

func TestAClickOnACardThatHasJustMovedDecidesNothing(t *testing.T) {
	s, b := start(t, newConfig(t)), launch(t)
	s.run("first", writeGoal)
	b.do(chromedp.Navigate(s.node.ConsoleURL()), chromedp.Navigate(s.address+"/approvals"))
	// A second card now pushes the first one down, as a heading that wraps would. The click follows at once.
	b.until(`(document.styleSheets[0].insertRule("#approvals:has(> :nth-child(2)) { padding-top: 100px }"),
		new MutationObserver(() => document.querySelector(".approval .primary").click()).observe(approvals, {childList: true}), true)`)
	s.run("second", writeGoal)
	b.sees("#notice", "nothing was decided")
	if status := must(s.Thread(t.Context(), "first")).Status; status != client.StatusWaiting {
		t.Errorf("the thread is %s", status)
	}
}

func TestSignOutInChromium(t *testing.T) {
	s, b := start(t, newConfig(t)), launch(t)
	link := s.node.ConsoleURL()
	b.do(chromedp.Navigate(link), chromedp.Navigate(s.address+"/nodes"))
	shown := evaluate[string](b, `document.querySelector(".files pre").textContent`)

	// Another tab signs out, and this one is left on Nodes.
	b.until(`fetch("/sign-out", {method: "POST"})`)
	b.sees("main", "Sign in with a link")
	for _, old := range []string{link, shown} {
		b.do(chromedp.Navigate(old))
		b.sees("#problem", "each link works once")
	}
	b.do(chromedp.Navigate(s.node.ConsoleURL()), chromedp.Click(".who button"))
	b.sees("main", "Sign in with a link")
}

// lossyProxy passes every request on to the console. While it is told to, it drops the replies to forms.
func lossyProxy(t *testing.T, s *site) (address string, losing *atomic.Bool) {
	losing = new(atomic.Bool)
	console := httputil.NewSingleHostReverseProxy(must(url.Parse(s.address)))
	console.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
	console.ModifyResponse = func(response *http.Response) error {
		if response.Request.Method == http.MethodPost && losing.Load() {
			_, _ = io.Copy(io.Discard, response.Body)
			panic(http.ErrAbortHandler)
		}
		return nil
	}
	proxy := httptest.NewServer(console)
	t.Cleanup(proxy.Close)
	return proxy.URL, losing
}

func TestALostReplyRepeatsNothing(t *testing.T) {
	s, b := start(t, newConfig(t)), launch(t)
	address, losing := lossyProxy(t, s)
	b.do(chromedp.Navigate(strings.Replace(s.node.ConsoleURL(), s.address, address, 1)))
	sendTwice := func(form, text string) {
		losing.Store(true)
		b.do(chromedp.SendKeys(form+" textarea", text), chromedp.Click(form+" button"))
		b.sees("#notice", "safe to try again")
		losing.Store(false)
		b.do(chromedp.Click(form + " button"))
	}
	sendTwice("#new-goal", "Hello.")
	b.sees(".outcome", "Hello.")
	sendTwice("#steer", "More.")
	const sent = `document.querySelector("#steer textarea").value == "" && !steer.inert`
	b.until(sent)
	threads := must(s.ThreadPage(t.Context(), client.Filter{})).Threads
	if len(threads) != 1 || s.signals(threads[0].ID) != 1 {
		t.Fatalf("%d threads and %d messages, want one of each", len(threads), s.signals(threads[0].ID))
	}
	// Once a reply has arrived, the same words are a new message.
	b.do(chromedp.SendKeys("#steer textarea", "More."), chromedp.Click("#steer button"))
	if b.until(sent); s.signals(threads[0].ID) != 2 {
		t.Errorf("%d messages, want 2", s.signals(threads[0].ID))
	}
}

func TestEditingACallOnItsCard(t *testing.T) {
	s, b := start(t, newConfig(t)), launch(t)
	s.run("a", writeGoal)
	b.do(chromedp.EmulateViewport(1280, 2000), chromedp.Navigate(s.node.ConsoleURL()), chromedp.Navigate(s.address+"/threads/a"))
	b.sees(".approval label", "on any file in the workspace")
	b.do(chromedp.Click(".approval [name=always]"), chromedp.Click(".approval summary"))
	submit := func(arguments string) {
		b.until(`!document.querySelector(".approval form").inert`)
		evaluate[string](b, fmt.Sprintf(`document.querySelector(".approval textarea").value = %q`, arguments))
		b.do(chromedp.Click(".approval [value=edit]"))
	}
	submit(`{"path": "mine.txt"}`)
	b.sees("#notice", "do not fit")
	submit(`{"path": "mine.txt", "content": "mine"}`)
	b.sees(".approval footer", "for the rest of the thread with other arguments")
	b.sees("#story", "Created mine.txt")
}
