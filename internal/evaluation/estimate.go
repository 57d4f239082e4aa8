package evaluation

import (
	"context"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/protocol"
)

func runUsage(thread protocol.Thread) protocol.Usage {
	return thread.Usage.Sub(thread.ScorerUsage).Add(thread.ChildUsage)
}

// reusesStoredReplies reports whether a stored thread's replies may stand for the baseline's. They may not if it was
// chosen by how it went: it was then partly chosen for its luck, and any candidate would gain or lose by a second try.
func (c *comparison) reusesStoredReplies() bool {
	r := c.request
	return !r.Fresh && len(r.Cases) == 0 && (len(r.Threads) == 0 || r.Unbiased) && r.Filter.ScoreBelow == nil && r.Filter.Status == "" && r.Filter.Reason == "" &&
		r.Filter.Search == ""
}

// estimate adds what one agent's cases would cost if no reply of the baseline could be reused. It also
// checks that both sides can serve the agent, within the budget.
func (c *comparison) estimate(ctx context.Context, agent string, cases []planned) error {
	var tokens protocol.Usage
	for _, p := range cases {
		if p.recorded != nil {
			tokens = tokens.Add(*p.recorded)
		}
	}
	if cases[0].recorded == nil {
		typical, err := c.typicalUsage(ctx, agent)
		if err != nil {
			return err
		}
		tokens = protocol.Usage{InputTokens: typical.InputTokens * len(cases), OutputTokens: typical.OutputTokens * len(cases)}
	}
	for i, s := range []side{c.baseline, c.candidate} {
		if i == 1 && !s.HasAgent(agent) && c.request.With != nil {
			return protocol.ErrInvalid.Errorf("the candidate has no agent %q. Its file replaces all the agents in service, so start from a copy of the node's configuration", agent)
		}
		settings, err := s.Settings(protocol.Goal{Agent: agent})
		if err == nil {
			err = c.checkBounded(s.Models, settings.Model)
		}
		if err != nil && i == 1 {
			return protocol.ErrInvalid.Errorf("the candidate: %v", err)
		} else if err != nil {
			return protocol.ErrInvalid.Errorf("%v", err)
		}
		if i == 1 || !c.reusesStoredReplies() {
			tokens.USD, tokens.Estimated, tokens.Unpriced = s.Models.Cost(settings.Model, tokens), true, s.Models.CheckPrice(settings.Model) != nil
			c.Report.Estimate = c.Report.Estimate.Add(tokens)
		}
	}
	if judge := c.scorers.Configs[agent]; judge != nil && judge.Rubric != "" {
		if err := c.checkBounded(c.scorers.Models, judge.Model); err != nil {
			return protocol.ErrInvalid.Errorf("the scorer: %v", err)
		}
		// A judge reads each side's conversation once.
		read := protocol.Usage{InputTokens: 2 * min(tokens.InputTokens, assumedInputTokens*len(cases)), Estimated: true}
		read.USD, read.Unpriced = c.scorers.Models.Cost(judge.Model, read), c.scorers.Models.CheckPrice(judge.Model) != nil
		c.Report.Estimate = c.Report.Estimate.Add(read)
	}
	return nil
}

// checkBounded refuses a model whose price is not known if the budget has only dollars, since nothing would then bound it.
func (c *comparison) checkBounded(set *models.Set, model string) error {
	if budget := c.request.Budget; budget.USD == nil || budget.Tokens != nil {
		return nil
	}
	return set.CheckPrice(model)
}

// typicalUsage returns the mean tokens of an agent's latest threads.
func (c *comparison) typicalUsage(ctx context.Context, agent string) (protocol.Usage, error) {
	var sum protocol.Usage
	count := 0
	for _, evaluation := range []string{"", protocol.AnyEvaluation} {
		err := c.Store.Each(ctx, protocol.Filter{Agent: agent, Evaluation: evaluation, Status: host.StatusCompleted}, func(thread protocol.Thread) bool {
			sum, count = sum.Add(runUsage(thread)), count+1
			return count < sampleThreads
		})
		if err != nil || count > 0 {
			return protocol.Usage{InputTokens: sum.InputTokens / max(count, 1), OutputTokens: sum.OutputTokens / max(count, 1)}, err
		}
	}
	return protocol.Usage{InputTokens: assumedInputTokens, OutputTokens: assumedOutputTokens}, nil
}
