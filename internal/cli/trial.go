package cli

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/skein/skein/internal/cli/trial"
	"github.com/skein/skein/protocol"
)

// trial scores the mission's model on the planted bugs.
func (c *improveCmd) trial(ctx context.Context, a *app) error {
	config, err := a.config()
	if err != nil {
		return err
	}
	t, err := trial.New(config)
	if err != nil {
		return usageError{err}
	}
	bugs := trial.Bugs()
	most := grouped(len(bugs)**t.Budget.Tokens) + " tokens (the model's price is not known)"
	if t.Budget.USD != nil {
		most = fmt.Sprintf("%s tokens or %s, whichever comes first", grouped(len(bugs)**t.Budget.Tokens), dollars(protocol.Usage{USD: float64(len(bugs)) * *t.Budget.USD}))
	}
	a.log.printf("%s will run the mission on %s, in a scratch folder.", t.Model, count(len(bugs), "planted problem"))
	a.log.printf("It can spend %s,\nplus the one call by which each mission may pass its share.", most)
	if c.DryRun {
		return nil
	}
	logger := slog.New(slog.NewTextHandler(a.log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	fixed, spent := 0, protocol.Usage{}
	for i, bug := range bugs {
		a.log.live([]span{dim.of(fmt.Sprintf("Problem %d of %d: the mission is at work…", i+1, len(bugs)))})
		result, err := t.Try(ctx, bug, logger)
		if err != nil {
			return err
		}
		if spent = spent.Add(result.Usage); result.Fixed {
			fixed++
		}
		printTrial(a, result)
	}
	summary := a.out
	if a.JSON {
		summary = a.log
	}
	summary.line(bold.of(dotted(fmt.Sprintf("Fixed %d of %d", fixed, len(bugs)), spending(spent))))
	return nil
}

func printTrial(a *app, result trial.Result) {
	if a.JSON {
		printJSON(a.out, result)
		return
	}
	verdict := green.of("fixed      ")
	if !result.Fixed {
		verdict = red.of("not fixed  ")
	}
	a.out.line(verdict, plain.of(result.Symptom+suffix(", in ", result.File)), dim.of("  "+spending(result.Usage)))
	if result.Detail != "" {
		a.out.note("           %s", oneLine(result.Detail, 300))
	}
}
