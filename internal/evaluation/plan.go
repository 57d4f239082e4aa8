package evaluation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/dialect"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/protocol"
)

const (
	// sampleThreads is how many of an agent's latest threads show what a new goal is likely to cost.
	sampleThreads = 100
	// An agent that has no thread yet is assumed to take so many tokens for a goal.
	assumedInputTokens, assumedOutputTokens = 4000, 400
)

// side is the baseline or the candidate.
type side struct {
	Setup
	code map[string]events.Code
}

// prepareSides builds both sides. The baseline stays the code that was in service at the first step.
func (c *comparison) prepareSides(ctx context.Context) (err error) {
	name := cmp.Or(c.request.Name, protocol.MainOrchestrator)
	if err := protocol.CheckOrchestrator(name); err != nil {
		return err
	}
	if c.Baseline == nil {
		if c.Baseline, err = c.activeCode(name); err != nil {
			return err
		}
	}
	c.baseline.Setup, c.scorers = c.InService()
	c.baseline.code = c.Baseline
	c.candidate = side{Setup: c.baseline.Setup, code: maps.Clone(c.Baseline)}
	if c.request.With != nil {
		if c.candidate.Setup, err = c.Candidate(ctx, *c.request.With); err != nil {
			return err
		}
	}
	configs := digest(c.baseline.Digest, c.candidate.Digest)
	if c.Digest = cmp.Or(c.Digest, configs); c.Digest != configs {
		return protocol.ErrConflict.Errorf("the configuration has changed during the evaluation; start it again")
	}
	if len(c.request.Files) > 0 {
		code := c.Baseline[name]
		code.Source, err = c.prepareSource(ctx, code.Source)
		c.candidate.code[name] = code
	}
	return err
}

// activeCode returns the active version of each orchestrator, or for the named one the version that was asked for.
func (c *comparison) activeCode(named string) (map[string]events.Code, error) {
	state, active := c.Versions.State(), map[string]events.Code{}
	for _, name := range append(state.Names(), named) {
		version := state.Lineage(name).Active.Version
		if asked := c.request.Baseline; asked != nil && name == named {
			if version = *asked; !state.Has(version) {
				return nil, protocol.ErrNotFound.Errorf("there is no version %d; `skein orchestrator list` shows those there are", version)
			}
		}
		code := events.Code{Version: version, Source: state.All[version].Source}
		if name != protocol.MainOrchestrator {
			code.Orchestrator = name
		}
		active[name] = code
	}
	return active, nil
}

// prepareSource checks and stores the candidate's files, and returns their hash. Notes alone get the baseline's Go source.
func (c *comparison) prepareSource(ctx context.Context, baseline string) (string, error) {
	blob, err := c.Versions.Source(ctx, baseline)
	if err != nil {
		return "", err
	}
	files, err := blob.Source()
	if err != nil {
		return "", err
	}
	before := files
	files = notes.Over(before, c.request.Files)
	source := events.SourceBlob(files)
	c.candidate.Changes = slices.Concat(c.candidate.Changes, notes.Changed(before, files))
	if c.request.With == nil && c.request.Cursor == "" { // another configuration may have other agents
		if c.candidate.Warnings, err = c.UnusedParts(cmp.Or(c.request.Name, protocol.MainOrchestrator), source); err != nil {
			return "", err
		}
	}
	if _, prepared := c.Versions.CachedSource(source.Hash); prepared {
		return source.Hash, nil
	}
	if err := dialect.Check(files); err != nil {
		return "", protocol.ErrInvalid.Errorf("%v", err)
	}
	return source.Hash, c.Versions.Prepare(ctx, source)
}

// planned is a case before it is read in full.
type planned struct {
	name, agent string
	// recorded is what its stored thread cost, or nil.
	recorded *protocol.Usage
	// expects says that an answer is expected of it.
	expects bool
}

