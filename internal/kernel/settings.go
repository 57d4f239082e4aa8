package kernel

import (
	"bytes"
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/protocol"
)

// newSettings returns the settings that a new run takes from its agent, or nil if it keeps the thread's.
func (k *Kernel) newSettings() *events.Settings {
	s := k.state
	agent := k.world.Agent(s.Settings.Agent)
	if agent == nil || agent.Settings == nil || s.Settings.Evaluation != nil {
		return nil
	}
	goal, old := s.Created.Goal, s.Settings
	if s.Created.Parent != "" {
		goal.Budget = s.Created.Settings.Budget // its share
	}
	settings := settingsUnder(agent, goal, k.inherited(), old)
	settings.Grant.Private, settings.Version = old.Grant.Private, old.Version
	if s.Created.Parent != "" && old.OutputSchema == "" {
		settings.OutputSchema = "" // its parent expects prose
	}
	if old.ModelPinned && agent.Models[old.Model] {
		settings.Model, settings.ContextTokens, settings.ModelPinned = old.Model, old.ContextTokens, true
	}
	if sameSettings(settings, old) {
		return nil
	}
	return &settings
}

// settingsUnder returns an agent's settings for a goal, within the restrictions that were put on a thread. Those
// outlast a change of the agent, and bind an agent to which the thread delegates.
func settingsUnder(agent *policy.Agent, goal protocol.Goal, inherited [][]string, thread events.Settings) events.Settings {
	settings := agent.Settings(goal)
	settings.Grant.Allow = slices.Concat(settings.Grant.Allow, inherited)
	settings.Grant.Withhold, settings.ConfirmWrites = thread.Grant.Withhold, thread.ConfirmWrites
	settings.Evaluation = thread.Evaluation
	return settings
}

// inherited returns the lists of actions by which the goals of the thread's ancestors were narrowed.
func (k *Kernel) inherited() [][]string {
	created := k.state.Created
	if created.Parent != "" && created.Format < 2 {
		return created.Settings.Grant.Allow // format 1 does not say which of them was the agent's
	}
	return created.Inherited
}

// agentChanged reports whether a new run would differ from the open one in more than the
// size of the context window, which a server may correct at any time.
func (k *Kernel) agentChanged() bool {
	settings := k.newSettings()
	if settings == nil {
		return false
	}
	settings.ContextTokens = k.state.Settings.ContextTokens
	return !sameSettings(*settings, k.state.Settings)
}

// sameSettings compares settings as they are logged, apart from the order of the lists of allowed actions.
func sameSettings(a, b events.Settings) bool {
	logged := func(s events.Settings) []byte {
		s.Grant.Allow = slices.SortedFunc(slices.Values(s.Grant.Allow), slices.Compare)
		s.Grant.Allow = slices.CompactFunc(s.Grant.Allow, slices.Equal)
		return protocol.Marshal(s)
	}
	return bytes.Equal(logged(a), logged(b))
}

// model names the model to call: the run's own or, if that has been renamed or removed, its agent's.
func (k *Kernel) model() string {
	s := &k.state.Settings
	if agent := k.world.Agent(s.Agent); agent != nil && agent.Models != nil && !agent.Models[s.Model] {
		return agent.Model
	}
	return s.Model
}
