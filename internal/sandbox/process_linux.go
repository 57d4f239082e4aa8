package sandbox

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxrssUnit is the unit of Rusage.Maxrss, in bytes.
const maxrssUnit = 1024

// executable is the running binary, even after its file has been replaced or removed.
type executable struct{}

func findExecutable() executable { return executable{} }

func (executable) path() (string, error) { return "/proc/self/exe", nil }

func anonymousFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("skein-worker", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "current run"), nil
}

func socketPair() ([2]int, error) {
	return syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
}
