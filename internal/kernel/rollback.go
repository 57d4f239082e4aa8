package kernel

import (
	"fmt"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
)

// A version that is rolled back gives up its threads. A running thread moves when
// its loop next asks the model or returns, so that no call in flight is lost and no
// approval is voided. A thread that the version has failed is rescued.

// rolledBack reports whether the latest run's version has been rolled back. A fork stays on the version that a person chose.
func (k *Kernel) rolledBack() bool {
	s, version := k.state, k.state.Run.Started.Version
	return version > 0 && s.Forked == nil && s.Settings.Version == nil && !s.Stop && k.world.RolledBack(version)
}

// moved is the end of a run that gives its thread up.
func (k *Kernel) moved() events.RunEnded {
	ended := failure(host.ReasonOrchestratorError, events.VerdictNeutral, fmt.Sprintf("Orchestrator version %d has been rolled back.", k.state.Run.Started.Version))
	ended.Next = events.CauseRescue
	return ended
}

// afterRollback keeps a version that has been rolled back from having the last word on a thread.
func (k *Kernel) afterRollback(ended events.RunEnded) events.RunEnded {
	switch {
	case ended.Next != "" || !k.rolledBack():
	case ended.Verdict == events.VerdictAnswer:
		returned := ended.Returned
		ended = k.moved()
		ended.Returned = returned
	case ended.Verdict == events.VerdictSuspect || ended.Reason == host.ReasonIterationLimit:
		ended.Next = events.CauseRescue
	}
	return ended
}

// Rescue carries on a thread that failed at event seq, on a version that has since been rolled back. It does nothing
// if anything has happened to the thread since, or if it is a child whose parent has already had the failure.
func (k *Kernel) Rescue(now time.Time, seq int) error {
	if err := k.Exists(); err != nil {
		return err
	}
	s := k.state
	if s.Run == nil || s.Run.EndedSeq != seq || s.Forked != nil || s.Settings.Version != nil {
		return nil
	}
	if s.Due != events.CauseReview &&
		(s.Due != "" || s.Ended.Verdict != events.VerdictSuspect || s.Parent != "" || now.Sub(s.UpdatedAt) > projections.RescueWindow) {
		return nil
	}
	k.setTime(now)
	k.startRun(events.CauseRescue)
	k.Wake(now)
	return nil
}
