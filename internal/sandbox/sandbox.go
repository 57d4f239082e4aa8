// Package sandbox owns the worker processes in which orchestrators and code
// steps are interpreted: it starts them, places runs on them, carries calls and
// answers, and decides which run is to blame when one is lost. It does not look into
// calls, log anything of a thread or replay anything: that is for its caller.
//
// A worker is this same binary. Any binary that imports this package can act as one.
package sandbox

import (
	"errors"
	"os"

	"github.com/skein/skein/internal/sandbox/wire"
	"github.com/skein/skein/internal/sandbox/worker"
)

func init() {
	if len(os.Args) == 2 && os.Args[0] == wire.Argv0 {
		worker.Main(os.Args[1])
	}
}

// ErrUnavailable is in the chain of Warm's error if that is not the source's fault.
var ErrUnavailable = errors.New("no worker is available")

// Protection is one of the operating system's restrictions on a worker.
type Protection = wire.Protection

// Protections starts a worker and reports which protections it could apply. If none
// starts, there is one Protection, named "worker", that says why.
func Protections() []Protection {
	p, err := launch(findExecutable(), defaultLimits().shared)
	if err != nil {
		return []Protection{{Name: "worker", Detail: err.Error()}}
	}
	var hello wire.Frame
	err = p.read(&hello)
	if end := p.reap(); err != nil {
		return []Protection{{Name: "worker", Detail: "it ended at once: " + end.String()}}
	}
	return hello.Protections
}
