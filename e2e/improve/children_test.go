package improve

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/cli/trial"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func spawn(goals ...string) (reply standin.Reply) {
	for _, goal := range goals {
		reply.Calls = append(reply.Calls, call("spawn_thread", arguments{"goal": goal}))
	}
	return reply
}

// held is a part that makes its mark, and whose next reply, another mark, is kept back until release.
func (w *world) held(name string) (goal string, release func()) {
	hold := make(chan struct{})
	second := calls(mark(name + "2"))
	second.Hold = hold
	return w.script(name, calls(mark(name+"1")), second, say("done "+name)), sync.OnceFunc(func() { close(hold) })
}

// awaitHeld returns once each part has been asked for the reply that is kept back.
func (w *world) awaitHeld(parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		rig.Eventually(w.t, func() error { return rig.Unless(len(w.requests(part)) >= 2, "%s has not got there", part) })
	}
}

func (w *world) descendants(id string) (list []client.Thread) {
	for _, started := range logged[*events.ActionStarted](w, id) {
		if started.Child != "" {
			list = append(append(list, rig.Must(w.admin.Thread(w.ctx, started.Child))), w.descendants(started.Child)...)
		}
	}
	return list
}

func (w *world) awaitDescendants(id string, n int, status host.Status) {
	w.t.Helper()
	rig.Eventually(w.t, func() error {
		list := w.descendants(id)
		return rig.Unless(len(list) == n && !slices.ContainsFunc(list, func(t client.Thread) bool { return t.Status != status }), "want %d %s: %+v", n, status, list)
	})
}

func TestChildrenRunAtOnceAndSurviveSIGKILL(t *testing.T) {
	w := start(t, "")
	a, releaseA := w.held("a")
	b, releaseB := w.held("b")
	answering := make(chan struct{})
	w.Skein("submit", "--id", "parent", w.part("parent", func(r standin.Request) standin.Reply {
		if r.Turn() == 0 {
			return spawn(a, b)
		}
		return standin.Reply{Text: told(r), Hold: answering}
	}))
	w.awaitHeld("a", "b")
	w.crash() // with both children at work
	releaseA()
	rig.Eventually(t, func() error {
		return rig.Unless(w.descendants("parent")[0].Status == client.StatusCompleted, "the first child has not ended")
	})
	w.crash() // with one ended
	releaseB()
	w.awaitHeld("parent")
	w.crash() // with only the parent left
	close(answering)
	parent := w.wait("parent", completed)
	has(t, parent.Answer, "done a", "done b")
	w.wantMarks("a1", "a2", "b1", "b2")
	children := w.threads(client.Filter{Parent: "parent"})
	if len(children) != 2 || parent.ChildUsage.Tokens() != children[0].Usage.Tokens()+children[1].Usage.Tokens() {
		t.Errorf("%+v has the children %+v", parent, children)
	}
	w.Skein("replay", "--all")
}

func TestAChildHasAtMostItsParentsActions(t *testing.T) {
	w := start(t, "")
	greedy := call("spawn_thread", arguments{"goal": w.script("greedy", calls(mark("escaped"))), "actions": []string{"*", "shell"}})
	narrow := call("spawn_thread", arguments{"goal": w.script("narrow"), "actions": []string{"read_*"}})
	w.run(client.Goal{Text: w.script("parent", calls(greedy, narrow)), Actions: []string{"spawn_thread", "read_file", "list_dir"}}, completed)
	for part, want := range map[string][]string{"greedy": {"list_dir", "read_file", "spawn_thread"}, "narrow": {"read_file"}} {
		if got := w.requests(part)[0].Tools; !slices.Equal(got, want) {
			t.Errorf("%s is offered %q, want %q", part, got, want)
		}
	}
	w.wantMarks()
}

