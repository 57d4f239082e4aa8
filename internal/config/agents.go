package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/protocol"
)

// Settings resolves a goal against the agent that it names.
func (c Config) Settings(set *models.Set, goal protocol.Goal) (events.Settings, error) {
	name := cmp.Or(goal.Agent, protocol.DefaultAgent)
	agent, known := c.Agents[name]
	if !known {
		return events.Settings{}, protocol.ErrInvalid.Errorf("unknown agent %q; the known ones are %s",
			name, strings.Join(slices.Sorted(maps.Keys(c.Agents)), ", "))
	}
	return c.AgentSettings(set, name, agent, goal)
}

// AgentRights returns a function that looks up what an agent may do, and gives nil for an unknown one.
func (c Config) AgentRights() func(name string) *policy.Agent {
	rights := map[string]*policy.Agent{}
	for name, agent := range c.Agents {
		rights[name] = &policy.Agent{Actions: agent.Actions, Permissions: agent.Permissions, Workspace: agent.Workspace, CodeSteps: agent.hasCodeSteps()}
	}
	return func(name string) *policy.Agent { return rights[name] }
}

func (a Agent) hasCodeSteps() bool { return a.CodeSteps == nil || *a.CodeSteps }

// AgentSettings combines an agent and a goal into what a thread is created with.
func (c Config) AgentSettings(set *models.Set, name string, agent Agent, goal protocol.Goal) (events.Settings, error) {
	model, err := set.Info(agent.Model)
	if err != nil {
		return events.Settings{}, protocol.ErrInvalid.Errorf("%v", err)
	}
	budget := agent.Budget.Narrow(goal.Budget)
	if agent.Budget.Iterations == nil && budget.Iterations != nil {
		budget.Iterations = new(min(*budget.Iterations, protocol.DefaultIterations))
	}
	if budget.USD != nil {
		if err := set.CheckPrice(agent.Model); err != nil {
			return events.Settings{}, protocol.ErrInvalid.Errorf("%v", err)
		}
	}
	grant := events.Grant{Permissions: agent.Permissions}
	for _, allowed := range [][]string{agent.Actions, goal.Actions} {
		if allowed != nil {
			grant.Allow = append(grant.Allow, allowed)
		}
	}
	return events.Settings{
		Agent: name, Instructions: agent.Instructions, Model: agent.Model, ContextTokens: model.ContextTokens,
		OutputSchema: cmp.Or(string(goal.OutputSchema), agent.OutputSchema), Workspace: agent.Workspace, Budget: budget, Grant: grant,
		CodeSteps: agent.hasCodeSteps(), CheckpointBytes: c.CheckpointBytes,
	}, nil
}
