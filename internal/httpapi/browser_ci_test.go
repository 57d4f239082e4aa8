//go:build ci

package httpapi_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/skein/skein/e2e/rig"
)

// chat is the code of docs/http-api.md.
const chat = `<!doctype html><script>
let text = "", state = "";
async function chat(api, token) {
  const reply = await fetch(api + "/v1/threads", {method: "POST", headers: {Authorization: "Bearer " + token}, body: JSON.stringify({goal: "Count."})});
  const stream = new EventSource(api + "/v1/threads/" + (await reply.json()).id + "/stream?access_token=" + token);
  stream.addEventListener("text", (e) => { text += JSON.parse(e.data).text; });
  stream.addEventListener("reset", () => { text = ""; });
  stream.addEventListener("settled", (e) => { state = JSON.parse(e.data).thread.status; });
  stream.onerror = () => { if (stream.readyState == EventSource.CLOSED) state += ", closed"; };
}
</script>`

func TestABrowsersStreamOutlastsACrash(t *testing.T) {
	serve := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, chat) })
	listed, other := httptest.NewServer(serve), httptest.NewServer(serve)
	defer listed.Close()
	defer other.Close()
	node, model := startNode(t, fmt.Sprintf("cors_origins = [%q]", listed.URL))
	api := node.API(node.Key("client")).AsOwner("ann")

	ctx, cancel := chromedp.NewExecAllocator(rig.Patient(t), append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(rig.Patience), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()
	open := func(page string) {
		rig.Check(t, chromedp.Do(ctx, chromedp.Navigate(page)))
		rig.Must(chromedp.Run(ctx, chromedp.Evaluate[bool](fmt.Sprintf("!!chat(%q, %q).catch(() => { state = 'blocked'; })", api.URL, api.Key))))
	}
	shows := func(want string) {
		t.Helper()
		rig.Eventually(t, func() error {
			got := rig.Must(chromedp.Run(ctx, chromedp.Evaluate[string](`text + "|" + state`)))
			return rig.Unless(got == want, "the page shows %q, not %q", got, want)
		})
	}

	open(other.URL)
	shows("|blocked")
	open(listed.URL)
	shows("One two |")
	node.Kill()
	close(model.hold)
	node.Start()
	shows("One two three four.|completed, closed")
}
