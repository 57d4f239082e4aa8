package sandbox

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/skein/skein/internal/sandbox/wire"
	"github.com/skein/skein/protocol"
)

// A process is a started worker, and the node's ends of what it inherited.
type process struct {
	cmd        *exec.Cmd
	socket     *os.File
	raw        syscall.RawConn
	in         *wire.Reader
	currentRun *os.File
	stderr     head
}

func launch(program executable, config wire.Config) (_ *process, err error) {
	path, err := program.path()
	if err != nil {
		return nil, err
	}
	p := &process{}
	defer func() {
		if err != nil {
			p.socket.Close()
			p.currentRun.Close()
		}
	}()
	if p.currentRun, err = anonymousFile(); err != nil {
		return nil, err
	}
	if err := p.currentRun.Truncate(wire.CurrentRunBytes); err != nil {
		return nil, err
	}
	ends, err := socketPair()
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	err = syscall.SetNonblock(ends[0], true)
	p.socket = os.NewFile(uintptr(ends[0]), "worker")
	theirs := os.NewFile(uintptr(ends[1]), "node")
	defer theirs.Close()
	if err != nil {
		return nil, err
	}
	if p.raw, err = p.socket.SyscallConn(); err != nil {
		return nil, err
	}
	p.in = wire.NewReader(p.socket, wire.MaxWorkerFrame)
	p.cmd = &exec.Cmd{
		Path:       path,
		Args:       []string{wire.Argv0, string(protocol.Marshal(config))},
		Env:        []string{},
		Stderr:     &p.stderr,
		ExtraFiles: []*os.File{wire.SocketFD - 3: theirs, wire.CurrentRunFD - 3: p.currentRun},
		// In a session of its own it has no terminal, and gets no signal meant for the node's group.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting a worker: %w", err)
	}
	return p, nil
}

func (p *process) read(f *wire.Frame) error {
	if err := p.in.Head(f); err != nil {
		return err
	}
	return p.in.Body(f)
}

// tryWrite writes as much of data as the socket takes at once, and returns the rest.
func (p *process) tryWrite(data []byte) []byte {
	// An error will recur, and be handled, when the rest is written.
	_ = p.raw.Write(func(fd uintptr) bool {
		n, _ := syscall.Write(int(fd), data)
		data = data[max(n, 0):]
		return true
	})
	return data
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may be dead already
}

// reap kills the process if need be, and returns how it ended.
func (p *process) reap() exitInfo {
	p.kill()
	_ = p.cmd.Wait() // the exit status is read below
	end := exitInfo{state: p.cmd.ProcessState, stderr: string(p.stderr)}
	var currentRun [wire.CurrentRunBytes]byte
	if _, err := p.currentRun.ReadAt(currentRun[:], 0); err == nil {
		end.computing = binary.NativeEndian.Uint64(currentRun[:])
	}
	p.socket.Close()
	p.currentRun.Close()
	return end
}

// head keeps the start of what is written to it, which is where the Go runtime says why it gave up.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), 4096-len(*h))]...)
	return len(p), nil
}
