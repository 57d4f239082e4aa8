package kernel_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/protocol"
)

var (
	seeds     = flag.Int("seeds", 400, "how many simulations to run")
	firstSeed = flag.Uint64("seed", 0, "the first simulation's seed")
)

// TestSimulation drives real kernels and the real default loop through faults
// that a seed chooses. The disk, the model, the tools and the people are played
// by the simulation, whose checkers share no code with the kernel.
func TestSimulation(t *testing.T) {
	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+uint64(*seeds) && !t.Failed(); seed++ {
		s := newSim(t, seed)
		s.chaos()
		s.calm()
		s.close()
		for _, id := range s.ids {
			s.countPaths(id, seen)
		}
	}
	if *seeds >= 200 && !t.Failed() {
		for _, rare := range []string{"approval_decided", "child_waiting", "thread_forked", "code_finished", "transition_requested", "checkpoint_saved", "a reused result",
			"wait_requested", "action_waiting", "woken by event", "woken by message", "woken by time", "a late result", "an edit shown again", "new settings",
			"a failure held for review", "a move after a rollback", "a rescue after a rollback", "a replaced score", "a simulated write", "a child in an evaluation"} {
			if seen[rare] == 0 {
				t.Errorf("no simulation logged %s, so that path is not being tried", rare)
			}
		}
	}
}

// countPaths counts a thread's events by type, and the rare paths that they show.
func (s *sim) countPaths(id string, seen map[string]int) {
	note := func(path string, taken bool) {
		if taken {
			seen[path]++
		}
	}
	var ended events.RunEnded
	for _, e := range s.log(id) {
		seen[e.Body.Type()]++
		switch body := e.Body.(type) {
		case *events.ThreadCreated:
			note("a child in an evaluation", body.Parent != "" && s.inEvaluation(id))
		case *events.WaitEnded:
			seen["woken by "+string(body.By)]++
		case *events.ActionFinished:
			note("a late result", body.Completion != "")
			note("a reused result", body.Reuses != 0)
			note("a simulated write", body.Simulated)
		case *events.ApprovalRequested:
			note("an edit shown again", body.Arguments != "")
		case *events.RunStarted:
			note("new settings", body.Settings != nil)
			note("a rescue after a rollback", body.Cause == events.CauseRescue && ended.Next == "")
		case *events.RunEnded:
			ended = *body
			note("a failure held for review", body.Next == events.CauseReview)
			note("a move after a rollback", body.Next == events.CauseRescue && body.Verdict == events.VerdictNeutral)
		}
	}
	note("a replaced score", slices.ContainsFunc(s.records, func(r events.RunRecord) bool { return r.Replaces != nil }))
}

type sim struct {
	t    *testing.T
	seed uint64
	*rand.Rand
	now time.Time

	ids  []string
	disk map[string]*stored
	// node owns the threads. fenced holds earlier owners that do not know they have been replaced.
	node   *node
	fenced []*node
	// tasks is all that could happen next.
	tasks []task

	agent   *policy.Agent
	version int
	// rolledBack holds the versions that have been rolled back, and not deployed since.
	rolledBack []int
	tools      int
	faults     bool
	ledger
}

type task struct {
	node *node
	do   func()
}

func newSim(t *testing.T, seed uint64) *sim {
	s := &sim{
		t: t, seed: seed, Rand: rand.New(rand.NewPCG(seed, 1)), now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC),
		disk: map[string]*stored{}, ledger: newLedger(), agent: agents[0],
	}
	s.node = s.newNode()
	return s
}

func (s *sim) failf(id, format string, args ...any) {
	s.t.Helper()
	for _, member := range s.ids {
		if log := s.log(member); strings.HasPrefix(member, id) {
			for _, e := range log[max(0, len(log)-20):] {
				s.t.Logf("%s %s %d %s %.200s", e.Time.Format("04:05.000"), member, e.Seq, e.Body.Type(), protocol.Marshal(e.Body))
			}
		}
	}
	s.t.Fatalf("seed %d, thread %s: %s", s.seed, id, fmt.Sprintf(format, args...))
}

func (s *sim) chance(percent int) bool { return s.IntN(100) < percent }

func pick[T any](s *sim, list ...T) T { return list[s.IntN(len(list))] }

