package sandbox

import (
	"fmt"
	"os"
	"syscall"

	"github.com/skein/skein/internal/sandbox/wire"
)

// maxrssUnit is the unit of Rusage.Maxrss, in bytes.
const maxrssUnit = 1

// executable is the running binary. macOS can start it only by its name, so it is checked to be the same file.
type executable struct {
	name string
	info os.FileInfo
	err  error
}

func findExecutable() (e executable) {
	if e.name, e.err = os.Executable(); e.err == nil {
		e.info, e.err = os.Stat(e.name)
	}
	return e
}

func (e executable) path() (string, error) {
	if e.err != nil {
		return "", e.err
	}
	if now, err := os.Stat(e.name); err != nil || !os.SameFile(now, e.info) || !now.ModTime().Equal(e.info.ModTime()) {
		return "", fmt.Errorf("%s has been replaced or removed since the node started; restart the node", e.name)
	}
	return e.name, nil
}

func anonymousFile() (*os.File, error) {
	file, err := os.CreateTemp("", "skein-worker")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

func socketPair() ([2]int, error) {
	// No other child may be started before the ends are marked, or it would keep them open.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return ends, err
	}
	for _, fd := range ends {
		syscall.CloseOnExec(fd)
		// The default of 8 kB only makes it slower.
		_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_SNDBUF, 4*wire.BatchBytes)
		_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_RCVBUF, 4*wire.BatchBytes)
	}
	return ends, nil
}
