package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/skein/skein/client"
	"github.com/skein/skein/protocol"
)

type evalCmd struct {
	Path     string `arg:"" optional:"" predictor:"file" help:"The candidate: a Go file, or a folder of source, notes or both."`
	With     string `placeholder:"TOML" predictor:"file" help:"The candidate's configuration. Its agents and models are tried."`
	Name     string `placeholder:"NAME" help:"The orchestrator that PATH replaces; main by default."`
	Baseline *int   `placeholder:"VERSION" help:"Compare with this version instead of the active one."`

	Cases  string   `placeholder:"FILE" predictor:"file" help:"A goal on each line, as JSON, with an optional expect; - reads stdin. By default the cases are stored threads."`
	Thread []string `placeholder:"ID" help:"Use this stored thread as a case; repeatable."`
	FilterFlags
	Limit int `placeholder:"N" help:"Use at most so many of the newest threads."`

	All          bool     `help:"Run every case, even once the verdict is settled."`
	Fresh        bool     `help:"Run both sides anew, reusing no earlier run."`
	ID           string   `placeholder:"ID" help:"The evaluation's id. With --fresh, the same id carries an evaluation on."`
	BudgetTokens *int     `placeholder:"N" help:"Limit the tokens that the whole evaluation pays for."`
	BudgetUSD    *float64 `name:"budget-usd" placeholder:"USD" help:"Limit the whole evaluation's cost."`
	Parallel     int      `placeholder:"N" help:"Run at most so many cases at once; 32 by default."`
	DryRun       bool     `help:"Count the cases and state the likely cost, but run nothing."`
}

func (c *evalCmd) Run(ctx context.Context, a *app) error {
	request, err := c.request(ctx, a)
	if err != nil {
		return err
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var plan *client.Evaluation
	progress := a.newTally("ran", 0)
	report, err := s.Evaluate(ctx, request, func(report client.Evaluation) {
		if plan != nil {
			progress.say(dotted(fmt.Sprintf("%s of %s", grouped(report.Cases), count(report.Planned, "case")), outcomes(report), spending(report.Usage)))
			return
		}
		plan = &report
		printPlan(a.log, report)
		if c.DryRun {
			cancel()
		}
	})
	if c.DryRun && plan != nil {
		report, err = *plan, nil
		report.Cursor = ""
	}
	if err != nil {
		return err
	}
	a.log.live(nil)
	if a.JSON {
		printJSON(a.out, report)
	} else if !c.DryRun {
		printEvaluation(a.out, report)
	}
	switch {
	case report.Verdict == protocol.Worse:
		return statusFailed
	case report.Stopped == protocol.StopErrors:
		last := report.Results[len(report.Results)-1]
		a.log.line(red.of("skein: "), plain.of("the evaluation could not finish; run it again to carry on. "+last.Baseline.Note+last.Candidate.Note))
		return statusPending
	}
	return nil
}

func (c *evalCmd) request(ctx context.Context, a *app) (request client.Evaluate, err error) {
	request = client.Evaluate{
		ID: c.ID, Name: c.Name, Baseline: c.Baseline, Threads: c.Thread, Filter: c.filter(c.Limit), All: c.All, Fresh: c.Fresh, Parallel: c.Parallel,
		Budget: client.Budget{Tokens: c.BudgetTokens, USD: c.BudgetUSD},
	}
	if c.Path == "" && c.With == "" {
		return request, usagef("there is no candidate to evaluate; give a PATH with source or notes, --with another configuration, or both")
	}
	if c.Path != "" {
		if request.Files, err = readSource(c.Path); err != nil {
			return request, err
		}
	}
	if c.With != "" {
		request.With = &client.ConfigFile{}
		if request.With.Text, err = readFile(c.With, protocol.MaxGoalBytes); err != nil {
			return request, err
		}
		if request.With.Path, err = filepath.Abs(c.With); err != nil {
			return request, err
		}
	}
	if c.Cases != "" || a.given("cases") {
		if request.Cases, err = c.readCases(ctx, a); err != nil {
			return request, err
		}
	}
	if err := request.Validate(); err != nil {
		return request, usageError{err}
	}
	return request, nil
}

func (c *evalCmd) readCases(ctx context.Context, a *app) (cases []client.Case, err error) {
	var text string
	name := c.Cases
	if name == "-" {
		name = "stdin"
		text, err = a.readStdin(ctx, protocol.MaxCaseBytes)
	} else {
		text, err = readFile(name, protocol.MaxCaseBytes)
	}
	if err != nil {
		return nil, err
	}
	const form = `write one object on each line, such as {"goal": "What is 2+2?", "expect": "4"}`
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		place := fmt.Sprintf("%s:%d", name, i+1)
		parsed, err := protocol.Parse[client.Case](place, []byte(line))
		if err != nil {
			return nil, usagef("%w; %s", err, form)
		}
		if err := parsed.Validate(); err != nil {
			return nil, usagef("%s: %w", place, err)
		}
		cases = append(cases, parsed)
	}
	if len(cases) == 0 {
		return nil, usagef("%s holds no case; %s", name, form)
	}
	return cases, nil
}