func (s *sim) runTask() bool {
	if len(s.tasks) == 0 {
		return false
	}
	i := s.IntN(len(s.tasks))
	next := s.tasks[i]
	s.tasks = slices.Delete(s.tasks, i, i+1)
	s.now = s.now.Add(time.Duration(s.IntN(2000)) * time.Microsecond)
	if !next.node.dead {
		next.do()
	}
	return true
}

func (s *sim) chaos() {
	s.faults = true
	if s.chance(30) {
		s.deploy()
	}
	s.submit()
	for range 450 {
		if s.chance(86) && s.runTask() {
			continue
		}
		pick(s, s.submit, s.signal, s.signal, s.decide, s.decide, s.decide, s.decide, s.crash, s.fence, s.holdWrites, s.handOver,
			s.loseWorker, s.deploy, s.changeTools, s.reconfigure, s.fork, s.passTime, s.sendEvent, s.complete, s.complete,
			s.submit, s.deploy, s.reload, s.rollBack, s.score, s.score, s.carryOn, s.carryOn)()
	}
}

// calm stops the faults. Every thread must then end or wait for a person, and end once the person has acted.
func (s *sim) calm() {
	s.faults = false
	if s.node.holding {
		s.handOver()
	}
	for round := 0; ; round++ {
		for steps := 0; s.runTask() || s.fireTimer(); steps++ {
			if steps > 10_000 {
				due := slices.IndexFunc(s.ids, func(id string) bool {
					at := s.node.wakeAt[id]
					return s.node.actors[id] != nil || !at.IsZero() && !at.After(s.now)
				})
				s.failf(s.ids[max(due, 0)], "the threads never come to rest")
			}
		}
		open := slices.DeleteFunc(slices.Clone(s.ids), func(id string) bool { return s.disk[id].thread.Status.Final() })
		if len(open) == 0 {
			break
		}
		for _, id := range open {
			if thread := s.disk[id].thread; !thread.Settled() || round > 500 {
				s.failf(id, "it is %s, and nothing is going on (round %d)", thread.Status, round)
			}
		}
		if !slices.ContainsFunc(open, s.attend) {
			s.failf(open[0], "it waits for nothing that a person could do")
		}
	}
	s.checkAtRest()
}

// attend does what a thread needs from a person, and reports whether it needs anything.
func (s *sim) attend(id string) bool {
	thread, log := s.disk[id].thread, s.disk[id].events
	own := slices.IndexFunc(thread.Approvals, func(a protocol.Approval) bool { return a.Thread == id })
	switch {
	case thread.Status == host.StatusSuspended:
		s.send(protocol.Signal{ID: id, Signal: protocol.SignalResume})
	case own >= 0:
		s.decideOn(thread.Approvals[own])
	case thread.Question == "" && thread.Event != "":
		s.send(protocol.Signal{ID: id, Signal: protocol.SignalEvent, Name: thread.Event, Text: s.token()})
	case thread.Question != "" || asksForMessage(log):
		s.send(protocol.Signal{ID: id, Signal: protocol.SignalInject, Text: s.token()})
	default:
		return false
	}
	return true
}

func asksForMessage(log []events.Event) bool {
	for _, e := range slices.Backward(log) {
		switch body := e.Body.(type) {
		case *events.TransitionRequested:
			return body.Status == host.StatusWaiting
		case *events.ActionsRequested:
			return false
		}
	}
	return false
}

func (s *sim) close() {
	for _, n := range append(s.fenced, s.node) {
		n.die()
	}
}

func (s *sim) submit() {
	id := fmt.Sprint("t", s.IntN(5))
	created := events.ThreadCreated{
		Goal:     protocol.Goal{Text: "goal of " + id},
		Settings: events.Settings{Agent: "default", ContextTokens: 128_000, CodeSteps: true, CheckpointBytes: 100},
		Nonce:    s.token(),
	}
	switch id {
	case "t1":
		created.Goal.Budget.Iterations = new(12)
	case "t2":
		created.Goal.Budget.Time = new(protocol.Duration(time.Minute))
	case "t3":
		created.Goal.Leases = []protocol.Lease{{Actions: "write", Uses: new(writeQuota)}}
	case "t4":
		created.Settings.Evaluation, s.evaluated[id] = &events.Evaluation{ID: "e"}, true
	}
	created.Settings.Budget = created.Goal.Budget
	s.node.command(id, func(k *kernel.Kernel) error {
		err := k.Create(s.now, created)
		k.Wake(s.now)
		return err
	}, func() { s.goals = append(s.goals, id) })
}

