package config

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/protocol"
)

// Settings resolves a goal against the agent that it names.
func (c Config) Settings(set *models.Set, goal protocol.Goal) (events.Settings, error) {
	name := cmp.Or(goal.Agent, protocol.DefaultAgent)
	agent, known := c.Agents[name]
	if !known {
		return events.Settings{}, policy.UnknownAgent{Name: name, Known: slices.Sorted(maps.Keys(c.Agents))}
	}
	return c.AgentSettings(set, name, agent, goal)
}

// Policies returns what the kernel needs to know of each agent, the mission included.
func (c Config) Policies(set *models.Set) map[string]*policy.Agent {
	// Without [model], the name "" stands for whichever key is in the environment. Only an agent that asks for it gets it.
	defined := map[string]bool{"": !reflect.ValueOf(c.Model).IsZero()}
	for name := range c.Models {
		defined[name] = true
	}
	policies := map[string]*policy.Agent{mission.Agent: {Model: c.Improve.Model, Models: defined}}
	for name, agent := range c.Agents {
		policies[name] = &policy.Agent{
			Actions: agent.Actions, Permissions: agent.Permissions, Workspace: agent.Workspace, CodeSteps: agent.hasCodeSteps(),
			Delegates: agent.Delegates, Model: agent.Model, Models: defined, Sample: agent.Scorer.Share(),
			Settings: func(goal protocol.Goal) events.Settings { return c.combine(set, name, agent, goal) },
		}
	}
	return policies
}

// resolveDelegates checks an agent's delegates, and gives it the action that reaches them.
func (c *Config) resolveDelegates(key keyPath, agent *Agent) error {
	for _, name := range agent.Delegates {
		if err := c.checkAgentName(key, name); err != nil {
			return err
		}
	}
	if len(agent.Delegates) > 0 && agent.Actions != nil && !protocol.Matches(kernel.SpawnAction, agent.Actions...) {
		agent.Actions = append(slices.Clip(agent.Actions), kernel.SpawnAction)
	}
	return nil
}

func (c *Config) checkAgentName(key keyPath, name string) error {
	if _, known := c.Agents[name]; known || name == protocol.DefaultAgent {
		return nil
	}
	return c.source.errorf(key, "%s: unknown agent %q; add [%s], or use one of: %s",
		key, name, keyPath("agents").child(name), strings.Join(slices.Sorted(maps.Keys(c.Agents)), ", "))
}

func (a Agent) hasCodeSteps() bool { return a.CodeSteps == nil || *a.CodeSteps }

// AgentSettings returns what a thread is created with, if its model can serve it.
func (c Config) AgentSettings(set *models.Set, name string, agent Agent, goal protocol.Goal) (events.Settings, error) {
	settings := c.combine(set, name, agent, goal)
	_, err := set.Info(agent.Model)
	if err == nil && settings.Budget.USD != nil {
		err = set.CheckPrice(agent.Model)
	}
	if err != nil {
		return events.Settings{}, protocol.ErrInvalid.Errorf("%v", err)
	}
	return settings, nil
}

// combine returns the settings of a run: the agent's, as the goal narrows them and adds to them.
func (c Config) combine(set *models.Set, name string, agent Agent, goal protocol.Goal) events.Settings {
	model, _ := set.Info(agent.Model) // if the model cannot be used, its first call says why
	budget := agent.Budget.Narrow(goal.Budget)
	if agent.Budget.Iterations == nil && budget.Iterations != nil {
		budget.Iterations = new(min(*budget.Iterations, protocol.DefaultIterations))
	}
	grant := events.Grant{Permissions: agent.Permissions}
	for _, allowed := range [][]string{agent.Actions, goal.Actions} {
		if allowed != nil {
			grant.Allow = append(grant.Allow, allowed)
		}
	}
	for _, delegate := range agent.Delegates {
		if grant.Delegates == nil {
			grant.Delegates = map[string]string{}
		}
		grant.Delegates[delegate] = c.Agents[delegate].Description
	}
	instructions := cmp.Or(agent.Instructions, goal.Instructions)
	if agent.Instructions != "" && goal.Instructions != "" {
		instructions += "\n\n" + goal.Instructions
	}
	return events.Settings{
		Agent: name, Orchestrator: agent.Orchestrator, Instructions: instructions, Model: agent.Model, ContextTokens: model.ContextTokens,
		OutputSchema: cmp.Or(string(goal.OutputSchema), agent.OutputSchema), Workspace: agent.Workspace, Budget: budget, Grant: grant,
		CodeSteps: agent.hasCodeSteps(), CheckpointBytes: c.CheckpointBytes,
	}
}
