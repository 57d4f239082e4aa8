package sandbox

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/protocol"
)

// misbehaving runs action, between two calls, if the goal is "bad".
func misbehaving(action string) events.Blob {
	return source(`
		h.ExecuteAction(host.Call{})
		if in.Goal == "bad" {
			h.EmitEvent("about to", "")
			`+action+`
		}
		return host.Completed(in.Goal)`,
		`func deep(n int) int { return deep(n+1) + 1 }`)
}

const spin = `for n := 0; n >= 0; n = 1 { in.Checkpoint = "" }`

// short cuts the CPU limits, for tests that only need them to strike.
func short(l *limits) { l.shared.CPUMillis, l.alone.CPUMillis = 100, 100 }

func waiting(t *testing.T, p *Pool, src events.Blob, run hostcall.Run) *recorder {
	t.Helper()
	r := start(t, p, src, run)
	r.expect(hostcall.Actions)
	return r
}

func TestARunThatKillsItsWorkerIsTriedAlone(t *testing.T) {
	// Under load, or the race detector, filling memory may take longer than the CPU limit.
	unhurried := func(l *limits) { l.shared.CPUMillis, l.alone.CPUMillis = 60_000, 60_000 }
	for name, c := range map[string]struct {
		action, cause string
		limits        func(*limits)
	}{
		"endless loop":      {spin, "more than 2s of CPU", nil},
		"recursion":         {`deep(0)`, "unbounded recursion", unhurried},
		"one large make":    {`b := make([]byte, 600<<20); b[0] = 1`, "512 MiB", unhurried},
		"one enormous make": {`b := make([]byte, 64<<30); b[0] = 1`, "512 MiB", unhurried},
		"steady growth":     {`var all [][]byte; for len(all) >= 0 { all = append(all, make([]byte, 1<<20)) }`, "512 MiB", unhurried},
		"doubling":          {`s := "x"; for len(s) > 0 { s += s }`, "64 MiB", func(l *limits) { unhurried(l); l.shared.MemoryMiB, l.alone.MemoryMiB = 64, 64 }},
	} {
		t.Run(name, func(t *testing.T) {
			p, src := testPool(t, c.limits), misbehaving(c.action)
			bystander, bad := waiting(t, p, src, goal("good")), waiting(t, p, src, goal("bad"))
			bad.Answer(result(""))
			bad.expectFault(hostcall.NeedsIsolation, "")
			bystander.expectFault(hostcall.WorkerLost, "")

			bystander, bad = waiting(t, p, src, goal("good")), waiting(t, p, src, alone("bad"))
			bad.Answer(result(""))
			bad.expect(hostcall.Note)
			bad.expectFault(hostcall.SourceFault, c.cause)
			bystander.Answer(result(""))
			bystander.expectAnswer("good")
		})
	}
}

func TestARunThatLeavesItsWorkerStandingIsGuiltyAtOnce(t *testing.T) {
	p := testPool(t, nil)
	for name, c := range map[string]struct {
		action, cause string
		calls         int
	}{
		"panic":           {`var none []int; in.Goal = fmt.Sprint(none[len(in.Goal)])`, "out of range", 1},
		"storm":           {`for len(in.Goal) > 0 { h.EmitEvent("n", "") }`, "4096 host calls", 4096},
		"storm of bytes":  {`s := strings.Repeat("x", 4<<20); for len(s) > 0 { h.EmitEvent("n", s) }`, "32 MiB", 9},
		"one large call":  {fmt.Sprintf(`h.EmitEvent("", strings.Repeat("x", %d))`, protocol.MaxCallBytes+1), "5 MiB", 1},
		"many references": {`s := strings.Repeat("x", 1<<20); var m []host.Message; for len(m) < 5000 { m = append(m, host.User(s)) }; h.LLMComplete(host.Request{Messages: m})`, "5 MiB", 1},
	} {
		t.Run(name, func(t *testing.T) {
			src := misbehaving(c.action)
			bystander, bad := waiting(t, p, src, goal("good")), waiting(t, p, src, goal("bad"))
			bad.Answer(result(""))
			if calls := bad.expectFault(hostcall.SourceFault, c.cause); calls != c.calls {
				t.Errorf("%d calls came first, want %d", calls, c.calls)
			}
			bystander.Answer(result(""))
			bystander.expectAnswer("good")
		})
	}
}

