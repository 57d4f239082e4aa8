package worker

import (
	"errors"
	"io"
	"syscall"

	"github.com/skein/skein/internal/sandbox/wire"
)

// The socket blocks: the worker has nothing else to do meanwhile, and the poller would cost two more system calls.

func receive(p []byte) (int, error) {
	for {
		n, err := syscall.Read(wire.SocketFD, p)
		switch {
		case n > 0:
			return n, nil
		case !errors.Is(err, syscall.EINTR):
			return 0, io.EOF
		}
	}
}

// send ends the process if the node has gone.
func send(p []byte) {
	for len(p) > 0 {
		n, err := syscall.Write(wire.SocketFD, p)
		switch {
		case err == nil:
			p = p[n:]
		case !errors.Is(err, syscall.EINTR):
			syscall.Exit(0)
		}
	}
}
