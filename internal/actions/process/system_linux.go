package process

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// self is the running binary even after an upgrade has replaced its file.
const self = "/proc/self/exe"

func executable() (string, error) { return self, nil }

// start gives a program that has paths to hide the right to mount, in a user
// namespace, if the system grants one. Root has that right already, or cannot get it.
func start(hidden, program []string) (*exec.Cmd, error) {
	plain := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if len(hidden) == 0 {
		return startChild(exec.Command(program[0], program[1:]...), plain)
	}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		cmd, err := startChild(confiner(hidden, program), &syscall.SysProcAttr{
			Pdeathsig:   syscall.SIGKILL,
			Cloneflags:  unix.CLONE_NEWUSER,
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		})
		if err == nil {
			return cmd, nil
		}
	}
	return startChild(confiner(hidden, program), plain)
}

func confiner(hidden, program []string) *exec.Cmd {
	return &exec.Cmd{Path: self, Args: slices.Concat([]string{confinerName}, hidden, []string{separator}, program)}
}

// adoptOrphans makes the supervisor the parent of any descendant whose own parent exits.
func adoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, only the group is killed
}

// killOrphans kills this process's children, and so adopts theirs, until there are none.
func killOrphans() {
	for killed := true; killed; {
		killed = false
		for _, pid := range children() {
			if syscall.Kill(pid, syscall.SIGKILL) == nil {
				_, _ = syscall.Wait4(pid, nil, 0, nil) // if it is interrupted, the next round waits again
				killed = true
			}
		}
	}
}

func children() []int {
	if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); errors.Is(err, syscall.ECHILD) {
		return nil
	}
	var pids []int
	me := strconv.Itoa(os.Getpid())
	paths, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is valid
	for _, path := range paths {
		data, _ := os.ReadFile(path) // empty if the process has ended
		// After the name in brackets come the state and the parent.
		fields := strings.Fields(string(data[strings.LastIndexByte(string(data), ')')+1:]))
		if pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path))); err == nil && len(fields) > 1 && fields[1] == me {
			pids = append(pids, pid)
		}
	}
	return pids
}
