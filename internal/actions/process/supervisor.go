package process

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// supervise runs a program in a process group of its own, and returns its status as a shell would.
func supervise(hidden, program []string) (int, error) {
	syscall.CloseOnExec(lifelineFD)
	adoptOrphans()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)

	cmd, err := start(hidden, program)
	if err != nil {
		return 0, err
	}
	group := -cmd.Process.Pid
	// A signal fails only if the group is gone, which is the goal.
	go func() {
		for range signals {
			_ = syscall.Kill(group, syscall.SIGTERM)
		}
	}()
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		_ = syscall.Kill(group, syscall.SIGKILL)
		_ = cmd.Process.Kill() // it may have left its group
	}()
	err = cmd.Wait()
	_ = syscall.Kill(group, syscall.SIGKILL)
	killOrphans()
	if cmd.ProcessState == nil {
		return 0, err
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

func startChild(cmd *exec.Cmd, attributes *syscall.SysProcAttr) (*exec.Cmd, error) {
	attributes.Setpgid = true
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdin, os.Stdout, os.Stderr, attributes
	return cmd, cmd.Start()
}
