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

	"github.com/chromedp/chromedp"

	"github.com/skein/skein/client"
)

// decides approves a new thread's call on the console at an address, and wants it confirmed as by somebody.
func (b browser) decides(s *site, address, id, by string) {
	b.Helper()
	card := cardOf(s.run(id, fmt.Sprintf(`write_file {"path":"%s.txt","content":"one"};Written.`, id)))
	b.open(address + "/threads/" + id)
	b.click(card + " .primary")
	b.sees(card+" footer", "Approved by "+by)
	b.sees(".answer", "Written.")
}

func (b browser) signOut() {
	b.click(".who summary")
	b.click("#sign-out button")
	b.sees("h1", "Sign in")
}

func testTwoPeopleDecide(b browser, s *site, _ director) {
	b.click(".who summary")
	b.write("#rename [name=name]", "Night shift\r")
	b.sees(".who summary", "Night shift")
	b.decides(s, s.address, "by-link", "Night shift (admin in the console)")

	b.open(s.address + "/keys")
	b.write("#new-key [name=name]", "day shift\r")
	b.sees("#problem", "cannot name a key")
	b.fill("#new-key [name=name]", "day-shift")
	b.fill("#new-key [name=role]", "approver")
	b.click("#new-key button")
	b.sees("#keys", "day-shift")
	key := evaluate[string](b, query("#created pre")+".textContent")
	b.look("keys")
	b.signOut()
	b.write("#sign-in [name=secret]", key+"\r")
	b.sees(".who summary", "day-shift approver")
	b.decides(s, s.address, "by-key", "day-shift")

	must(s.RevokeKey(b.Context(), "day-shift"))
	b.sees("h1", "Sign in")
}

func testSignOut(b browser, s *site, _ director) {
	b.holds("location.search == '' && document.cookie == ''")
	b.write("#new-goal textarea", "Private")
	b.open(s.address + "/nodes")
	shown := evaluate[string](b, query("[data-link]")+".textContent")

	// Another tab signs out, and this one is left on Nodes.
	b.until(`fetch("/sign-out", {method: "POST"})`)
	b.sees("h1", "Sign in")
	b.holds("sessionStorage.length == 0")
	b.open(shown)
	b.sees("#problem", "each link works once")
}

// lossyProxy passes every request on to the console. While it is told to, it drops the replies to forms.
func lossyProxy(s *site) (address string, losing *atomic.Bool) {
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
	s.Cleanup(proxy.Close)
	return proxy.URL, losing
}

func testLostReply(b browser, s *site, _ director) {
	address, losing := lossyProxy(s)
	b.open(strings.Replace(s.node.ConsoleURL(), s.address, address, 1))
	sendTwice := func(form, text string) {
		losing.Store(true)
		b.do(chromedp.SendKeys(form+" textarea", text), chromedp.Click(form+" button"))
		b.sees("#notice", "safe to try again")
		losing.Store(false)
		b.click(form + " button")
	}
	sendTwice("#new-goal", "Unique.")
	b.sees(".answer", "Unique.")
	sendTwice("#steer", "More.")
	const sent = `steer.elements.text.value == "" && !steer.ariaBusy`
	b.until(sent)
	threads := must(s.ThreadPage(b.Context(), client.Filter{Search: "Unique."})).Threads
	if len(threads) != 1 || s.signals(threads[0].ID) != 1 {
		b.Fatalf("%d threads and %d messages, want one of each", len(threads), s.signals(threads[0].ID))
	}
	// Once a reply has arrived, the same words are a new message.
	b.write("#steer textarea", "More.\r")
	if b.until(sent); s.signals(threads[0].ID) != 2 {
		b.Errorf("%d messages, want 2", s.signals(threads[0].ID))
	}
}
