package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/testsupport/standin"
)

func fileWrite(path, content string) standin.Call {
	return standin.Call{Name: "write_file", Arguments: fmt.Sprintf(`{"path":%q,"content":%q}`, path, content)}
}

// asking returns a site, not yet up, whose rule for the shell has these keys, in place of the lab's "allow".
func asking(t *testing.T, shellRule string) *site {
	t.Parallel()
	s := newSite(t, standin.OpenAI, "")
	s.Write("skein.toml", strings.Replace(s.Read("skein.toml"), `shell = { permission = "allow" }`, "shell = {"+shellRule+"}", 1))
	return s
}

// stillWaits checks that a decision is refused as invalid, and leaves its approval open.
func (th *thread) stillWaits(decision client.Decision, why string) {
	s := th.s
	s.t.Helper()
	decision.ID, decision.Approve = th.approval().ID, new(true)
	if _, err := s.c.Decide(s.ctx, decision); !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), why) {
		s.t.Errorf("%+v gave %v, want %q", decision, err, why)
	}
	equal(s.t, "the approval that waits", th.approval().ID, decision.ID)
}

func (th *thread) approveWith(flags ...string) {
	th.s.t.Helper()
	th.s.Skein(append([]string{"approve", th.approval().ID, "--by", "Ann"}, flags...)...)
}

func TestFixingABugTakesOneApproval(t *testing.T) {
	s := asking(t, `allow_commands = ["go test"]`)
	s.atTop(`pass_env = ["GO*", "CGO_*", "XDG_CACHE_HOME"]`) // so that it finds this test's build cache
	s.up()
	s.Write("work/go.mod", "module example.com/sheep\n\ngo 1.22\n")
	s.Write("work/sheep.go", "package sheep\n\nfunc Legs(sheep int) int { return sheep + 4 }\n")
	s.Write("work/sheep_test.go", "package sheep\n\nimport \"testing\"\n\nfunc TestLegs(t *testing.T) {\n\tif got := Legs(3); got != 12 {\n\t\tt.Fatal(got, \"legs\")\n\t}\n}\n")

	th := s.begin("a")
	th.asked().call(shell("go test ./..."))
	next := th.asked()
	contains(t, next.Last().Text, "FAIL: TestLegs", "7 legs")
	next.call(standin.Call{Name: "read_file", Arguments: `{"path":"sheep.go"}`})
	th.asked().call(standin.Call{Name: "edit_file", Arguments: `{"path":"sheep.go","old_text":"sheep + 4","new_text":"sheep * 4"}`}, shell("go test -v ./..."))
	th.approveWith()
	contains(t, th.finish().Last().Text, "PASS: TestLegs")
	equal(t, "approvals", len(bodies[events.ApprovalRequested](th.log())), 1)

	th = s.begin("b")
	th.asked().call(shell("go test; touch x"))
	equal(t, "what asks", th.approval().Action, "shell")
}

func TestRulesOnArguments(t *testing.T) {
	s := start(t, `[actions.lab__guarded]
allow_if = 'pad <= 5 && labels.tier == "gold"'
permission = "deny"
[actions.write_file]
allow_if = 'true'`)
	th := s.submit(client.Goal{ID: "a", Labels: map[string]string{"tier": "gold"}})
	guarded := func(arguments string) standin.Call { return standin.Call{Name: "lab__guarded", Arguments: arguments} }
	th.asked().call(guarded(`{"tag":"converted","pad":"5"}`), guarded(`{"tag":"over","pad":6}`), guarded(`{"tag":"missing"}`), fileWrite("a", "a"), fileWrite(".env", "A=1"))
	th.stillWaits(client.Decision{Arguments: []byte(`{"tag":"edited","pad":6}`)}, "does not allow")
	th.approveWith()
	contains(t, string(th.approval().Arguments), ".env")
	equal(t, "outcomes", th.outcomes(), "ok denied ok ok")
	s.lab.saw("converted missing")

	s.down()
	s.configure("[actions.lab__guarded]\nallow_if = 'pad <='")
	output, _ := s.Try("run", "Hello")
	contains(t, output, "skein.toml", "allow_if", "unexpected token")
}

func TestEditedArguments(t *testing.T) {
	s := start(t, "")
	th := s.begin("a")
	th.asked().call(tool("guarded", "theirs"))
	th.stillWaits(client.Decision{Arguments: []byte(`{"tag":{}}`)}, "do not fit")
	th.stillWaits(client.Decision{Arguments: []byte(`[]`)}, "JSON object")
	th.approveWith("--arguments", `{"tag": "mine"}`)
	next := th.asked()
	contains(t, next.text("user"), "approved by Ann with other arguments", `{"tag":"mine"}`)
	contains(t, s.Skein("show", "a"), "theirs", `{"tag":"mine"}`)
	s.lab.saw("mine")

	// The file must still be as the person saw it.
	s.Write("work/old.txt", "old\n")
	next.call(fileWrite("old.txt", "1"), fileWrite("old.txt", "2"), fileWrite("a.txt", "3"), fileWrite("a.txt", "4"), fileWrite("a.txt", "5"))
	th.approval()
	s.Write("work/old.txt", "by hand\n")
	th.approveWith("--arguments", fileWrite("./old.txt", "stale").Arguments)
	contains(t, th.approval().Preview, "-by hand")
	th.approveWith("--arguments", fileWrite("old.txt", "fresh\n").Arguments)

	// A new file needs no second look. One that exists does, and so does one that may hold secrets.
	th.approveWith("--arguments", fileWrite("new.txt", "new").Arguments)
	th.approveWith("--arguments", fileWrite("old.txt", "again").Arguments)
	contains(t, th.approval().Preview, "-fresh", "+again")
	s.crash()
	th.approveWith()
	th.approveWith("--arguments", fileWrite(".env", "A=1").Arguments)
	contains(t, string(th.approval().Arguments), ".env")
	s.ok(s.c.Deny(s.ctx, th.approval().ID, "Ann", ""))
	th.finish()
	equal(t, "outcomes", th.outcomes(), "ok failed ok ok ok denied")
	equal(t, "the files", s.Read("work/new.txt")+" "+s.Read("work/old.txt"), "new again")
	s.replays()
}

