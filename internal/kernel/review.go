package kernel

import (
	"time"

	"github.com/skein/skein/events"
)

// A failure on a version that is on probation may be one of those that get it rolled back. So the
// supervisor hears of the failure first, and the thread ends only if no rollback follows.

// reviewTime is how long a thread waits for that rollback.
const reviewTime = 2 * time.Second

// holdForReview keeps a thread open after a failure that the supervisor counts.
func (k *Kernel) holdForReview(ended events.RunEnded) events.RunEnded {
	started := k.state.Run.Started
	if ended.Next == "" && ended.Verdict == events.VerdictSuspect && started.Version > 0 && started.Activation != 0 &&
		k.state.Forked == nil && k.world.OnProbation(started.Version) {
		ended.Next = events.CauseReview
	}
	return ended
}

// inReview reports whether the thread is waiting for the supervisor, on this node.
func (k *Kernel) inReview() bool {
	s := k.state
	return s.Due == events.CauseReview && k.awake && !k.draining && !s.Suspend && !s.Stop && !k.hasJob(parentJob)
}

func (k *Kernel) reviewEnds() time.Time { return k.state.Run.EndedAt.Add(reviewTime) }

// stepReview rescues the thread if its version has been rolled back, and ends it if the time for that has passed.
func (k *Kernel) stepReview() bool {
	switch {
	case k.rolledBack():
		k.startRun(events.CauseRescue)
		return true
	case !k.markRunning() || k.now.Before(k.reviewEnds()):
		k.Flush()
		return false
	}
	k.confirmFailure()
	k.publishResult()
	return true
}

// confirmFailure ends the thread as its held run ended.
func (k *Kernel) confirmFailure() {
	ended := k.state.Run.Ended
	k.emit(&events.StatusChanged{Status: ended.Status, Reason: ended.Reason, Detail: ended.Detail})
}
