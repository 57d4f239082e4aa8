// Package evaluation compares a candidate with what is in service, by running both on the same cases.
//
// It stores only Reports, for people. Each run is an ordinary thread with a mark (events.Evaluation), whose id is a hash
// of all that the run depends on. So a run that has been paid for is found again, whether by a later evaluation or
// after a crash. An evaluation advances in steps, and the cursor between them lets any node take the next one.
package evaluation

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/scoring"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/protocol"
)

const (
	defaultParallel = 32
	// firstStepCases is the fewest cases that can settle a verdict early.
	firstStepCases = 10
	// allowanceMargin is how many times the dearest case so far each case of a step may spend.
	allowanceMargin = 3
)

// Setup is a configuration, as an evaluation uses it.
type Setup struct {
	// Digest changes with whatever may change a run.
	Digest string
	// Blob is the hash that a candidate is stored under. It is empty for the configuration in service.
	Blob     string
	Settings func(protocol.Goal) (events.Settings, error)
	HasAgent func(name string) bool
	Models   *models.Set
	// Changes are the keys in which a candidate differs from what is in service. Warnings name those that an evaluation does not use.
	Changes, Warnings []string
}

// Evaluator runs evaluations on one node.
type Evaluator struct {
	Engine   *actors.Engine
	Store    *store.Store
	Versions *orchestrator.Versions
	// InService returns the present configuration and its scorers, which score both sides.
	InService func() (Setup, scoring.Scorers)
	// Candidate checks and stores a candidate's configuration.
	Candidate func(context.Context, protocol.ConfigFile) (Setup, error)
	// UnusedParts warns of notes that no agent or action in service would get.
	UnusedParts func(orchestrator string, source events.Blob) ([]string, error)
	// Lifetime ends when the node stops.
	Lifetime context.Context

	steps singleflight.Group
}

// progress is all that an evaluation under way consists of. Its JSON is the cursor.
type progress struct {
	Report protocol.Evaluation `json:"report"`
	// Left names the cases that have yet to run, in order.
	Left []string `json:"left"`
	// Baseline is the code, and Digest the configuration, that were in service at the start.
	Baseline map[string]events.Code `json:"baseline"`
	Digest   string                 `json:"digest"`
	// Differences holds the candidate's score less the baseline's, for each case that has both.
	Differences []float64 `json:"differences"`
	// Dearest holds the most tokens, and the most dollars, that one case has cost.
	Dearest protocol.Usage `json:"dearest"`
}

// Step takes an evaluation's next step. The first only plans it and estimates its cost; each later one runs some cases.
// A step goes on if ctx ends, and a repeat of the request joins it.
func (e *Evaluator) Step(ctx context.Context, request protocol.Evaluate) (protocol.Evaluation, error) {
	if err := request.Validate(); err != nil {
		return protocol.Evaluation{}, err
	}
	select {
	case done := <-e.steps.DoChan(digest(request), func() (any, error) { return e.step(e.Lifetime, request) }):
		if done.Err != nil && e.Lifetime.Err() != nil {
			return protocol.Evaluation{}, store.ErrClosed
		}
		report, _ := done.Val.(protocol.Evaluation)
		return report, done.Err
	case <-ctx.Done():
		return protocol.Evaluation{}, context.Cause(ctx)
	}
}

func (e *Evaluator) step(ctx context.Context, request protocol.Evaluate) (protocol.Evaluation, error) {
	c := &comparison{Evaluator: e, request: request}
	if request.Cursor != "" {
		text, err := base64.RawURLEncoding.DecodeString(request.Cursor)
		if err != nil || protocol.Unmarshal(text, &c.progress) != nil || len(c.Left) == 0 || c.Baseline == nil {
			return protocol.Evaluation{}, protocol.ErrInvalid.Errorf("the cursor is not valid; pass that of the step before, unchanged")
		}
	}
	if err := c.prepareSides(ctx); err != nil {
		return protocol.Evaluation{}, err
	}
	advance := c.runCases
	if request.Cursor == "" {
		advance = c.plan
	}
	if err := advance(ctx); err != nil {
		return protocol.Evaluation{}, err
	}
	report := c.Report
	if len(c.Left) > 0 && report.Stopped == "" {
		c.Report.Results = nil
		report.Cursor = base64.RawURLEncoding.EncodeToString(protocol.Marshal(c.progress))
	}
	return report, nil
}

