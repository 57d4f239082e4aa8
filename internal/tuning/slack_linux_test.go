package tuning

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestEveryThreadGetsTheTimerSlack(t *testing.T) {
	const threads = 8
	var locked, checked sync.WaitGroup
	applied := make(chan struct{})
	locked.Add(threads)
	for range threads {
		checked.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0) // undoes an earlier test's Apply
			locked.Done()
			<-applied
			if slack, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); err != nil || time.Duration(slack) != timerSlack {
				t.Errorf("a thread's slack is %s (%v), want %s", time.Duration(slack), err, timerSlack)
			}
		})
	}
	locked.Wait()
	setTimerSlack()
	close(applied)
	checked.Wait()
}
