package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/internal/text/plaintext"
	"github.com/skein/skein/protocol"
)

// Resolve fills in the defaults, makes paths absolute, reads each agent's
// instructions and checks every value. It leaves c as it is, and resolving the
// result changes nothing. It reads no secret, and a missing model is no error.
func (c Config) Resolve() (Config, error) {
	for _, step := range []func() error{
		c.resolveFolders, c.resolveNetwork, c.resolveData, c.resolveLimits,
		c.resolveModels, c.resolveAgents, c.resolveMCP, c.resolveSkills, c.checkActions, c.checkSchedules, c.resolveWebhooks, c.resolveImprove,
	} {
		if err := step(); err != nil {
			return Config{}, err
		}
	}
	return c, nil
}

func (c *Config) resolveFolders() (err error) {
	if c.Dir, err = absolutePath("", cmp.Or(c.Dir, ".")); err != nil {
		return invalid{err}
	}
	// Where threads move between nodes, no folder is known to be the same on all of them.
	if c.Workspace == "" && c.Cluster == nil && c.NATS == nil {
		c.Workspace = c.Dir
	}
	return c.locate("workspace", &c.Workspace, aFolder)
}

func (c *Config) resolveData() (err error) {
	if c.Data == "" {
		c.Data, err = c.defaultData()
	} else {
		c.Data, err = absolutePath("", c.Data)
	}
	if err != nil {
		return invalid{err}
	}
	return nil
}

func (c *Config) resolveLimits() error {
	if c.CheckpointBytes > protocol.MaxCheckpointBytes {
		return c.source.at("checkpoint_bytes", fmt.Errorf("%d is over the limit of %d", c.CheckpointBytes, protocol.MaxCheckpointBytes))
	}
	var idRetention protocol.Duration
	if c.Retention > 0 {
		idRetention = max(c.Retention, protocol.Duration(24*time.Hour))
	}
	return cmp.Or(
		resolveNumber(c, "retention", &c.Retention, 0),
		resolveNumber(c, "id_retention", &c.IDRetention, idRetention),
		resolveNumber(c, "shutdown_grace", &c.ShutdownGrace, protocol.Duration(time.Minute)),
		resolveNumber(c, "checkpoint_bytes", &c.CheckpointBytes, protocol.MaxCheckpointBytes),
		resolveNumber(c, "max_threads", &c.MaxThreads, 10_000),
		resolveNumber(c, "supervisor.failures", &c.Supervisor.Failures, 3),
		resolveNumber(c, "supervisor.probation", &c.Supervisor.Probation, 20),
		c.source.at("budget", c.Budget.Validate()),
		c.checkOwners(),
		c.resolveOtherSecrets(),
	)
}

func resolveNumber[T int | protocol.Duration](c *Config, key keyPath, number *T, byDefault T) error {
	if *number < 0 {
		return c.source.errorf(key, "%s may not be negative; leave it out for the default", key)
	}
	*number = cmp.Or(*number, byDefault)
	return nil
}

// resolveEach returns a copy of a table of tables, with each of them resolved.
func resolveEach[T any](c *Config, key keyPath, tables map[string]T, resolve func(keyPath, *T) error) (map[string]T, error) {
	tables = maps.Clone(tables)
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		if name == "" {
			return nil, c.source.errorf(key.child(name), "%s: a name may not be empty", key)
		}
		table := tables[name]
		if err := resolve(key.child(name), &table); err != nil {
			return nil, err
		}
		tables[name] = table
	}
	return tables, nil
}

func (c *Config) resolveModels() error {
	named, err := resolveEach(c, "models", c.Models, c.resolveModel)
	if err != nil {
		return err
	}
	c.Models = named
	return c.resolveModel("model", &c.Model)
}

func (c *Config) resolveModel(key keyPath, model *ModelConfig) (err error) {
	// Only the node needs the key, so the file need not exist where a command runs.
	model.APIKeyFile, err = absolutePath(c.Dir, model.APIKeyFile)
	return cmp.Or(
		c.source.at(key, model.Validate()),
		c.checkModelName(key.child("fallback"), model.Fallback),
		c.locate(key.child("script"), &model.Script, aFile),
		c.source.at(key.child("api_key_file"), err),
	)
}

func (c *Config) checkModelName(key keyPath, name string) error {
	if _, known := c.Models[name]; known || name == "" {
		return nil
	}
	advice := fmt.Sprintf("add [%s], or leave the key out", keyPath("models").child(name))
	if len(c.Models) > 0 {
		advice = "use one of: " + strings.Join(slices.Sorted(maps.Keys(c.Models)), ", ")
	}
	return c.source.errorf(key, "%s: unknown model %q; %s", key, name, advice)
}