func TestAlways(t *testing.T) {
	s := asking(t, "")
	s.up()
	th := s.begin("a")
	th.asked().call(fileWrite("a", "a"), fileWrite("b", "b"), fileWrite(".env", "A=1"), shell("echo a"), shell("echo a"), shell("echo a b"))
	th.approval()
	contains(t, s.Skein("approvals", "--full"), "write_file on any file in the workspace, except")
	th.approveWith("--always")
	equal(t, "what always covers for .env", th.approval().Like, "")
	th.stillWaits(client.Decision{Always: true}, "asks each time")
	th.approveWith()
	th.approveWith("--always")
	contains(t, string(th.approval().Arguments), "echo a b")
	th.approveWith()
	th.finish()

	s.crash()
	s.ok(s.c.Send(s.ctx, th.id, "More."))
	th.asked().call(fileWrite("c", "c"), shell("echo a"))
	th.finish()
	equal(t, "approvals", len(bodies[events.ApprovalRequested](th.log())), 4)

	other := s.begin("b")
	other.asked().call(shell("echo a"))
	other.approval()
	s.replays()
}

func TestADenialIsThePersonsWords(t *testing.T) {
	s := start(t, "")
	th := s.begin("a")
	th.asked().call(tool("guarded", "wrong"))
	s.ok(s.c.Deny(s.ctx, th.approval().ID, "Ann", "Use the tag right."))
	check := func(asked *turn) {
		contains(t, asked.text("user"), "Ann, who says: Use the tag right.")
		for _, data := range regexp.MustCompile(`(?s)<untrusted_data>.*?</untrusted_data>`).FindAllString(asked.text("tool")+asked.text("user"), -1) {
			equal(t, "the reason is in "+data, strings.Contains(data, "Use the tag"), false)
		}
	}
	next := th.asked()
	check(next)
	next.call(tool("guarded", "right"))
	th.approveWith()
	th.finish()
	s.ok(s.c.Send(s.ctx, th.id, "More."))
	check(th.finish())
	s.lab.saw("right")
	s.replays()
}

func TestAMessageDuringAWaitGetsAReply(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		s := newSite(t, api, "")
		s.up()
		th := s.begin("a")
		th.asked().call(tool("write", "first"), tool("guarded", "refund"), tool("write", "last"))
		id := th.approval().ID
		s.ok(s.c.Send(s.ctx, th.id, "How long will it take?"))
		th.asked()
		equal(t, "approvals that are listed meanwhile", len(collect(t, s.c.Approvals(s.ctx, client.Filter{}))), 1)

		s.crash()
		again := th.asked()
		contains(t, again.text("tool"), "did first", "No result yet")
		contains(t, again.text("user"), "How long will it take?")
		again.say("About a day.")
		equal(t, "the reply", th.settles(client.StatusWaiting).Reply, "About a day.")

		printed := s.background("send", th.id, "Thanks.")
		th.asked().say("You are welcome.")
		equal(t, "what send prints", printed(), "You are welcome.\n")
		equal(t, "the approval", th.approval().ID, id)
		s.lab.saw("first")
		s.replays()

		s.ok(s.c.Approve(s.ctx, id, "Ann"))
		last := th.finish()
		contains(t, last.text("assistant"), "About a day.", "You are welcome.")
		contains(t, last.text("tool"), "did refund", "did last")
		equal(t, "who spoke last", last.Last().Role, "user")
		equal(t, "times that the question is there", strings.Count(last.text("user"), "How long"), 1)
		s.replays()
	})
}

func TestAParentRepliesWhileItsChildWaits(t *testing.T) {
	s := start(t, "")
	parent, child := s.begin("a"), s.play("b")
	parent.asked().call(standin.Call{Name: "spawn_thread", Arguments: fmt.Sprintf(`{"goal":%q}`, task("b"))})
	child.asked().call(tool("guarded", "refund"))
	id := parent.approval().ID
	s.ok(s.c.Send(s.ctx, parent.id, "Any news?"))
	parent.asked().say("Not yet.")
	equal(t, "the reply", parent.settles(client.StatusWaiting).Reply, "Not yet.")
	equal(t, "the approval", parent.approval().ID, id)
	s.ok(s.c.Approve(s.ctx, id, "Ann"))
	child.asked().say("Refunded.")
	contains(t, parent.finish().text("tool"), "Refunded.")
	s.replays()
}
