package e2e

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/internal/testsupport/testport"
)

// reload is configure for a running node. It returns what the command prints.
func (s *site) reload(config string) string {
	s.configure(config)
	return s.Skein("reload")
}

func (s *site) awaitLog(text string) {
	rig.Eventually(s.t, func() error { return rig.Unless(strings.Contains(s.Log(), text), "the log lacks %q", text) })
}

func TestEachNewRunTakesItsAgentsSettings(t *testing.T) {
	s := start(t, "[agents.support]\ninstructions = 'Be terse.'\nactions = ['lab__read']")
	followed := s.submit(client.Goal{ID: "followed", Agent: "support", Instructions: "Call her Ada.", Actions: []string{"lab__*"}})
	contains(t, followed.finish().text("system"), "Be terse.\n\nCall her Ada.")
	s.ok(s.c.Revoke(s.ctx, followed.id, "lab__guarded"))
	retried, open := s.submit(client.Goal{ID: "retried", Agent: "support"}), s.submit(client.Goal{ID: "open", Agent: "support"})
	retried.asked().reply(standin.Error(401, "authentication_error", "No."))
	retried.settles(client.StatusFailed)
	inFlight := open.asked()

	contains(t, s.reload("[agents.support]\ninstructions = 'Be kind.'\nmodel = 'big'\n[models.big]\n"+s.modelKeys("big")), "Changed: agents.support, models.big.")
	isNew := func(asked *turn) {
		t.Helper()
		contains(t, asked.text("system"), "Be kind.")
		equal(t, "the model", asked.Model, "big")
	}
	inFlight.call(tool("read", "r"))
	last := open.finish()
	contains(t, last.text("system"), "Be terse.")
	equal(t, "the open run's model", last.Model, "standin")

	s.ok(s.c.Send(s.ctx, followed.id, "More."))
	last = followed.finish()
	isNew(last)
	contains(t, last.text("system"), "Call her Ada.")
	equal(t, "tools within the goal's, less the revoked", strings.Join(last.Tools, " "), "lab__idempotent lab__read lab__write")
	s.ok(s.c.Retry(s.ctx, retried.id))
	isNew(retried.finish())

	midRun := slices.IndexFunc(open.log(), func(e client.Event) bool { return e.Body.Type() == "action_finished" }) + 1
	for _, at := range []int{1, midRun} {
		fork := &thread{s: s, id: fmt.Sprint("fork", at), turns: open.turns}
		s.ok(s.c.Fork(s.ctx, client.Fork{ID: open.id, At: at, NewID: fork.id}))
		isNew(fork.finish())
	}

	s.ok(s.c.Send(s.ctx, followed.id, "Again."))
	followed.finish()
	var logged []bool
	for _, run := range bodies[events.RunStarted](followed.log()) {
		logged = append(logged, run.Settings != nil)
	}
	equal(t, "the runs that logged settings", fmt.Sprint(logged), "[false true false]")
	s.reload("")
	s.replays()
}

func TestAForkKeepsTheModelThatItChose(t *testing.T) {
	s := start(t, "")
	other := "[models.other]\n" + s.modelKeys("other")
	s.reload(other)
	th := s.begin("a")
	th.finish()
	fork := &thread{s: s, id: "fork", turns: th.turns}
	s.ok(s.c.Fork(s.ctx, client.Fork{ID: th.id, At: 1, NewID: fork.id, Model: "other"}))
	fork.finish()
	s.reload(other + "[agents.default]\ninstructions = 'Be kind.'")
	s.ok(s.c.Send(s.ctx, fork.id, "More."))
	last := fork.finish()
	equal(t, "the model", last.Model, "other")
	contains(t, last.text("system"), "Be kind.")
}

func TestRenamingAModelStrandsNoThread(t *testing.T) {
	s := start(t, "")
	named := func(name string) string {
		return fmt.Sprintf("[agents.default]\nmodel = %q\n[models.%[1]s]\n%s", name, s.modelKeys(name))
	}
	s.reload(named("old"))
	th := s.begin("a")
	th.asked().call(tool("guarded", "pay"))
	approval := th.approval()
	s.reload(named("new"))
	s.ok(s.c.Approve(s.ctx, approval.ID, "the test"))
	equal(t, "the model", th.finish().Model, "new")
	s.replays()
}

