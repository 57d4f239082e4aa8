// Package isolation has the operating system restrict the calling process, for good.
// It is defence in depth: accepted source has no way to ask for what is refused
// here. The package knows nothing of runs.
package isolation

import (
	"syscall"

	"github.com/skein/skein/internal/sandbox/wire"
)

// Apply applies each protection that this machine has, on all threads, and reports on
// all of them. The process can map no more than dataBytes afterwards.
func Apply(dataBytes uint64) []wire.Protection {
	return []wire.Protection{
		report("core dumps", "no transcript is written out in a crash", limit(syscall.RLIMIT_CORE, 0)),
		report("RLIMIT_DATA", "the kernel refuses memory far past the limit", limitData(dataBytes)),
		report("Landlock", "no files; no TCP from Linux 6.7", restrictAccess()),
		report("seccomp", "no system call that opens a file or a socket, or starts a process", filterCalls()),
	}
}

func report(name, effect string, err error) wire.Protection {
	if err != nil {
		return wire.Protection{Name: name, Detail: err.Error()}
	}
	return wire.Protection{Name: name, Active: true, Detail: effect}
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
