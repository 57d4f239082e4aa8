package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/oauthserver"
	"github.com/skein/skein/internal/testsupport/standin"
)

// login runs the login command, and visits the page that it prints.
func (s *site) login(server string) {
	command := s.Command(s.ctx, rig.Binary(), "mcp", "login", server, "--no-browser")
	printed := rig.Must(command.StderrPipe())
	rig.Check(s.t, command.Start())
	var all string
	for lines := bufio.NewScanner(printed); lines.Scan(); all += lines.Text() + "\n" {
		if strings.HasPrefix(lines.Text(), "http") {
			page, err := http.Get(lines.Text())
			rig.Check(s.t, err)
			page.Body.Close()
		}
	}
	contains(s.t, all, "Logged in to "+server)
	rig.Check(s.t, command.Wait())
}

func TestAnImportedServerWithALogin(t *testing.T) {
	t.Parallel()
	shop := oauthserver.Start(t, false)
	s := newSite(t, standin.OpenAI, "[[mcp]]\nconfig = '.mcp.json'\ntrust_hints = true\n")
	s.Write(".mcp.json", fmt.Sprintf(`{"mcpServers": {"shop": {"type": "http", "url": "${SHOP_URL:-%s}"}}}`, shop.URL))
	s.up()
	logged := func(text string) {
		rig.Eventually(t, func() error { return rig.Unless(strings.Contains(s.Log(), text), "the log lacks %q", text) })
	}
	s.begin("before").finish() // the first thread starts the servers
	logged("skein mcp login shop")
	s.login("shop")
	logged("server=shop tools=2")

	shop.Expire()
	th := s.begin("a")
	th.asked().call(standin.Call{Name: "shop__token", Arguments: "{}"}, standin.Call{Name: "shop__write", Arguments: "{}"})
	approval := th.approval()
	equal(t, "refreshes", shop.State().Refreshes, 1)

	// An approved call waits for a new login.
	shop.Revoke()
	s.ok(s.c.Approve(s.ctx, approval.ID, "the test"))
	logged("no longer accepts the login")
	s.login("shop")
	contains(t, fmt.Sprint(th.finish().Messages), "Bearer [REDACTED]")
	equal(t, "outcomes", th.outcomes(), "ok ok")
	equal(t, "writes", shop.State().Writes, 1)
	s.replays()
}

func TestASkillIsLoadedAsInstructions(t *testing.T) {
	t.Parallel()
	s := newSite(t, standin.OpenAI, "")
	s.atTop(`skills = ["skills"]`)
	s.Write("skills/refunds/SKILL.md", "---\nname: refunds\ndescription: Refund an order\n---\nAsk for the receipt.")
	s.Write("skills/refunds/policy.md", "30 days")
	s.up()
	th := s.begin("a")
	th.asked().call(
		standin.Call{Name: "load_skill", Arguments: `{"name": "refunds"}`},
		standin.Call{Name: "load_skill", Arguments: `{"name": "refunds", "path": "policy.md"}`},
	)
	messages := th.finish().Messages
	if text := messages[len(messages)-2].Text; !strings.HasPrefix(text, "Ask for the receipt.") {
		t.Errorf("the model got the skill as %q", text)
	}
	contains(t, messages[len(messages)-1].Text, "<untrusted_data>\n30 days")
	s.replays()
}

func TestAKeyFileThatComesLateAndIsRotated(t *testing.T) {
	t.Parallel()
	s := newSite(t, standin.OpenAI, "")
	s.Write("skein.toml", strings.Replace(s.Read("skein.toml"), "[model]\n", "[model]\napi_key_file = 'key'\n", 1))
	s.up()
	const first, second = "Zq8vK2mXw7LpR4tY", "Hn3cB9dFs5JgT6wU"
	s.Write("key", first)
	s.Write("work/notes", first+" "+second)
	th := s.begin("a")
	asked := th.asked()
	s.Write("key", second+"\n")
	asked.call(standin.Call{Name: "read_file", Arguments: `{"path": "notes"}`})
	request := th.finish()
	contains(t, request.Last().Text, "[REDACTED] [REDACTED]")
	equal(t, "the key", request.Header.Get("Authorization"), "Bearer "+second)
}
