//go:build ci

package examples

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/internal/testsupport/testport"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the support chat")

// tab is one person's page.
type tab struct {
	*testing.T
	name string
	ctx  context.Context
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	rig.Check(p, chromedp.Do(p.ctx, steps...))
}

func (p tab) until(expression string) {
	p.Helper()
	rig.Eventually(p, func() error {
		if holds, _ := chromedp.Run(p.ctx, chromedp.Evaluate[bool]("!!("+expression+")")); holds {
			return nil
		}
		return fmt.Errorf("%s is not true on the page of %s:\n%s", expression, p.name, p.text())
	})
}

func (p tab) text() string {
	text, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string]("document.body.innerText")) // it is empty while a page loads
	return text
}

func (p tab) sees(text string) {
	p.Helper()
	p.until(fmt.Sprintf("document.querySelector('main').innerText.includes(%q)", text))
}

func (p tab) says(text string) {
	p.Helper()
	p.until("!send.disabled")
	p.until(fmt.Sprintf("text.value = %q, send.click(), true", text))
}

func (p tab) screenshot() {
	if *screenshots != "" {
		rig.Check(p, os.WriteFile(filepath.Join(*screenshots, p.name+".png"), rig.Must(chromedp.Run(p.ctx, chromedp.CaptureScreenshot())), 0o600))
	}
}

// streamScript plays the example's script a word at a time, and holds its first reply after three words until released is closed.
func streamScript(t *testing.T, released <-chan struct{}) standin.Handler {
	var script struct {
		Replies []struct {
			Text  string
			Calls []struct {
				Name      string
				Arguments json.RawMessage
			}
		}
	}
	rig.Check(t, json.Unmarshal(rig.Must(os.ReadFile("support-chat/script.json")), &script))
	return func(r standin.Request) standin.Reply {
		scripted := script.Replies[r.Turn()]
		reply := standin.Reply{Text: scripted.Text, Hold: released, HoldAfter: 4}
		for _, call := range scripted.Calls {
			reply.Calls = append(reply.Calls, standin.Call{Name: call.Name, Arguments: string(call.Arguments)})
		}
		return reply
	}
}

// startSupportChat runs the example on free ports, with the installed packages. The backend's output is the file backend.log.
func startSupportChat(t *testing.T, model *standin.Server) *rig.Node {
	addresses := testport.Addresses(2)
	api, backend := addresses[0], addresses[1]
	node := rig.NewNode(t, "support-chat", strings.NewReplacer("127.0.0.1:8722", api, "127.0.0.1:8000", backend,
		`provider = "script"`, `provider = "openai"`, `script = "script.json"`, fmt.Sprintf("name = 'm'\nbase_url = %q", model.BaseURL(standin.OpenAI)),
	).Replace(string(rig.Must(os.ReadFile("support-chat/skein.toml")))))
	node.Write("backend.py", string(rig.Must(os.ReadFile("support-chat/backend.py"))))
	rig.Check(t, os.CopyFS(node.Path("page"), os.DirFS("support-chat/page")))
	rig.Check(t, os.Symlink(inClients(t, "app/node_modules"), node.Path("node_modules")))
	node.Env = []string{"TOOL_SECRET=the-secret-of-this-test"}
	node.Start()

	_, port, _ := net.SplitHostPort(backend)
	server, log := node.Command(t.Context(), inClients(t, "venv/bin/python"), "backend.py"), rig.Must(os.Create(node.Path("backend.log")))
	defer log.Close()
	server.Stdout, server.Stderr, server.Env = log, log, append(server.Env, "PORT="+port, "API_URL=http://"+api,
		"WEB_KEY="+createKey(node, "web", "--role", "client", "--agent", "support"),
		"MANAGER_KEY="+createKey(node, "manager", "--role", "approver", "--agent", "support"))
	rig.Check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the test's end kills it
	rig.Eventually(t, func() error {
		return rig.Unless(strings.Contains(node.Read("backend.log"), "manager: "), "the backend says:\n%s", node.Read("backend.log"))
	})
	return node
}

func TestSupportChat(t *testing.T) {
	t.Parallel()
	released := make(chan struct{})
	model := standin.Start(t, streamScript(t, released))
	node := startSupportChat(t, model)
	browser, cancel := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(rig.Patience), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
	t.Cleanup(cancel)
	open := func(name string) tab {
		browser, cancel = chromedp.NewContext(browser) // each after the first is a tab of the same browser
		t.Cleanup(cancel)
		page := tab{t, name, browser}
		page.do(chromedp.EmulateViewport(560, 720), chromedp.Navigate(regexp.MustCompile(name + `: (\S+)`).FindStringSubmatch(node.Read("backend.log"))[1]))
		return page
	}
	alice, bob, manager := open("alice"), open("bob"), open("manager")

	// A reply shows while it is written, also after a reload. Markup stays text.
	alice.says("My teapot arrived broken.")
	bob.says("My lamp <img src=x> flickers.")
	alice.until("log.lastChild.textContent == 'I am sorry '")
	alice.do(chromedp.Reload())
	alice.until("log.lastChild.textContent == 'I am sorry '")
	close(released)
	alice.sees("I am sorry to hear that. Let me find your order.")
	alice.sees("a picture of the damage?")
	bob.sees("a picture of the damage?")
	bob.sees("<img src=x>")

	// The question is answered with a picture, by a page that has lived through a crash.
	node.Kill()
	node.Start()
	node.Write("plate.png", string(picture()))
	alice.do(chromedp.SetUploadFiles("#file", []string{node.Path("plate.png")}))
	alice.says("Here it is.")
	alice.until("log.querySelector('.user img').naturalWidth == 160")
	alice.sees("Waiting for a manager")
	if !slices.ContainsFunc(model.Requests(), func(r standin.Request) bool {
		return len(r.Last().Files) == 1 && bytes.Equal(r.Last().Files[0].Data, picture()) && bytes.Contains(r.Body, []byte("2500"))
	}) {
		t.Error("the model has not seen the picture together with Alice's order")
	}
	bob.says("I have no picture.")
	manager.sees("$25.00 to alice")
	manager.sees("$49.00 to bob")
	manager.screenshot()
	if log := node.Read("backend.log"); strings.Contains(log, "refunded") {
		t.Fatalf("a refund came before its approval:\n%s", log)
	}

	manager.until("queue.children[0].querySelector('button').click(), queue.children[1].querySelector('.quiet').click(), true")
	alice.sees("A manager approved the refund")
	alice.sees("within three days.")
	bob.sees("A manager declined the refund")
	manager.until("queue.children.length == 0")
	alice.screenshot()
	if log := node.Read("backend.log"); strings.Count(log, "refunded") != 1 || !strings.Contains(log, "refunded 2500 cents to alice") {
		t.Errorf("there should be one refund, to Alice:\n%s", log)
	}
	if text := alice.text(); strings.Contains(text, "lamp") || strings.Count(text, "I am sorry") != 1 {
		t.Errorf("Alice's page has too much:\n%s", text)
	}
	bob.do(chromedp.Reload())
	bob.sees("A manager declined the refund")
	if text := bob.text(); strings.Contains(text, "teapot") {
		t.Errorf("Bob sees Alice's chat:\n%s", text)
	}
}
