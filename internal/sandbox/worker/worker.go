// Package worker is the program of a worker process. It interprets runs or a
// code step, and reaches nothing but its socket to the node.
//
// Runs take turns: one goroutine reads a frame, lets that frame's run compute
// until it needs another answer, and goes on to the next. So nothing here needs
// a lock, the calls of many runs share a write, and whatever goes wrong, there
// is exactly one run that was computing.
package worker

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/dialect"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/sandbox/isolation"
	"github.com/skein/skein/internal/sandbox/wire"
	"github.com/skein/skein/internal/tuning"
	"github.com/skein/skein/protocol"
)

// gatherTime is how long calls wait for those of other runs. Any longer, and
// the node would sit idle while the worker computes.
const gatherTime = 250 * time.Microsecond

// Main runs the worker and exits. It is called during package initialization.
func Main(config string) {
	// The calling goroutine is tied to the main thread, so each switch to it would be a switch of threads.
	go func() {
		if err := serve(config); !errors.Is(err, io.EOF) {
			fmt.Fprintln(os.Stderr, "fatal error:", err)
			os.Exit(1)
		}
		syscall.Exit(0)
	}()
	select {}
}

type worker struct {
	config   wire.Config
	watchdog *watchdog

	out     wire.Writer
	written []byte
	// gathering is when the calls in out began to gather.
	gathering time.Time

	program *dialect.Program
	runs    map[uint64]*run
	full    bool
	// yield is how a run says that its turn is over.
	yield chan struct{}
	// idle are goroutines whose runs have ended. Their stacks have grown already.
	idle []chan *run
}

func serve(config string) error {
	w := &worker{runs: map[uint64]*run{}, yield: make(chan struct{})}
	if err := protocol.Unmarshal([]byte(config), &w.config); err != nil {
		return err
	}
	if w.config.Role > wire.Step {
		return fmt.Errorf("unknown role %d", w.config.Role)
	}
	// With one processor a switch between goroutines wakes no thread. The pool uses more cores by starting more workers.
	runtime.GOMAXPROCS(1)
	// A replay on a machine in another time zone must give the same result.
	time.Local = time.UTC
	// A service manager signals every process of a service. The node needs its workers until it has drained.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	var err error
	if w.watchdog, err = newWatchdog(w.config); err != nil {
		return err
	}
	w.out.Put(&wire.Frame{Kind: wire.Hello, Protections: isolation.Apply(w.watchdog.dataLimit())})
	if w.config.Role == wire.Step {
		w.flush()
		warmUpStep()
	}
	if w.config.Role == wire.Shared {
		go tuning.ReleaseWhenIdle()
	}

	in := wire.NewReader(w, math.MaxInt)
	for f := new(wire.Frame); ; {
		if err := in.Head(f); err != nil {
			return err
		}
		// A frame too large to hold counts against its run too.
		w.watchdog.begin(f.ID)
		if err := in.Body(f); err != nil {
			return err
		}
		w.handle(f)
		if time.Since(w.gathering) >= gatherTime || w.out.Len() >= wire.BatchBytes {
			w.deliver()
		}
		w.watchdog.end()
	}
}

// Read is called when no whole frame is left, which is when the gathered calls must go.
func (w *worker) Read(p []byte) (int, error) {
	w.flush()
	n, err := receive(p)
	w.gathering = time.Now()
	return n, err
}

// deliver checks memory and sends the buffered calls. It follows every slow turn, and a turn that allocates much is slow.
func (w *worker) deliver() {
	if live := w.watchdog.checkMemory(); live > w.watchdog.memory/2 && len(w.runs) > 1 {
		w.watchdog.end()
		w.shed()
	}
	w.flush()
	w.gathering = time.Now()
}

func (w *worker) flush() {
	if w.out.Len() > 0 {
		w.written = w.out.Take(w.written)
		send(w.written)
	}
}

func (w *worker) handle(f *wire.Frame) {
	switch f.Kind {
	case wire.Load:
		w.load(f.Source)
	case wire.StartRun:
		w.start(f.ID, f.Run.Answers, w.orchestrate(f.Run.Input, f.Run.Trace))
	case wire.StartCode:
		w.start(f.ID, f.Code.Answers, interpretStep(f.Code.Code, f.Code.Engine, f.Code.State))
	case wire.Answer:
		if r := w.runs[f.ID]; r != nil {
			r.answers = append(r.answers, f.Answer)
			r.resume()
		}
	case wire.Abort:
		if r := w.runs[f.ID]; r != nil {
			r.resume()
		}
	}
}

func (w *worker) load(source wire.Source) {
	w.flush()
	files, err := events.Blob{Hash: source.Hash, Data: []byte(source.Blob)}.Source()
	if err == nil {
		w.program, err = dialect.Compile(files, dialect.Options{Trace: source.Trace})
	}
	if err != nil {
		w.fault(wire.LoadID, hostcall.SourceFault, err.Error())
		w.flush()
		syscall.Exit(0)
	}
	w.out.Put(&wire.Frame{Kind: wire.Loaded})
	w.flush()
}

func (w *worker) fault(id uint64, blame hostcall.Blame, detail string) {
	w.out.Put(&wire.Frame{Kind: wire.Fault, ID: id, Fault: hostcall.Fault{Blame: blame, Detail: protocol.Cut(detail, maxDetailBytes)}})
}
