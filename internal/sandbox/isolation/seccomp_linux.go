package isolation

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The filter is written out because no library serves. libseccomp needs cgo. elastic/go-seccomp-bpf (v1.6.0)
// reports success when the kernel cannot apply a filter to all threads, and after a failed condition it goes
// on to compare the call's argument, not its number, with the remaining rules.

// Where a filter finds a system call's number, architecture and the low half of its first argument.
const (
	atNumber   = 0
	atArch     = 4
	atArgument = 16
)

func load(at uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: at}
}

func returns(v uint32) unix.SockFilter { return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: v} }

// when skips that many instructions unless the loaded word passes a test against k.
func when(test uint16, k uint32, skip uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jf: skip}
}

// filter allows what the Go runtime, and the C library's threads in a binary
// with cgo, need to compute and to use files that are already open.
func filter(arch uint32) []unix.SockFilter {
	allow, refuse := returns(unix.SECCOMP_RET_ALLOW), returns(unix.SECCOMP_RET_ERRNO|uint32(unix.EPERM))
	program := []unix.SockFilter{
		load(atArch),
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: arch, Jt: 1},
		returns(unix.SECCOMP_RET_KILL_PROCESS),
		load(atNumber),
	}
	for _, number := range []uint32{
		unix.SYS_READ, unix.SYS_WRITE, unix.SYS_PPOLL, unix.SYS_CLOSE,
		unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_SCHED_YIELD, unix.SYS_SCHED_GETAFFINITY,
		unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT, unix.SYS_EVENTFD2,
		unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_BRK,
		unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK, unix.SYS_RESTART_SYSCALL,
		unix.SYS_GETPID, unix.SYS_GETPPID, unix.SYS_GETTID, unix.SYS_GETRUSAGE, unix.SYS_GETRANDOM, unix.SYS_CLOCK_GETTIME,
		unix.SYS_RSEQ, unix.SYS_SET_ROBUST_LIST, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
	} {
		program = append(program, when(unix.BPF_JEQ, number, 1), allow)
	}
	return append(program,
		// Threads, but no processes.
		when(unix.BPF_JEQ, unix.SYS_CLONE, 4), load(atArgument), when(unix.BPF_JSET, unix.CLONE_THREAD, 1), allow, refuse,
		// Signals, but only to itself.
		when(unix.BPF_JEQ, unix.SYS_TGKILL, 4), load(atArgument), when(unix.BPF_JEQ, uint32(os.Getpid()), 1), allow, refuse,
		// A filter cannot see clone3's flags. This error has the C library use clone.
		when(unix.BPF_JEQ, unix.SYS_CLONE3, 1), returns(unix.SECCOMP_RET_ERRNO|uint32(unix.ENOSYS)),
		refuse)
}

func filterCalls() error {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return fmt.Errorf("there is no filter for %s", runtime.GOARCH)
	}
	// Both calls must come from one thread. The second carries both to the others.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("giving up new privileges: %w", err)
	}
	program := filter(arch)
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	switch {
	case errno != 0:
		return fmt.Errorf("the kernel refuses the filter: %w", errno)
	case thread != 0:
		return fmt.Errorf("thread %d has a filter of its own", thread)
	}
	return nil
}
