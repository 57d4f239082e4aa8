// Package walls has the operating system shut the calling process in. It is a
// second line: accepted source has no way to ask for what the walls refuse. It
// knows nothing of runs, and what it does cannot be undone.
package walls

import (
	"syscall"

	"github.com/skein/skein/internal/sandbox/wire"
)

// Raise raises each wall that this machine has, on all threads, and reports on
// all of them. The process can map no more than dataBytes afterwards.
func Raise(dataBytes uint64) []wire.Wall {
	return []wire.Wall{
		report("core dumps", "no transcript is written out in a crash", limit(syscall.RLIMIT_CORE, 0)),
		report("RLIMIT_DATA", "the kernel refuses memory far past the limit", limitData(dataBytes)),
		report("Landlock", "no files; no TCP from Linux 6.7", restrictAccess()),
		report("seccomp", "no system call that opens a file or a socket, or starts a process", filterCalls()),
	}
}

func report(name, effect string, err error) wire.Wall {
	if err != nil {
		return wire.Wall{Name: name, Detail: err.Error()}
	}
	return wire.Wall{Name: name, Stands: true, Detail: effect}
}

// limit lowers a resource limit to n, unless it is lower already.
func limit(resource int, n uint64) error {
	var now syscall.Rlimit
	if err := syscall.Getrlimit(resource, &now); err != nil {
		return err
	}
	n = min(n, now.Cur)
	return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: n, Max: n})
}
