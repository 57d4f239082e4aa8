package kernel_test

import (
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
)

// evaluationWorld keeps a thread on the code that is being evaluated, as an evaluation's actor does.
type evaluationWorld struct{ kernel.World }

func (evaluationWorld) OnProbation(int) bool { return false }
func (evaluationWorld) RolledBack(int) bool  { return false }

func (s *sim) inEvaluation(id string) bool {
	root, _, _ := strings.Cut(id, "-")
	return s.evaluated[root]
}

// simulate plays an evaluation's actor, which really runs only spawns and what the kernel calls a read.
// It reports whether it has dealt with the call.
func (a *actor) simulate(run kernel.RunAction) bool {
	if ruling := rulings[run.Call.Name]; run.Effect == host.EffectRead || run.Child != nil {
		if ruling.Ask || ruling.Effect != host.EffectRead {
			a.failf(a.id, "%s really ran in an evaluation", run.Call.Name)
		}
		return false
	}
	a.job(run.Job, func() { a.kernel.ActionDone(a.now, run.Job, kernel.ActionResult{Output: "OK", Simulated: true}) })
	return true
}

func (s *sim) checkEvaluation(id string) {
	log := s.log(id)
	switch marked := s.disk[id].thread.Evaluation != nil; {
	case marked != s.inEvaluation(id):
		s.failf(id, "the index is wrong about whether it is a run of an evaluation")
	case !marked:
	case count(log, func(*events.ApprovalRequested) bool { return true }) > 0:
		s.failf(id, "it asked for approval in an evaluation")
	case count(log, func(e *events.RunStarted) bool { return e.Cause == events.CauseRescue }) > 0:
		s.failf(id, "a rescue hid its fault from the evaluation")
	}
}