func (c *Config) resolveAgents() (err error) {
	agents := map[string]Agent{protocol.DefaultAgent: {}}
	maps.Copy(agents, c.Agents)
	if _, taken := agents[mission.Agent]; taken {
		return c.source.at(keyPath("agents").child(mission.Agent), errors.New("this name is the self-improvement mission's; set its model and budget under [improve]"))
	}
	c.Agents, err = resolveEach(c, "agents", agents, c.resolveAgent)
	return err
}

func (c *Config) resolveAgent(key keyPath, agent *Agent) error {
	agent.Workspace = cmp.Or(agent.Workspace, c.Workspace)
	agent.CodeSteps = cmp.Or(agent.CodeSteps, new(true))
	if err := protocol.CheckOrchestrator(agent.Orchestrator); err != nil {
		return c.source.at(key.child("orchestrator"), err)
	}
	if agent.Orchestrator == protocol.MainOrchestrator {
		agent.Orchestrator = "" // as logs name it
	}
	for _, pattern := range agent.Actions {
		if err := protocol.CheckPattern(pattern); err != nil {
			return c.source.at(key.child("actions"), err)
		}
	}
	for _, pattern := range slices.Sorted(maps.Keys(agent.Permissions)) {
		err := cmp.Or(protocol.CheckPattern(pattern), ActionRule{Permission: agent.Permissions[pattern]}.Validate())
		if agent.Permissions[pattern] == "" {
			err = errors.New(`the permission is empty; use "allow", "ask" or "deny"`)
		}
		if err != nil {
			return c.source.at(key.child("permissions").child(pattern), err)
		}
	}
	return cmp.Or(
		c.resolveDelegates(key.child("delegates"), agent),
		c.resolveScorer(key.child("scorer"), agent),
		c.readInstructions(key.child("instructions_file"), agent),
		c.checkModelName(key.child("model"), agent.Model),
		c.locate(key.child("workspace"), &agent.Workspace, aFolder),
		c.resolveBudget(key, &agent.Budget),
		c.source.at(key, protocol.CheckOutputSchema(agent.OutputSchema)),
	)
}

func (c *Config) readInstructions(key keyPath, agent *Agent) error {
	if agent.InstructionsFile == "" {
		return nil
	}
	if agent.Instructions != "" {
		return c.source.errorf(key, "%s: instructions is set too; keep one of the two", key)
	}
	if err := c.locate(key, &agent.InstructionsFile, aFile); err != nil {
		return err
	}
	text, err := plaintext.ReadFile(agent.InstructionsFile, protocol.MaxGoalBytes)
	if err == nil && strings.TrimSpace(text) == "" {
		err = fmt.Errorf("%s is empty; write the agent's instructions in it, or leave the key out", agent.InstructionsFile)
	}
	agent.Instructions, agent.InstructionsFile = text, ""
	return c.source.at(key, err)
}

func (c *Config) resolveBudget(section keyPath, budget *protocol.Budget) error {
	*budget = protocol.Budget{
		Iterations: cmp.Or(budget.Iterations, c.Budget.Iterations),
		Tokens:     cmp.Or(budget.Tokens, c.Budget.Tokens),
		USD:        cmp.Or(budget.USD, c.Budget.USD),
		Time:       cmp.Or(budget.Time, c.Budget.Time),
	}
	return c.source.at(section.child("budget"), budget.Validate())
}

func (c *Config) checkActions() error {
	for _, pattern := range slices.Sorted(maps.Keys(c.Actions)) {
		if err := cmp.Or(protocol.CheckPattern(pattern), c.Actions[pattern].Validate()); err != nil {
			return c.source.at(keyPath("actions").child(pattern), err)
		}
	}
	return cmp.Or(
		checkList(c, "service", c.Services, func(s ServiceConfig) string { return s.Name }),
		checkList(c, "hook", c.Hooks, func(HookConfig) string { return "" }),
		c.source.at("fetch", c.Fetch.Validate()),
	)
}

// checkList checks each of a list of tables, and that no two have one name.
func checkList[T interface{ Validate() error }](c *Config, key keyPath, tables []T, nameOf func(T) string) error {
	seen := map[string]bool{}
	for i, table := range tables {
		name, err := nameOf(table), table.Validate()
		if err == nil && name != "" && seen[name] {
			err = fmt.Errorf("%s %q: that name is taken by an earlier [[%s]]; rename one", key, name, key)
		}
		if err != nil {
			return c.source.at(key.item(i), err)
		}
		seen[name] = true
	}
	return nil
}

func (c *Config) resolveImprove() error {
	c.Improve.Mode = cmp.Or(c.Improve.Mode, ImproveOff)
	if !slices.Contains([]ImproveMode{ImproveOff, ImprovePropose, ImproveAuto}, c.Improve.Mode) {
		return c.source.at("improve", fmt.Errorf(`mode %q is unknown; use "off", "propose" or "auto"`, c.Improve.Mode))
	}
	return cmp.Or(c.checkModelName("improve.model", c.Improve.Model), c.resolveBudget("improve", &c.Improve.Budget))
}