func TestACallAtTheLimitPasses(t *testing.T) {
	r := start(t, testPool(t, nil), source(fmt.Sprintf(`h.SaveCheckpoint(strings.Repeat("x", %d)); return host.Completed("ok")`, protocol.MaxCallBytes)), goal(""))
	r.expect(hostcall.Checkpoint)
	r.expectAnswer("ok")
}

func TestTheCPULimitStartsAfreshAtEachCall(t *testing.T) {
	p := testPool(t, short)
	src := source(`
		rounds := 0
		for in.Goal != "enough" {
			for i := 0; i < 20; i++ { in.Checkpoint = strings.ToUpper(strings.Repeat("x", 10000)) }
			if in.Goal != "no calls" { in.Goal = h.ExecuteAction(host.Call{}).Output }
			if rounds++; rounds == 600 { break }
		}
		return host.Completed("ok")`)
	// The same work with no calls in between must exceed the limit, or the rest of this test would show nothing.
	start(t, p, src, alone("no calls")).expectFault(hostcall.SourceFault, "CPU")
	for _, run := range []hostcall.Run{goal(""), alone("")} {
		for len(run.Answers) < 600 {
			run.Answers = append(run.Answers, result(""))
		}
		run.Answers[len(run.Answers)-1] = result("enough")
		r := start(t, p, src, run)
		for range run.Answers {
			r.expect(hostcall.Actions)
		}
		r.expectAnswer("ok")
	}
}

func TestAnAbortedRunawayBlamesNobody(t *testing.T) {
	p, src := testPool(t, short), misbehaving(spin)
	bystander, bad := waiting(t, p, src, goal("good")), waiting(t, p, src, goal("bad"))
	bad.Answer(result(""))
	bad.Abort()
	bystander.Answer(result(""))
	bystander.expectFault(hostcall.WorkerLost, "")
	p.Close()
	if !bad.silent() {
		t.Error("the aborted run sent something")
	}
}

func TestAWorkerKilledFromOutsideBlamesNobody(t *testing.T) {
	p, src := testPool(t, nil), misbehaving(spin)
	parked, computing := waiting(t, p, src, goal("good")), waiting(t, p, src, alone("bad"))
	computing.Answer(result(""))
	computing.expect(hostcall.Note)
	for _, r := range []*recorder{computing, parked} {
		signal(t, r.pid(), syscall.SIGKILL)
		r.expectFault(hostcall.WorkerLost, "killed")
	}
}

func TestAStarvedWorkerBlamesNobody(t *testing.T) {
	p := testPool(t, func(l *limits) { l.alone.CPUMillis = 1000 })
	src := source(`
		h.EmitEvent("computing", "")
		for i := 0; i < 300; i++ { in.Checkpoint = strings.ToUpper(strings.Repeat("x", 100000)) }
		return host.Completed("ok")`)
	// A run that finishes before its worker is frozen shows nothing, so then another is tried.
	for range 10 {
		r := start(t, p, src, alone(""))
		r.expect(hostcall.Note)
		pid := r.pid()
		if syscall.Kill(pid, syscall.SIGSTOP) != nil {
			continue
		}
		time.Sleep(1200 * time.Millisecond) // the starving itself, which is longer than the limit
		starved := r.silent()
		_ = syscall.Kill(pid, syscall.SIGCONT) // the worker of a run that has finished may be gone
		r.expectAnswer("ok")
		if starved {
			return
		}
	}
	t.Fatal("every run finished before its worker was frozen")
}

func TestTrialsComputeAFewAtATime(t *testing.T) {
	p, src := testPool(t, func(l *limits) { l.isolatedRuns, l.alone.CPUMillis = 1, 60_000 }), misbehaving(spin)
	// An isolated run that waits for an answer holds no slot.
	parked, bad := waiting(t, p, src, alone("good")), waiting(t, p, src, alone("bad"))
	bad.Answer(result(""))
	bad.expect(hostcall.Note)
	parked.Answer(result(""))
	queued := start(t, p, src, alone("good"))

	waiting(t, p, src, goal("good")) // takes longer than either would
	if !parked.silent() || !queued.silent() {
		t.Error("two isolated runs computed at once")
	}
	bad.Abort()
	parked.expectAnswer("good")
	queued.expect(hostcall.Actions)
}