func TestATreeKeepsToItsBudget(t *testing.T) {
	w := start(t, "")
	const tokensPerCall = 1000
	for name, c := range map[string]struct {
		budget client.Budget
		reason host.Reason
		// calls is what the budget pays for.
		calls, width int
	}{
		"iterations":    {client.Budget{Iterations: new(30)}, host.ReasonIterationLimit, 30, 3},
		"tokens":        {client.Budget{Tokens: new(30_500)}, host.ReasonTokenBudget, 30, 3},
		"usd":           {client.Budget{USD: new(30.5)}, host.ReasonCostBudget, 30, 3},
		"thin tokens":   {client.Budget{Tokens: new(6000)}, host.ReasonTokenBudget, 6, 60},
		"thin dollars":  {client.Budget{USD: new(6.0)}, host.ReasonCostBudget, 6, 60},
		"few and broad": {client.Budget{Iterations: new(6)}, host.ReasonIterationLimit, 6, 60},
	} {
		// Every thread spawns at first, and then works without end.
		goal := "[part " + name + "]"
		w.part(name, func(r standin.Request) standin.Reply {
			reply := calls(call("memory_search", arguments{"query": fmt.Sprint("word", r.Turn())}))
			if r.Turn() == 0 && slices.Contains(r.Tools, "spawn_thread") {
				reply = spawn(slices.Repeat([]string{goal}, c.width)...)
			}
			reply.Usage = &standin.Usage{Input: tokensPerCall - 100, Output: 100}
			return reply
		})
		root := w.run(client.Goal{Text: goal, Budget: c.budget}, failed(c.reason))
		made, tree := len(w.requests(name)), 1+len(w.descendants(root.ID))
		if charged := root.Usage.Add(root.ChildUsage).Tokens(); made > c.calls || tree < 3 || charged != made*tokensPerCall {
			t.Errorf("%s: %d threads made %d calls, charged as %d tokens; the budget pays for %d", name, tree, made, charged, c.calls)
		}
	}
}

func TestAChildIsStoppedWhenItsParentMayNoLongerSpawn(t *testing.T) {
	w := start(t, "")
	child := w.script("child", calls(call("write_file", arguments{"path": "a.txt", "content": "a"})))
	parent := w.run(client.Goal{Budget: client.Budget{Iterations: new(9)}, Text: w.part("parent", func(r standin.Request) standin.Reply {
		if r.Turn() == 0 {
			return spawn(child)
		}
		return calls(call("memory_search", arguments{"query": fmt.Sprint("word", r.Turn())}))
	})}, waiting)
	w.Skein("revoke", parent.ID, "spawn_thread")
	w.Skein("suspend", parent.ID)
	rig.Must(w.admin.Resume(w.ctx, parent.ID))
	w.wait(parent.ID, failed(host.ReasonIterationLimit))
	w.awaitDescendants(parent.ID, 1, client.StatusStopped)
	if n := len(w.model.Requests()); n > 9 {
		t.Errorf("the tree had %d of 9 iterations", n)
	}
}

func TestAsidesCountForTheWholeTree(t *testing.T) {
	w := start(t, "")
	const iterations = 6
	w.part("ask", func(standin.Request) standin.Reply { return say("Yes.") })
	child := w.script("child", code(`for i := 0; i < 500; i++ { Ask("[part ask]") }`))
	w.run(client.Goal{Budget: client.Budget{Iterations: new(iterations)}, Text: w.part("parent", func(r standin.Request) standin.Reply {
		return spawn(fmt.Sprint(child, r.Turn()))
	})}, failed(host.ReasonIterationLimit))
	if asides := len(w.requests("ask")); asides < 10 || asides > 10*iterations {
		t.Errorf("the tree made %d asides on a budget of %d iterations", asides, iterations)
	}
}

