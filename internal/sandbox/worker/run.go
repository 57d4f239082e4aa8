package worker

import (
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/sandbox/wire"
	"github.com/skein/skein/protocol"
)

const (
	// A run may send this much without waiting for an answer. That is all that it can queue in the node.
	maxQueuedCalls = 4096
	maxQueuedBytes = 32 << 20
	// A traced run's prints are dropped past these.
	maxPrints      = 10_000
	maxPrintBytes  = 1 << 20
	maxDetailBytes = 16 << 10
	maxIdle        = 256
)

// A run is an orchestrator's or a code step's end of the socket. It implements hostcall.Pipe.
type run struct {
	worker *worker
	id     uint64
	body   func(*run)
	// turn is how the run's goroutine is told to go on.
	turn    chan *run
	answers []hostcall.Answer

	queuedCalls, queuedBytes int
	position                 string
	prints, printBytes       int
}

func (w *worker) start(id uint64, answers []hostcall.Answer, body func(*run)) {
	if w.full {
		w.fault(id, hostcall.WorkerLost, movedDetail)
		return
	}
	r := &run{worker: w, id: id, body: body, answers: answers}
	if n := len(w.idle); n > 0 {
		r.turn, w.idle = w.idle[n-1], w.idle[:n-1]
	} else {
		r.turn = make(chan *run)
		go w.runLoop(r.turn)
	}
	w.runs[id] = r
	r.resume()
}

// runLoop executes one run after another, until one of them is ended by runtime.Goexit.
func (w *worker) runLoop(turn chan *run) {
	defer func() { w.yield <- struct{}{} }()
	for {
		r := <-turn
		r.body(r)
		delete(w.runs, r.id)
		if len(w.idle) == maxIdle {
			return
		}
		w.idle = append(w.idle, turn)
		w.yield <- struct{}{}
	}
}

// resume gives r a turn and waits for its end. A run that is resumed without an answer ends.
func (r *run) resume() {
	r.turn <- r
	<-r.worker.yield
}

func (r *run) exit() {
	delete(r.worker.runs, r.id)
	runtime.Goexit()
}

func (r *run) fail(format string, args ...any) {
	r.worker.fault(r.id, hostcall.SourceFault, fmt.Sprintf(format, args...))
	r.exit()
}

// Send implements hostcall.Pipe.
func (r *run) Send(call hostcall.Call) {
	if r.queuedCalls++; r.queuedCalls > maxQueuedCalls {
		r.fail("made more than %d host calls in a row that wait for nothing", maxQueuedCalls)
	}
	if r.queuedBytes > maxQueuedBytes {
		r.fail("sent more than %d MiB in host calls that wait for nothing", maxQueuedBytes>>20)
	}
	if r.worker.config.Role == wire.Alone {
		r.worker.watchdog.renew()
	}
	r.queuedBytes += r.put(call)
}

func (r *run) put(call hostcall.Call) int {
	w := r.worker
	call.Position = r.position
	size, err := w.out.Call(r.id, call)
	if err != nil {
		r.fail("passed more than the limit of %d MiB of new text, or of %d items, in one call", protocol.MaxCallBytes>>20, protocol.MaxEvents)
	}
	// The calls of an isolated run must reach the log even if it is about to kill its worker.
	if w.config.Role != wire.Shared || w.out.Len() >= wire.BatchBytes {
		w.watchdog.checkMemory()
		w.flush()
	}
	return size
}

// Receive implements hostcall.Pipe.
func (r *run) Receive() hostcall.Answer {
	if len(r.answers) == 0 {
		r.worker.yield <- struct{}{}
		if <-r.turn; len(r.answers) == 0 {
			r.exit()
		}
	}
	answer := r.answers[0]
	r.answers[0] = hostcall.Answer{}
	if len(r.answers) == 1 {
		r.answers = r.answers[:0:1]
	} else {
		r.answers = r.answers[1:]
	}
	r.queuedCalls, r.queuedBytes = 0, 0
	r.worker.watchdog.renew()
	return answer
}

// print does not reset the CPU limit as a host call does, so an endless loop that prints is still stopped.
func (r *run) print(text string) {
	if r.prints == maxPrints || r.printBytes >= maxPrintBytes {
		return
	}
	text = protocol.Cut(text, maxPrintBytes)
	r.prints++
	r.printBytes += len(text)
	if r.prints == maxPrints || r.printBytes >= maxPrintBytes {
		text += "\n[further output is dropped]\n"
	}
	r.put(hostcall.Call{Kind: hostcall.Print, Text: text})
}

func (w *worker) orchestrate(in host.Input, trace bool) func(*run) {
	return func(r *run) {
		if trace {
			w.program.Observe(func(position string) { r.position = position }, r.print)
		}
		link := hostcall.NewLink(r, in.History)
		outcome, err := w.program.Run(host.New(link), in)
		if err != nil {
			r.fail("%v", err)
		}
		link.Return(outcome)
	}
}

const movedDetail = "its worker was short of memory"

// shed sends the newer half of the runs back to the node, to be replayed
// elsewhere, before runs that are each within the limit pass it together.
func (w *worker) shed() {
	ids := slices.Sorted(maps.Keys(w.runs))
	kept := len(ids) / 2
	w.full = true
	w.out.Put(&wire.Frame{Kind: wire.Full, ID: uint64(kept)})
	for _, id := range ids[kept:] {
		w.runs[id].resume()
		w.fault(id, hostcall.WorkerLost, movedDetail)
	}
	w.flush()
	runtime.GC()
}
