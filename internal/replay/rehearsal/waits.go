package rehearsal

import (
	"errors"
	"fmt"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/protocol"
)

// maxSkips ends the play of a loop that waits again and again for ever.
const maxSkips = 1000

// maySkip reports whether only the time can move the thread. A cue that is ready comes first.
func (r *Rehearsal) maySkip() bool {
	state := r.kernel.State()
	sleeping := state.Status == host.StatusRunning && state.Sleeping()
	if !sleeping && state.WakeAt().IsZero() {
		return false
	}
	return len(r.cues) == 0 || !r.due(r.cues[0]) && (sleeping || r.cues[0].After != "")
}

func (r *Rehearsal) skip() {
	if r.skips++; r.skips > maxSkips {
		r.Missed = append(r.Missed, fmt.Errorf("the thread was stopped, since it still waited after the time had been skipped %d times", maxSkips))
		_ = r.do(Cue{Do: Stop}) // a thread can always be stopped
		return
	}
	r.skipped += max(r.kernel.State().NextDeadline(time.Time{}).Sub(r.now()), 0)
	r.kernel.Tick(r.now())
}

// complete gives the first pending call its result.
func (r *Rehearsal) complete(output string) error {
	if state := r.kernel.State(); state.Running() && state.Run.Batch() != nil {
		for _, call := range state.Run.Batch().Calls {
			if call.Wait != nil && call.Wait.Result {
				return r.kernel.Complete(r.now(), protocol.Completion{Key: call.Started.Key, Output: output}, kernel.ActionResult{Output: output})
			}
		}
	}
	return errors.New("no call is pending")
}