func TestAStoppedParentIsChargedForItsChildren(t *testing.T) {
	w := start(t, "")
	a, release := w.held("a")
	defer release()
	writer := w.script("writer", calls(call("write_file", arguments{"path": "a.txt", "content": "a"})))
	w.Skein("submit", "--id", "parent", w.script("parent", spawn(w.script("middle", spawn(a)), writer)))
	w.awaitHeld("a")
	rig.Eventually(t, func() error { return rig.Unless(w.Skein("approvals", "--json") != "", "no approval is listed") })
	parent := rig.Must(w.admin.Stop(w.ctx, "parent"))
	w.crash()

	tokens := 0
	for _, child := range w.descendants(parent.ID) {
		tokens += w.check(child, client.Thread{Status: client.StatusStopped}).Usage.Tokens()
	}
	listed := w.threads(client.Filter{})
	root := listed[slices.IndexFunc(listed, func(t client.Thread) bool { return t.ID == parent.ID })]
	if tokens == 0 || parent.ChildUsage.Tokens() != tokens || root.ChildUsage != parent.ChildUsage {
		t.Errorf("the descendants used %d tokens; the parent has %+v, and is listed with %+v", tokens, parent.ChildUsage, root.ChildUsage)
	}
	if approvals := w.Skein("approvals", "--json"); approvals != "" {
		t.Errorf("an approval is still listed: %s", approvals)
	}
}

func TestDescendantsSuspendResumeAndStopWithTheirParent(t *testing.T) {
	w := start(t, "")
	a, releaseA := w.held("a")
	w.Skein("submit", "--id", "paused", w.script("paused", spawn(w.script("middle a", spawn(a)))))
	w.awaitHeld("a")
	rig.Must(w.admin.Suspend(w.ctx, "paused"))
	rig.Eventually(t, func() error {
		return rig.Unless(len(logged[*events.SignalReceived](w, w.descendants("paused")[1].ID)) > 0, "the grandchild has not heard")
	})
	releaseA()
	w.wait("paused", client.Thread{Status: client.StatusSuspended})
	w.awaitDescendants("paused", 2, client.StatusSuspended)
	w.crash()
	w.wantMarks("a1")
	has(t, w.Skein("resume", "paused"), "done a")

	b, releaseB := w.held("b")
	defer releaseB()
	w.Skein("submit", "--id", "stopped", w.script("stopped", spawn(w.script("middle b", spawn(b)))))
	w.awaitHeld("b")
	w.Skein("stop", "stopped")
	w.crash()
	w.awaitDescendants("stopped", 2, client.StatusStopped)
	w.wantMarks("a1", "a2", "b1")
}

const spawnHook = "[[hook]]\nsubject = 'tools.hook'\nactions = ['spawn_thread']\ntimeout = '10m'"

// hook returns a function that waits for spawnHook's next request.
func (w *world) hook() func() *nats.Msg {
	conn := w.ConnAs(natsconf.Tool)
	requests := rig.Must(conn.SubscribeSync("tools.hook"))
	rig.Check(w.t, conn.Flush())
	return func() *nats.Msg { return rig.Must(requests.NextMsgWithContext(w.ctx)) }
}

func TestASignalReachesAChildThatDoesNotExistYet(t *testing.T) {
	w := start(t, spawnHook)
	next := w.hook()
	spawnAfter := func(signal client.Signal) {
		w.Skein("submit", "--id", signal.ID, w.script(signal.ID, spawn(w.script("child of "+signal.ID, calls(mark(signal.ID))))))
		held := next()
		rig.Must(w.admin.Signal(w.ctx, signal))
		rig.Check(t, held.Respond([]byte(`{"allow": true}`)))
	}
	spawnAfter(client.Signal{ID: "revoked", Signal: protocol.SignalRevoke, Text: "shell"})
	has(t, w.wait("revoked", completed).Answer, "does not let this thread use shell")

	spawnAfter(client.Signal{ID: "paused", Signal: protocol.SignalSuspend})
	w.wait("paused", client.Thread{Status: client.StatusSuspended})
	w.wantMarks()
	rig.Must(w.admin.Resume(w.ctx, "paused"))
	rig.Check(t, next().Respond([]byte(`{"allow": true}`)))
	w.wait("paused", completed)
	w.wantMarks("paused")
}