// comparison is one step of an evaluation.
type comparison struct {
	*Evaluator
	progress
	request             protocol.Evaluate
	baseline, candidate side
	scorers             scoring.Scorers
}

// runCases runs the next cases at once, each on an equal share of what is left of the budget.
func (c *comparison) runCases(ctx context.Context) error {
	left := c.request.Budget.Less(c.Report.Usage)
	names := c.Left[:c.stepSize(left)]
	pairs := make([]pair, len(names))
	group, groupCtx := errgroup.WithContext(ctx)
	for i, name := range names {
		group.Go(func() (err error) {
			pairs[i], err = c.runPair(groupCtx, name, left.Share(len(names)))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, p := range pairs {
		c.Report.Usage = c.Report.Usage.Add(p.paid)
	}
	for i, p := range pairs {
		// A case that outgrew its share carries on with all that is left. It reuses what it has paid for.
		if p.overBudget && len(pairs) > 1 && c.Report.Stopped == "" {
			again, err := c.runPair(ctx, names[i], c.request.Budget.Less(c.Report.Usage.Sub(p.paid)))
			if err != nil {
				return err
			}
			c.Report.Usage, p = c.Report.Usage.Sub(p.paid).Add(again.paid), again
		}
		if p.overBudget {
			c.Report.Stopped = protocol.StopBudget
			continue
		}
		c.count(p)
	}
	c.Left = c.Left[len(names):]
	c.conclude(!slices.ContainsFunc(pairs, func(p pair) bool { return !p.outage }))
	return nil
}

// stepSize grows with the cases that have run, so that an early verdict wastes at most a fifth of them.
func (c *comparison) stepSize(left protocol.Budget) int {
	size := min(len(c.Left), cmp.Or(c.request.Parallel, defaultParallel))
	if !c.request.All {
		size = min(size, max(firstStepCases, c.Report.Cases/4))
	}
	switch {
	case left.Tokens == nil && left.USD == nil:
	case c.Report.Cases == 0:
		return 1 // it shows what a case costs
	default:
		for size > 1 && left.Share(size*allowanceMargin).Less(c.Dearest).UsedUp() {
			size--
		}
	}
	return size
}

func (c *comparison) count(p pair) {
	r := &c.Report
	r.Results, r.Cases = append(r.Results, p.CaseResult), r.Cases+1
	c.Dearest = protocol.Usage{InputTokens: max(c.Dearest.Tokens(), p.paid.Tokens()), USD: max(c.Dearest.USD, p.paid.USD)}
	switch p.Outcome {
	case protocol.Better:
		r.Better++
	case protocol.Worse:
		r.Worse++
	case protocol.Same:
		r.Same++
	default:
		r.Unscored++
	}
	if p.Simulated {
		r.Simulated++
	}
	if p.Outcome != protocol.Unscored {
		c.Differences = append(c.Differences, *p.Candidate.Score-*p.Baseline.Score)
	}
	add := func(totals *protocol.RunTotals, run protocol.CaseRun) {
		totals.RunCost = totals.Add(run.RunCost)
		if run.Reason != "" {
			totals.Failed++
		}
		if p.Outcome != protocol.Unscored {
			totals.Score += (*run.Score - totals.Score) / float64(len(c.Differences))
		}
	}
	add(&r.Baseline, p.Baseline)
	add(&r.Candidate, p.Candidate)
}

// conclude gives the verdict so far, and decides whether to go on.
func (c *comparison) conclude(allFailed bool) {
	r := &c.Report
	// When a budget ends an evaluation depends on how its cases went, so only the sequential interval holds then.
	within, settled := judge(c.Differences, len(c.Left) == 0 && r.Stopped == "")
	r.Difference, r.Interval, r.Verdict = mean(c.Differences), within, within.verdict()
	switch {
	case r.Stopped != "":
	case allFailed && (len(c.Left) > 0 || len(c.Differences) == 0):
		r.Stopped = protocol.StopErrors
	case settled && !c.request.All:
		r.Stopped = protocol.StopSettled
	}
}

// digest hashes some values by their JSON.
func digest(values ...any) string { return events.Hash(protocol.Marshal(values))[:20] }
