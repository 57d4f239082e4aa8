package sandbox

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
)

// patience only keeps a broken test from hanging.
const patience = 2 * time.Minute

func testPool(t testing.TB, change func(*limits)) *Pool {
	l := defaultLimits()
	l.maxShared = 1
	if change != nil {
		change(&l)
	}
	p := newPool(Options{}, l)
	t.Cleanup(p.Close)
	return p
}

// source wraps the body of Run, and any declarations, in an orchestrator.
func source(body string, declarations ...string) events.Blob {
	return events.SourceBlob(map[string]string{"loop.go": `package orchestrator
import ("fmt"; "strings"; "github.com/skein/skein/host")
func Run(h *host.Host, in host.Input) host.Outcome {
` + body + `
}
func both() string { return fmt.Sprint(strings.ToUpper("")) }
` + strings.Join(declarations, "\n")})
}

// A recorder is a Sink from which a test takes one call at a time.
type recorder struct {
	*Session
	t testing.TB

	mu     sync.Mutex
	calls  []hostcall.Call
	fault  *hostcall.Fault
	change chan struct{}
}

func newRecorder(t testing.TB) *recorder { return &recorder{t: t, change: make(chan struct{}, 1)} }

func start(t testing.TB, p *Pool, source events.Blob, run hostcall.Run) *recorder {
	r := newRecorder(t)
	r.Session = p.Start(source, run, r)
	return r
}

func startCode(t testing.TB, p *Pool, code hostcall.Code) *recorder {
	r := newRecorder(t)
	r.Session = p.StartCode(code, r)
	return r
}

func goal(text string) hostcall.Run { return hostcall.Run{Input: host.Input{Goal: text}} }

func alone(text string) hostcall.Run { return hostcall.Run{Input: host.Input{Goal: text}, Alone: true} }

func (r *recorder) Calls(calls []hostcall.Call) { r.record(calls, nil) }
func (r *recorder) Fault(fault hostcall.Fault)  { r.record(nil, &fault) }

func (r *recorder) record(calls []hostcall.Call, fault *hostcall.Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fault != nil {
		r.t.Errorf("got %v %v after the fault %v", calls, fault, r.fault)
	}
	r.calls, r.fault = append(r.calls, calls...), fault
	select {
	case r.change <- struct{}{}:
	default:
	}
}

func (r *recorder) silent() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.calls) == 0 && r.fault == nil
}

// next waits for a call or, after the last of those, the fault.
func (r *recorder) next() (hostcall.Call, *hostcall.Fault) {
	for {
		r.mu.Lock()
		calls, fault := r.calls, r.fault
		r.calls = calls[min(1, len(calls)):]
		r.mu.Unlock()
		if len(calls) > 0 {
			return calls[0], nil
		}
		if fault != nil {
			return hostcall.Call{}, fault
		}
		select {
		case <-r.change:
		case <-time.After(patience):
			r.t.Fatal("the run sent nothing")
		}
	}
}

func (r *recorder) expect(kind hostcall.Kind) hostcall.Call {
	r.t.Helper()
	call, fault := r.next()
	if fault != nil || call.Kind != kind {
		r.t.Fatalf("got the call %+v and the fault %+v, want a call of kind %d", call, fault, kind)
	}
	return call
}

func (r *recorder) expectAnswer(want string) {
	r.t.Helper()
	if got := r.expect(hostcall.Return).Outcome; *got != host.Completed(want) {
		r.t.Fatalf("got %+v, want the answer %q", got, want)
	}
}

// expectFault returns how many calls came before it.
func (r *recorder) expectFault(blame hostcall.Blame, detail string) (calls int) {
	r.t.Helper()
	for ; ; calls++ {
		call, fault := r.next()
		switch {
		case fault == nil && (call.Outcome != nil || call.Code != nil):
			r.t.Fatalf("ended with %+v %+v, want a fault", call.Outcome, call.Code)
		case fault == nil:
		case fault.Blame != blame || !strings.Contains(fault.Detail, detail):
			r.t.Fatalf("got %+v, want blame %d and %q", fault, blame, detail)
		default:
			return calls
		}
	}
}

// pid is that of the run's worker, once it has sent something.
func (r *recorder) pid() int {
	r.worker.mu.Lock()
	defer r.worker.mu.Unlock()
	return r.worker.process.cmd.Process.Pid
}

func result(output string) hostcall.Answer {
	return hostcall.Answer{Results: []host.Result{{Output: output}}}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came about that %s", what)
		}
	}
}
