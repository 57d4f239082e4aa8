package sandbox

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
)

func echo() events.Blob {
	return source(`return host.Completed(in.Goal + h.ExecuteAction(host.Call{Name: in.Goal}).Output)`)
}

func TestRunsShareAWorkerAndNothingElse(t *testing.T) {
	p := testPool(t, nil)
	var runs []*recorder
	for i := range 500 {
		runs = append(runs, start(t, p, echo(), goal(fmt.Sprint(i))))
	}
	for i, r := range runs {
		if got := r.expect(hostcall.Actions).Calls[0].Name; got != fmt.Sprint(i) || r.pid() != runs[0].pid() {
			t.Fatalf("run %d called %q from process %d, and the first is in %d", i, got, r.pid(), runs[0].pid())
		}
	}
	for i, r := range runs {
		go r.Answer(result(fmt.Sprint("+", i)))
	}
	for i, r := range runs {
		r.expectAnswer(fmt.Sprint(i, "+", i))
	}
}

func TestReplayNeedsNoAnswers(t *testing.T) {
	run := goal("a")
	run.Answers = []hostcall.Answer{result("1"), result("2")}
	r := start(t, testPool(t, nil), source(`
		for i := 0; i < 3; i++ { in.Goal += h.ExecuteAction(host.Call{}).Output }
		return host.Completed(in.Goal)`), run)
	for range 3 {
		r.expect(hostcall.Actions)
	}
	r.Answer(result("3"))
	r.expectAnswer("a123")
}

func TestValuesLargerThanTheSocketsBuffer(t *testing.T) {
	big := strings.Repeat("é", 1<<20)
	r := start(t, testPool(t, nil), echo(), goal(big))
	r.expect(hostcall.Actions)
	r.Answer(result(big))
	r.expectAnswer(big + big)
}

func TestSurfacesReachEveryRun(t *testing.T) {
	p, src := testPool(t, nil), source(`return host.Completed(strings.Join(h.GetActions().Names(), ","))`)
	for i := range 600 {
		name := fmt.Sprint("action", i/2%280)
		surface := host.NewSurface(name, []host.Action{{Name: name}, {Name: "b"}})
		r := start(t, p, src, goal(""))
		r.expect(hostcall.Surface)
		r.Answer(hostcall.Answer{Surface: &surface})
		r.expectAnswer(name + ",b")
	}
}

func TestSourceThatDoesNotCompile(t *testing.T) {
	p, broken := testPool(t, nil), source(`return missing`)
	if err := p.Warm(t.Context(), broken); err == nil || !strings.Contains(err.Error(), "missing") || errors.Is(err, ErrUnavailable) {
		t.Errorf("Warm returned %v", err)
	}
	start(t, p, broken, goal("")).expectFault(hostcall.SourceFault, "missing")
	start(t, p, broken, alone("")).expectFault(hostcall.SourceFault, "missing")
	start(t, p, events.NewBlob([]byte("?")), goal("")).expectFault(hostcall.SourceFault, "holds no source")
	if err := p.Warm(t.Context(), echo()); err != nil {
		t.Error(err)
	}
}

func TestAbortIsSilentAndLeavesOthers(t *testing.T) {
	p := testPool(t, nil)
	aborted, other, own := start(t, p, echo(), goal("a")), start(t, p, echo(), goal("b")), start(t, p, echo(), alone("c"))
	for _, r := range []*recorder{aborted, other, own} {
		r.expect(hostcall.Actions)
	}
	aborted.Abort()
	aborted.Answer(result("late"))
	aborted.Abort()
	own.Abort()
	other.Answer(result("!"))
	other.expectAnswer("b!")
	eventually(t, "the aborted run's own worker ended", func() bool { return dead(own.pid()) })
	p.Close()
	if !aborted.silent() || !own.silent() {
		t.Error("an aborted run sent something")
	}
}

func dead(pid int) bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }

func TestCloseEndsEverything(t *testing.T) {
	p := testPool(t, nil)
	r := start(t, p, echo(), goal(""))
	r.expect(hostcall.Actions)
	p.Close()
	if !dead(r.pid()) {
		t.Error("the worker outlived Close")
	}
	r.expectFault(hostcall.Unavailable, "shutting down")
	start(t, p, echo(), goal("")).expectFault(hostcall.Unavailable, "shutting down")
	startCode(t, p, hostcall.Code{}).expectFault(hostcall.Unavailable, "shutting down")
	if err := p.Warm(t.Context(), echo()); !errors.Is(err, ErrUnavailable) {
		t.Errorf("Warm returned %v", err)
	}
}

func TestAnIdleWorkerEnds(t *testing.T) {
	p := testPool(t, func(l *limits) { l.idle = time.Millisecond })
	for range 2 {
		r := start(t, p, echo(), goal("a"))
		r.expect(hostcall.Actions)
		r.Answer(result("b"))
		r.expectAnswer("ab")
		eventually(t, "the worker ended", func() bool { return dead(r.pid()) })
	}
}

func TestAWorkerThatCannotStart(t *testing.T) {
	p := testPool(t, func(l *limits) { l.shared.Role = 99 })
	start(t, p, echo(), goal("")).expectFault(hostcall.Unavailable, "role")
}

func TestABacklogGetsAnotherWorker(t *testing.T) {
	p := testPool(t, func(l *limits) { l.maxShared = 2 })
	first := start(t, p, echo(), goal(""))
	first.expect(hostcall.Actions)
	signal(t, first.pid(), syscall.SIGSTOP)
	workers := map[*handle]bool{}
	for range 10 * backlog {
		workers[start(t, p, echo(), goal("")).worker] = true
	}
	if len(workers) != 2 {
		t.Errorf("the runs are in %d workers, want 2", len(workers))
	}
}

func signal(t *testing.T, pid int, s syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, s); err != nil {
		t.Fatal(err)
	}
}
