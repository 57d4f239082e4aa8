package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// wantAnswer counts the text of 11 replies of 400 bytes and 10 results of 200.
	wantAnswer = "done:6400"
	runTimeout = 3 * time.Minute
)

// system is the running processes of one runtime. The first to fail cancels ctx, and that ends the others.
type system struct {
	ctx          context.Context
	fail         context.CancelCauseFunc
	dir, wireURL string
	commands     []*exec.Cmd
	exited       sync.WaitGroup

	// agents are the programs that do runs. Each takes a line with an id, and later prints the id and the answer.
	agents  []io.Writer
	lastID  atomic.Int64
	answers sync.Map // from an id to its chan string
}

func newSystem(ctx context.Context, parent, wireURL string) (*system, error) {
	dir, err := os.MkdirTemp(parent, "data")
	if err != nil {
		return nil, err
	}
	s := &system{dir: dir, wireURL: wireURL}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	return s, nil
}

func (s *system) stop() {
	s.fail(nil)
	s.exited.Wait()
	_ = os.RemoveAll(s.dir) // its parent is removed at the end
}

func (s *system) command(env []string, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(s.ctx, program, args...)
	command.Dir, command.Env = s.dir, append(env, "WIRE_URL="+s.wireURL)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

func (s *system) start(command *exec.Cmd) {
	var log strings.Builder
	command.Stderr = &log
	if err := command.Start(); err != nil {
		s.fail(err)
		return
	}
	s.commands = append(s.commands, command)
	s.exited.Go(func() {
		_ = command.Wait() // any exit before the end is a failure
		s.fail(fmt.Errorf("%s ended with %s:\n%s", filepath.Base(command.Path), command.ProcessState, &log))
	})
}

func (s *system) startAgent(command *exec.Cmd) {
	in, _ := command.StdinPipe() // these fail only after Start, or with no file descriptors left, when Start does too
	out, _ := command.StdoutPipe()
	s.agents = append(s.agents, in)
	s.start(command)
	go func() {
		for lines := bufio.NewScanner(out); lines.Scan(); {
			id, answer, _ := strings.Cut(lines.Text(), " ")
			if waiting, ok := s.answers.LoadAndDelete(id); ok {
				waiting.(chan string) <- answer
			}
		}
	}()
}

// run does one run on the next agent, and checks its answer.
func (s *system) run() error {
	n := s.lastID.Add(1)
	id, answer := fmt.Sprint("run-", n), make(chan string, 1)
	s.answers.Store(id, answer)
	_, _ = fmt.Fprintln(s.agents[n%int64(len(s.agents))], id) // if the agent has ended, ctx says why
	select {
	case got := <-answer:
		if got != wantAnswer {
			s.fail(fmt.Errorf("%s answered %q, not %q", id, got, wantAnswer))
		}
	case <-time.After(runTimeout):
		s.fail(fmt.Errorf("%s had no answer after %s", id, runTimeout))
	case <-s.ctx.Done():
	}
	return context.Cause(s.ctx)
}

func (s *system) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.ctx.Done():
	}
}