func (s *sim) anyThread() (string, bool) {
	if len(s.ids) == 0 {
		return "", false
	}
	return pick(s, s.ids...), true
}

func (s *sim) signal() {
	if id, ok := s.anyThread(); ok {
		signal := protocol.Signal{ID: id, Key: s.token(), Signal: pick(s,
			protocol.SignalStop, protocol.SignalSuspend, protocol.SignalResume, protocol.SignalResume, protocol.SignalRetry,
			protocol.SignalInject, protocol.SignalInject, protocol.SignalRevoke)}
		if signal.Text = signal.Key; signal.Signal == protocol.SignalRevoke {
			signal.Text = pick(s, "idempotent", "read")
		}
		s.send(signal)
		if s.chance(20) { // the client has not heard, and sends it again
			s.tasks = append(s.tasks, task{s.node, func() { s.send(signal) }})
		}
	}
}

// carryOn retries or follows up a thread that has ended.
func (s *sim) carryOn() {
	ended := slices.DeleteFunc(slices.Clone(s.ids), func(id string) bool { return !s.disk[id].thread.Status.Final() })
	if len(ended) == 0 {
		return
	}
	signal := protocol.Signal{ID: pick(s, ended...), Signal: protocol.SignalRetry}
	if s.disk[signal.ID].thread.Status == host.StatusCompleted {
		signal.Signal, signal.Text = protocol.SignalInject, s.token()
	}
	s.send(signal)
}

func (s *sim) send(signal protocol.Signal) {
	s.node.command(signal.ID, func(k *kernel.Kernel) error { return k.Signal(s.now, signal) }, func() {
		switch signal.Signal {
		case protocol.SignalInject:
			s.messages = append(s.messages, signal)
		case protocol.SignalEvent:
			s.events = append(s.events, signal)
		default:
		}
	})
}

func (s *sim) decide() {
	if len(s.asked) > 0 { // also those that are long since decided, or void
		s.decideOn(s.asked[max(0, len(s.asked)-1-s.IntN(3))])
	}
}

func (s *sim) decideOn(approval protocol.Approval) {
	decision := protocol.Decision{ID: approval.ID, Approve: new(s.chance(75)), By: s.token()}
	switch {
	case !*decision.Approve:
		decision.Reason = pick(s, "", s.token())
	case s.chance(15) && approval.Action != kernel.SpawnAction:
		decision.Arguments = []byte(`{"` + sensitive + `":"` + s.token() + `"}`) // which must be shown before it runs
	case s.chance(25) && approval.Action != kernel.SpawnAction:
		decision.Arguments = []byte(`{"edited":"` + s.token() + `"}`)
		s.approved[approval.Thread+string(decision.Arguments)] = true // and so the call's own may not run
	default:
		s.approved[approval.Thread+string(approval.Arguments)] = true
	}
	s.node.command(approval.Thread, func(k *kernel.Kernel) error { return k.Decide(s.now, decision, false) },
		func() { s.decisions = append(s.decisions, decision) })
}

func (s *sim) fork() {
	from, ok := s.anyThread()
	if !ok || len(s.ids) > 10 {
		return
	}
	log := s.disk[from].events
	request := protocol.Fork{ID: from, At: 1 + s.IntN(len(log)), NewID: "f" + s.token(), Live: s.chance(50)}
	s.mustAsk[request.NewID], s.evaluated[request.NewID] = !request.Live, s.inEvaluation(from)
	if s.chance(30) {
		request.Version = new(s.IntN(len(loops)))
	}
	if s.chance(30) {
		request.Message = s.token()
	}
	s.node.command(request.NewID, func(k *kernel.Kernel) error {
		err := k.Fork(s.now, kernel.Origin{Request: request, Log: log[:request.At], Surfaces: s.surfaces(request.ID, kernel.Surfaces(log)), Nonce: s.token()})
		k.Wake(s.now)
		return err
	}, func() { s.goals = append(s.goals, request.NewID) })
}

func (s *sim) changeTools() { s.tools = 1 - s.tools }

func (s *sim) passTime() {
	s.now = s.now.Add(pick(s, 300*time.Millisecond, 20*time.Second, time.Hour))
	s.node.tick()
}

func (s *sim) fireTimer() bool {
	next := s.node.nextDeadline()
	if next.IsZero() {
		return false
	}
	if next.After(s.now) {
		s.now = next
	}
	s.node.tick()
	return true
}
