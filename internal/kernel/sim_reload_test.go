package kernel_test

import (
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/protocol"
)

// conditions are what was in force while an actor decided on its events up to through.
type conditions struct {
	through    int
	agent      *policy.Agent
	rolledBack []int
}

// keepConditions comes before each change of them, since an event is checked some time after it was decided on.
func (s *sim) keepConditions() {
	for _, n := range append(s.fenced, s.node) {
		for _, a := range n.actors {
			a.earlier = append(a.earlier, a.conditions())
		}
	}
}

func (a *actor) conditions() conditions {
	return conditions{a.kernel.State().Seq, a.world.agent, a.rolledBack}
}

// conditionsSince returns the conditions under which an event was decided on, and all that followed them.
func (a *actor) conditionsSince(seq int) []conditions {
	return append(slices.DeleteFunc(slices.Clone(a.earlier), func(c conditions) bool { return c.through < seq }), a.conditions())
}

// editAgent most often leaves the agent as the threads were granted it.
func (s *sim) editAgent() { s.agent = pick(s, agents[0], pick(s, agents...), pick(s, agents...)) }

func (s *sim) reconfigure() {
	s.editAgent()
	s.crash()
}

// reload changes the agent under the threads that are running.
func (s *sim) reload() {
	s.keepConditions()
	s.editAgent()
	s.node.world.agent = s.agent
}

// checkRights allows a call that was already waiting for its barrier when the agent changed.
func (a *actor) checkRights(run kernel.RunAction) {
	name := run.Call.Name
	if !slices.ContainsFunc(a.conditionsSince(a.released+1), func(c conditions) bool {
		return c.agent != nil && c.agent.Permissions[name] != events.Deny && (c.agent.Actions == nil || protocol.Matches(name, c.agent.Actions...))
	}) {
		a.failf(a.id, "%s ran, though the agent may no longer use it", name)
	}
}

// checkDecided holds events that are about to be appended against the conditions in which they were decided on.
func (a *actor) checkDecided(decided []events.Event) {
	a.decided = append(a.decided, decided...)
	for _, e := range ownEvents(decided) {
		switch body := e.Body.(type) {
		case *events.RunStarted:
			a.checkNewSettings(e.Seq, body)
		case *events.RunEnded:
			a.checkLastWord(e.Seq, body)
		}
	}
}

// ownEvents leaves out what a fork copied.
func ownEvents(log []events.Event) []events.Event {
	for i, e := range slices.Backward(log) {
		if _, forked := e.Body.(*events.ThreadForked); forked {
			return log[i+1:]
		}
	}
	return log
}

// checkNewSettings holds that a follow-up or a retry takes its agent's settings, and that a rescue or an evaluation does not.
func (a *actor) checkNewSettings(seq int, started *events.RunStarted) {
	agent := a.conditionsSince(seq)[0].agent
	switch {
	case started.Cause == events.CauseRescue || agent == nil || agent.Settings == nil || a.inEvaluation(a.id):
		if started.Settings != nil {
			a.failf(a.id, "run %d should have kept the thread's settings", seq)
		}
	case started.Cause == events.CauseFollowUp || started.Cause == events.CauseRetry:
		if model := modelOf(a.decided[:seq]); model != agent.Model {
			a.failf(a.id, "run %d has the model %q, though its agent had been given %q", seq, model, agent.Model)
		}
	}
}

// modelOf returns the model in the last settings of a log.
func modelOf(log []events.Event) (model string) {
	for _, e := range log {
		switch body := e.Body.(type) {
		case *events.ThreadCreated:
			model = body.Settings.Model
		case *events.ThreadForked:
			model = body.Settings.Model
		case *events.RunStarted:
			if body.Settings != nil {
				model = body.Settings.Model
			}
		}
	}
	return model
}

func (s *sim) checkModel(id string, request kernel.CallModel) {
	if model := modelOf(s.log(id)[:request.Seq]); request.Model != model {
		s.failf(id, "request %d changed the model from %q to %q in the middle of a run", request.Seq, model, request.Model)
	}
}

// checkRevoked holds that a revocation outlasts every change of the settings.
func (s *sim) checkRevoked(id string) {
	var revoked []string
	for _, e := range s.log(id) {
		switch body := e.Body.(type) {
		case *events.SignalReceived:
			if body.Signal == protocol.SignalRevoke {
				revoked = append(revoked, body.Text)
			}
		case *events.ActionStarted:
			if slices.Contains(revoked, body.Action) {
				s.failf(id, "%s started at event %d, after it was revoked", body.Action, e.Seq)
			}
		}
	}
}