func TestAChildThatAHookCutsOffIsCharged(t *testing.T) {
	w := start(t, spawnHook)
	next := w.hook()
	child := w.script("child", calls(call("write_file", arguments{"path": "a.txt", "content": "a"})))
	w.Skein("submit", "--id", "parent", "--budget-tokens", "100000", w.script("parent", spawn(child)))
	rig.Check(t, next().Respond([]byte(`{"allow": true}`)))
	w.wait("parent", waiting)
	rig.Must(w.admin.Resume(w.ctx, "parent"))
	rig.Check(t, next().Respond([]byte(`{"allow": false}`)))
	if parent := w.wait("parent", completed); parent.ChildUsage.Tokens() == 0 {
		t.Errorf("the child cost its parent nothing: %+v", parent)
	}
}

func TestASpawnThatIsRuledAWriteOutlastsItsChildsApproval(t *testing.T) {
	w := start(t, "[actions.'*']\neffect = 'write'\n[actions.spawn_thread]\npermission = 'allow'")
	child := w.script("child", calls(call("write_file", arguments{"path": "a.txt", "content": "written"})), say("done writing"))
	parent := w.run(client.Goal{Text: w.script("parent", spawn(child))}, waiting)
	w.approve(parent)
	w.awaitDescendants(parent.ID, 1, client.StatusCompleted)
	has(t, w.wait(parent.ID, completed).Answer, "done writing")
}

// No node lasts here: each command runs its own.
func TestAChildsApprovalIsAnsweredThroughItsParent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	writer := w.script("writer", calls(mark("before")), calls(call("write_file", arguments{"path": "a.txt", "content": "written"})), say("done writing"))
	output, status := w.Try("run", "--id", "parent", w.script("parent", spawn(w.script("middle", spawn(writer)))))
	approval := trial.Find(`skein approve (\S+)`, output)
	if status != 3 || !strings.HasPrefix(approval, "parent-") {
		t.Fatalf("exit %d: %s", status, output)
	}
	has(t, output, "write_file", "+written")
	if listed := w.Skein("approvals", "--json"); strings.Count(listed, "\n") != 1 {
		t.Errorf("the approvals are %s", listed)
	}
	w.Skein("approve", approval)
	has(t, w.Skein("resume", "parent"), "done writing")
	has(t, w.Read("a.txt"), "written")
	w.wantMarks("before")
}

// No node lasts here either, so a signal must reach the whole tree before its command ends.
func TestACommandsSignalReachesWaitingDescendants(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	writer := w.script("writer", calls(call("write_file", arguments{"path": "marks", "content": "written"})))
	goal := w.script("parent", spawn(w.script("middle", spawn(writer))))
	approvalOf := func(id string) string {
		output, _ := w.Try("run", "--id", id, goal)
		return trial.Find(`skein approve (\S+)`, output)
	}
	approvalOf("stopped")
	w.Skein("stop", "stopped")
	if stopped := w.Skein("threads", "--status", "stopped", "--ids"); strings.Count(stopped, "\n") != 3 {
		t.Errorf("of a tree of three, these are stopped:\n%s", stopped)
	}

	approval := approvalOf("revoked")
	w.Skein("revoke", "revoked", "write_file")
	w.Try("approve", approval) // it may be void by now
	has(t, w.Skein("resume", "revoked"), "does not let this thread use write_file")

	approval = approvalOf("paused")
	w.Skein("suspend", "paused")
	w.Skein("approve", approval)
	w.wantMarks()
	w.Skein("resume", "paused")
	w.wantMarks("written")
}

func TestDepthAndFanOutHaveLimits(t *testing.T) {
	w := start(t, "[budget]\niterations = 1000")
	deep := w.run(client.Goal{Text: w.script("deep", spawn("[part deep]"))}, completed)
	if n := len(w.descendants(deep.ID)); n != protocol.MaxSpawnDepth {
		t.Errorf("the tree is %d deep", n)
	}
	has(t, deep.Answer, "does not let this thread use spawn_thread")

	leaves := slices.Repeat([]string{w.script("leaf", say("leaf"))}, protocol.MaxChildren+2)
	wide := w.run(client.Goal{Text: w.script("wide", spawn(leaves...))}, completed)
	if n := len(w.descendants(wide.ID)); n != protocol.MaxChildren {
		t.Errorf("there are %d children", n)
	}
	has(t, wide.Answer, "at most 64 children")
}
