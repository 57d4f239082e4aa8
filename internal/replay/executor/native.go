package executor

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/internal/sandbox/wire"
)

// Native calls a compiled Run, whatever the source. Nothing limits its time or memory.
func Native(orchestrate func(*host.Host, host.Input) host.Outcome) Start {
	return func(_ events.Blob, run hostcall.Run, sink sandbox.Sink) Session {
		n := &native{sink: sink, changed: sync.NewCond(new(sync.Mutex))}
		for _, answer := range run.Answers {
			n.Answer(answer)
		}
		in := wire.Copy(run.Input)
		go func() {
			returned := false
			defer func() {
				switch cause := recover(); {
				case returned || n.isAborted():
				case cause == nil:
					sink.Fault(hostcall.Fault{Detail: "Run ended its goroutine"})
				default:
					sink.Fault(hostcall.Fault{Detail: fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())})
				}
			}()
			link := hostcall.NewLink(n, in.History)
			link.Return(orchestrate(host.New(link), in))
			returned = true
		}()
		return n
	}
}

// native is both ends of a run: its Session, and its hostcall.Pipe.
type native struct {
	sink    sandbox.Sink
	changed *sync.Cond
	answers []hostcall.Answer
	aborted bool
}

func (n *native) change(apply func()) {
	n.changed.L.Lock()
	defer n.changed.L.Unlock()
	apply()
	n.changed.Signal()
}

// Answer queues a copy, since the orchestrator could change the original, which belongs to the log.
func (n *native) Answer(answer hostcall.Answer) {
	n.change(func() { n.answers = append(n.answers, wire.Copy(answer)) })
}

func (n *native) Abort() { n.change(func() { n.aborted = true }) }

func (n *native) isAborted() bool {
	n.changed.L.Lock()
	defer n.changed.L.Unlock()
	return n.aborted
}

func (n *native) Send(call hostcall.Call) {
	if n.isAborted() {
		runtime.Goexit()
	}
	n.sink.Calls([]hostcall.Call{call})
}

func (n *native) Receive() hostcall.Answer {
	n.changed.L.Lock()
	defer n.changed.L.Unlock()
	for len(n.answers) == 0 && !n.aborted {
		n.changed.Wait()
	}
	if n.aborted {
		runtime.Goexit()
	}
	answer := n.answers[0]
	n.answers = n.answers[1:]
	return answer
}
