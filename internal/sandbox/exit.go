package sandbox

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/skein/skein/internal/sandbox/wire"
)

// An exitInfo is what is known of a worker that has died.
type exitInfo struct {
	state  *os.ProcessState
	stderr string
	// computing is the ID of the run whose turn it was, wire.LoadID, or 0.
	computing uint64
	// broken says that the node killed it for what it sent.
	broken error
}

func (e exitInfo) String() string {
	if e.broken != nil {
		return e.broken.Error()
	}
	for line := range strings.Lines(e.stderr) {
		if strings.HasPrefix(line, "fatal error: ") || strings.HasPrefix(line, "panic: ") {
			return strings.TrimSpace(line)
		}
	}
	return strings.TrimSpace(e.state.String() + " " + e.stderr)
}

// cause returns the limit or the crash that ended the worker, or "" if it was killed from outside.
func (e exitInfo) cause(config wire.Config) string {
	if e.state == nil {
		return ""
	}
	status, _ := e.state.Sys().(syscall.WaitStatus)
	usage, _ := e.state.SysUsage().(*syscall.Rusage)
	says := func(text string) bool { return strings.Contains(e.stderr, text) }
	switch code := e.state.ExitCode(); {
	case code == wire.ExitCPU && e.computing == wire.LoadID:
		return "took too long to compile"
	case code == wire.ExitCPU && config.Role == wire.Step:
		return fmt.Sprintf("passed the limit of %v of computing; look for an endless loop, or do less in one step", config.CPU())
	case code == wire.ExitCPU:
		return fmt.Sprintf("computed for more than %v of CPU between two host calls; look for an endless loop", config.CPU())
	case says("stack overflow"):
		return "overflowed its stack; look for unbounded recursion, or a value that contains itself"
	case code == wire.ExitMemory, says("out of memory"), says("cannot allocate memory"),
		// A machine or container with little memory kills a runaway allocation before the limit is reached.
		status.Signal() == syscall.SIGKILL && e.broken == nil && e.peakMemory(usage) > int64(config.MemoryMiB)<<20/4:
		return fmt.Sprintf("ran out of memory (the limit is %d MiB); keep less at once", config.MemoryMiB)
	case status.Signaled() && e.broken == nil, says("SIGQUIT: "):
		return ""
	}
	return "crashed its worker: " + e.String()
}

// peakMemory returns the most memory that the worker held, or 0 if that is
// not known: Linux reports the node's own peak if that was higher.
func (exitInfo) peakMemory(usage *syscall.Rusage) int64 {
	var node syscall.Rusage
	if usage == nil || syscall.Getrusage(syscall.RUSAGE_SELF, &node) != nil || usage.Maxrss <= node.Maxrss {
		return 0
	}
	return usage.Maxrss * maxrssUnit
}
