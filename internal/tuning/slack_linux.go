package tuning

import (
	"time"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"
)

// timerSlack is how late the kernel may wake a sleeping thread. While a process makes system calls, the runtime's monitor
// thread sleeps for only 20 µs at a time. With the default slack of 50 µs, waking it takes a seventh of a busy node's CPU time.
const timerSlack = 500 * time.Microsecond

// setTimerSlack sets it on every thread, which is the only way to reach the monitor. Child processes inherit it.
func setTimerSlack() {
	_, _, _ = psx.Syscall3(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(timerSlack.Nanoseconds()), 0) // if it is refused, the node is only slower
}
