//go:build !linux

package process

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// Other systems have process groups, but nothing that hides a path or finds a process that has left its group.

// HasLandlock is false here.
func HasLandlock() bool { return false }

func executable() (string, error) { return os.Executable() }

func start(_, program []string) (*exec.Cmd, error) {
	return startChild(exec.Command(program[0], program[1:]...), &syscall.SysProcAttr{})
}

func execConfined(_, _ []string) error { return errors.ErrUnsupported }

func adoptOrphans() {}

func killOrphans() {}