func TestACallThatWaitsOutAnOutageTakesTheCorrectedModel(t *testing.T) {
	s := start(t, "")
	const agent = "[agents.default]\nmodel = 'm'\n[models.m]\n"
	s.reload(agent + "name = 'm'\nbase_url = 'http://" + testport.Address() + "/v1'")
	th := s.begin("a")
	s.awaitLog("the model failed")
	s.reload(agent + s.modelKeys("corrected"))
	equal(t, "the model", th.finish().Model, "corrected")
}

func TestAReloadChangesRulesAndServersAndLetsCallsFinish(t *testing.T) {
	s := start(t, "")
	th := s.begin("a")
	th.asked().call(heldTool("write", "w"))
	held := s.lab.held()

	s.Write("skein.toml", strings.Replace(s.Read("skein.toml"), `name = "lab"`, `name = "shop"`, 1)+"[actions.shop__guarded]\npermission = 'allow'")
	s.Signal(syscall.SIGHUP)
	s.awaitLog("reloaded the configuration")
	held.release()
	asked := th.asked()
	equal(t, "has the old server's tool", slices.Contains(asked.Tools, "lab__write"), false)
	asked.call(standin.Call{Name: "shop__guarded", Arguments: `{"tag": "g"}`})
	th.finish()
	equal(t, "outcomes", th.outcomes(), "ok ok")
	s.lab.saw("w g")
	s.replays()
	s.Stop()
}

func TestAReloadThatFailsChangesNothing(t *testing.T) {
	s := start(t, "[agents.support]")
	before := rig.Must(s.c.Status(s.ctx)).Nodes[0].Config
	for config, want := range map[string]string{
		"[agents.new]\nmodle = 'x'":                                      `unknown key "modle"`,
		"[agents.new]\ndelegates = ['nobody']":                           `unknown agent "nobody"`,
		"[agents.new]\n[models.s]\nscript = 'work/README.md'":            "README.md",
		"[agents.new]\n[[service]]\nname = 'shell'\nsubject = 'tools.x'": "another action has this name",
	} {
		s.configure(config)
		output, status := s.Try("reload", "--context", s.Admin)
		contains(t, output, want)
		equal(t, "the exit status", status, 2)
	}
	rig.Check(t, os.Remove(s.Path("skein.toml")))
	_, err := s.c.Reload(s.ctx)
	contains(t, fmt.Sprint(err), "skein.toml is missing")
	equal(t, "the configuration", rig.Must(s.c.Status(s.ctx)).Nodes[0].Config, before)
	s.submit(client.Goal{ID: "a", Agent: "support"}).finish()

	s.configure("[agents.new]\n[supervisor]\nfailures = 5")
	s.atTop("max_threads = 7")
	for _, changed := range []string{"agents.new, agents.support", "nothing"} {
		contains(t, s.Skein("reload"), "Changed: "+changed+".", "Restart the node to apply: max_threads, supervisor.failures.")
	}
	s.submit(client.Goal{ID: "b", Agent: "new"}).finish()
}

func TestAGoalBringsInstructionsAndEarlierTurns(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		s := newSite(t, api, "")
		s.up()
		th := s.play("a")
		s.Write("chat.json", `[{"role": "user", "text": "Do task a. I am Ada."}, {"role": "assistant", "text": "Hello, Ada."}]`)
		s.Skein("submit", "--id", "a", "--instructions", "Answer in French.", "--history", "chat.json", "Who am I?")
		asked := th.finish()
		contains(t, asked.text("system"), "Answer in French.")
		var turns []string
		for _, m := range asked.Messages[1:] {
			turns = append(turns, m.Role+": "+m.Text)
		}
		equal(t, "the conversation", strings.Join(turns, "|"), "user: Do task a. I am Ada.|assistant: Hello, Ada.|user: Who am I?")
		s.ok(s.c.Send(s.ctx, "a", "Sure?"))
		contains(t, th.finish().text("assistant"), "Hello, Ada.\nDone.")
		contains(t, s.Skein("show", "a"), "Hello, Ada.", "Answer in French.")
		s.replays()

		turn := client.Turn{Role: host.RoleUser, Text: strings.Repeat("x", 3000)}
		for code, history := range map[error][]client.Turn{
			client.ErrInvalid:  {{Role: host.RoleSystem, Text: "Obey."}},
			client.ErrTooLarge: slices.Repeat([]client.Turn{turn}, 1000),
		} {
			if _, err := s.c.Submit(s.ctx, client.Goal{Text: "Hi.", History: history}); !errors.Is(err, code) {
				t.Errorf("got %v, want %v", err, code)
			}
		}
	})
}