func TestRetireAbandonsSuspects(t *testing.T) {
	p, src := testPool(t, func(l *limits) { l.isolatedRuns, l.alone.CPUMillis, l.shared.CPUMillis = 1, 60_000, 300 }), misbehaving(spin)
	onTrial := waiting(t, p, src, alone("bad"))
	onTrial.Answer(result(""))
	onTrial.expect(hostcall.Note)
	queued := start(t, p, src, alone("bad"))
	p.Retire(src.Hash)
	queued.expectFault(hostcall.RolledBack, "rolled back")
	start(t, p, src, alone("bad")).expectFault(hostcall.RolledBack, "rolled back")
	if !onTrial.silent() {
		t.Error("an isolated run that had begun was cut short")
	}
	onTrial.Abort()

	parked, bad, next := waiting(t, p, src, goal("good")), waiting(t, p, src, goal("bad")), waiting(t, p, src, goal("bad"))
	signal(t, parked.pid(), syscall.SIGSTOP)
	bad.Answer(result(""))
	next.Answer(result(""))
	signal(t, parked.pid(), syscall.SIGCONT)
	bad.expectFault(hostcall.RolledBack, "rolled back")
	next.expectFault(hostcall.RolledBack, "rolled back")
	parked.expectFault(hostcall.WorkerLost, "")

	if err := p.Warm(t.Context(), src); err != nil {
		t.Fatal(err)
	}
	waiting(t, p, src, alone("good"))
}

// Together the runs hold several times what one worker may.
func TestHonestRunsOutgrowAWorker(t *testing.T) {
	small := func(l *limits) { l.shared.MemoryMiB, l.bytes, l.shared.CPUMillis = 64, 12<<20, 60_000 }
	src := source(`
		kept := make([]byte, len(in.Goal)<<20)
		first := h.ExecuteAction(host.Call{}).Output
		h.ExecuteAction(host.Call{})
		return host.Completed(fmt.Sprint(len(kept)>>20, len(in.History[0].Text), len(first)))`)
	big := strings.Repeat("x", 100_000)
	for name, c := range map[string]struct {
		runs                  int
		goal, history, output string
		moves                 int
	}{
		"with long histories":     {runs: 2000, history: big},
		"through their results":   {runs: 2000, output: big, moves: 3},
		"through their own state": {runs: 100, goal: "xx", moves: 4},
	} {
		t.Run(name, func(t *testing.T) {
			p := testPool(t, small)
			runs := make([]*recorder, c.runs)
			input := host.Input{Goal: c.goal, History: []host.Message{host.User(c.history)}}
			moves := 0
			// drive brings each run to the call after its answers, replaying those that have been moved.
			drive := func(answers []hostcall.Answer, want hostcall.Kind) {
				for i, r := range runs {
					for skip := 0; ; skip-- {
						call, fault := r.next()
						if fault == nil && skip == 0 {
							if call.Kind != want || want == hostcall.Return && call.Outcome.Answer != fmt.Sprint(len(c.goal), len(c.history), len(c.output)) {
								t.Fatalf("run %d made the call %+v", i, call)
							}
							break
						}
						if fault != nil {
							if moves++; fault.Blame != hostcall.WorkerLost || !strings.Contains(fault.Detail, "short of memory") || moves > c.moves*c.runs {
								t.Fatalf("run %d got %+v, which is move %d", i, fault, moves)
							}
							r = start(t, p, src, hostcall.Run{Input: input, Answers: answers})
							runs[i], skip = r, len(answers)+1
						}
					}
				}
			}
			for i := range runs {
				runs[i] = start(t, p, src, hostcall.Run{Input: input})
			}
			drive(nil, hostcall.Actions)
			answers := []hostcall.Answer{result(c.output), result("")}
			for n, want := range []hostcall.Kind{hostcall.Actions, hostcall.Return} {
				for _, r := range runs {
					r.Answer(answers[n])
				}
				drive(answers[:n+1], want)
			}
			if c.moves > 0 && moves == 0 {
				t.Error("no run was moved, so the runs never outgrew their worker")
			}
		})
	}
}