// plan chooses the cases and their order, and estimates their cost.
func (c *comparison) plan(ctx context.Context) error {
	c.Report = protocol.Evaluation{Verdict: protocol.Unclear, Interval: interval{-1, 1}, Changes: c.candidate.Changes, Warnings: c.candidate.Warnings}
	cases, err := c.selectCases(ctx)
	if err != nil {
		return err
	}
	if len(cases) == 0 {
		return protocol.ErrNotFound.Errorf("no stored thread that has ended matches, so there is nothing to evaluate on; change the filters, or give a file of cases")
	}
	byAgent := map[string][]planned{}
	for _, p := range cases {
		c.Left, byAgent[p.agent] = append(c.Left, p.name), append(byAgent[p.agent], p)
	}
	reached := len(c.request.Files) == 0
	for _, agent := range slices.Sorted(maps.Keys(byAgent)) {
		if err := c.estimate(ctx, agent, byAgent[agent]); err != nil {
			return err
		}
		settings, _ := c.candidate.Settings(protocol.Goal{Agent: agent}) // estimate has checked them
		reached = reached || cmp.Or(settings.Orchestrator, protocol.MainOrchestrator) == cmp.Or(c.request.Name, protocol.MainOrchestrator)
	}
	if !slices.ContainsFunc(cases, func(p planned) bool { return p.expects || c.scorers.Has(p.agent) }) {
		c.warn("no case has a scorer or an expected last answer, so new answers will be shown but not scored")
	}
	if !reached {
		c.warn("no case's own agent runs on the orchestrator %s, which the candidate replaces; name another with --name", cmp.Or(c.request.Name, protocol.MainOrchestrator))
	}
	// An evaluation may stop early, so its first cases must be a fair sample. The order is the same each time.
	order := make(map[string]string, len(c.Left))
	for _, name := range c.Left {
		order[name] = digest(name)
	}
	slices.SortFunc(c.Left, func(a, b string) int { return strings.Compare(order[a], order[b]) })
	c.Left = slices.Compact(c.Left)

	id := digest(c.Digest, c.baseline.code, c.candidate.code, c.Left, c.request.Cases)[:12]
	if c.request.Fresh {
		id = protocol.NewID()
	}
	c.Report.ID, c.Report.Planned = cmp.Or(c.request.ID, id), len(c.Left)
	return nil
}

func (c *comparison) warn(format string, args ...any) {
	c.Report.Warnings = append(slices.Clip(c.Report.Warnings), fmt.Sprintf(format, args...))
}

func (c *comparison) selectCases(ctx context.Context) (cases []planned, err error) {
	for i, goal := range c.request.Cases {
		cases = append(cases, planned{name: strconv.Itoa(i + 1), agent: cmp.Or(goal.Agent, protocol.DefaultAgent), expects: goal.Expect != ""})
	}
	add := func(thread protocol.Thread) {
		cases = append(cases, planned{name: thread.ID, agent: thread.Agent, recorded: new(runUsage(thread)), expects: thread.Scored != nil && thread.Scored.Expect != ""})
	}
	for _, id := range c.request.Threads {
		reply, err := c.Engine.DoWithRetry(ctx, actors.Command{Op: actors.OpGet, Thread: id})
		if err != nil {
			return nil, err
		}
		if why := unfit(reply.Thread); why != "" {
			return nil, protocol.ErrConflict.Errorf("thread %s %s, so it cannot be a case; leave it out", id, why)
		}
		add(reply.Thread)
	}
	if len(cases) > 0 {
		return cases, nil
	}

	filter := c.request.Filter
	filter.Cursor = ""
	limit, removed := cmp.Or(filter.Limit, protocol.MaxCases), map[string]bool{}
	err = c.Store.Each(ctx, filter, func(thread protocol.Thread) bool {
		// A child is run as part of its parent's case, and a fork would count its original twice.
		if unfit(thread) != "" || thread.Parent != filter.Parent || thread.ForkOf != "" {
			return true
		}
		if _, known := removed[thread.Agent]; !known {
			removed[thread.Agent] = !c.baseline.HasAgent(thread.Agent)
		}
		if !removed[thread.Agent] {
			add(thread)
		}
		return len(cases) < limit
	})
	for _, agent := range slices.Sorted(maps.Keys(removed)) {
		if removed[agent] {
			c.warn("the threads of the agent %q are left out, since it no longer exists", agent)
		}
	}
	if filter.Limit == 0 && len(cases) == limit {
		c.warn("only the newest %d threads are used", limit)
	}
	return cases, err
}

// unfit says why a stored thread cannot be a case, or is "".
func unfit(thread protocol.Thread) string {
	switch {
	case !thread.Status.Final():
		return "has not ended"
	case thread.Reason == host.ReasonInvalidGoal:
		return "only records a goal that was refused"
	case thread.Agent == mission.Agent || thread.Evaluation != nil:
		return "belongs to a mission or an evaluation"
	}
	return ""
}
