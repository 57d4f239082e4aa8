package kernel_test

import (
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/projections"
)

// sentRescue names a failure that was the thread's last event when the supervisor asked for its rescue.
type sentRescue struct {
	thread string
	seq    int
}

func (s *sim) deploy() {
	s.keepConditions()
	s.version = s.IntN(len(loops))
	s.rolledBack = slices.DeleteFunc(slices.Clone(s.rolledBack), func(version int) bool { return version == s.version })
}

// rollBack plays a supervisor that asks for the rescue of every run of the version, some of them twice.
func (s *sim) rollBack() {
	version := s.version
	if version == 0 {
		return
	}
	s.keepConditions()
	s.version, s.rolledBack = 0, append(slices.Clip(s.rolledBack), version)
	for _, run := range s.records {
		if run.Version != version || run.Score != nil || s.inEvaluation(run.Thread) {
			continue
		}
		for range pick(s, 1, 2) {
			s.node.later(func() { s.rescue(run) })
		}
	}
}

func (s *sim) rescue(run events.RunRecord) {
	owed := false
	s.node.command(run.Thread, func(k *kernel.Kernel) error {
		owed = run.Verdict == events.VerdictSuspect && k.State().Seq == run.Seq && isSubmitted(run.Thread) && s.now.Sub(run.Time) < projections.RescueWindow
		return k.Rescue(s.now, run.Seq)
	}, func() {
		if owed {
			s.rescues = append(s.rescues, sentRescue{run.Thread, run.Seq})
		}
	})
}

// isSubmitted reports whether a thread is neither a child nor a fork.
func isSubmitted(id string) bool { return !strings.Contains(id, "-") && !isFork(id) }

func isFork(id string) bool { return id[0] == 'f' }

// checkLastWord leaves out forks and their children, which stay on the version that a person chose.
func (a *actor) checkLastWord(seq int, ended *events.RunEnded) {
	if ended.Status == host.StatusCompleted && !isFork(a.id) && !a.inEvaluation(a.id) && slices.Contains(a.conditionsSince(seq)[0].rolledBack, ended.Version) {
		a.failf(a.id, "version %d answered at event %d, after it was rolled back", ended.Version, seq)
	}
}

func (s *sim) checkAcknowledgedRescues() {
	for _, rescue := range s.rescues {
		if count(s.log(rescue.thread)[rescue.seq:], func(e *events.RunStarted) bool { return e.Cause == events.CauseRescue }) == 0 {
			s.failf(rescue.thread, "the rescue of the failure at event %d was acknowledged, and is lost", rescue.seq)
		}
	}
}

// checkRescued holds that a rescue takes over from a deployed version, once, and never undoes an answer or a person's stop.
func (s *sim) checkRescued(id string) {
	var last *events.RunEnded
	for _, e := range s.log(id) {
		switch body := e.Body.(type) {
		case *events.RunEnded:
			last = body
		case *events.RunStarted:
			needed := last != nil && last.Version > 0 && (last.Next == events.CauseRescue || last.Next == events.CauseReview || last.Verdict == events.VerdictSuspect && !strings.Contains(id, "-"))
			if body.Cause == events.CauseRescue && (!needed || body.Version != 0) {
				s.failf(id, "run %d is a rescue that nothing called for", e.Seq)
			}
			last = nil
		}
	}
}
