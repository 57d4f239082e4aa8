package cli

import (
	"cmp"
	"context"
	"strconv"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/text/display"
)

type statsCmd struct {
	By string `default:"agent" predictor:"by" help:"Group by agent, version, hour, day or label:KEY."`
	FilterFlags
}

func (c *statsCmd) Run(ctx context.Context, a *app) error {
	if err := (client.StatsRequest{By: c.By}).Validate(); err != nil {
		return usageError{err}
	}
	s, filter, err := c.open(ctx, a, 0)
	if err != nil {
		return err
	}
	groups, err := s.Stats(ctx, client.StatsRequest{By: c.By, Filter: filter})
	if err != nil {
		return err
	}
	return listing[client.Group]{
		header: []string{"GROUP", "THREADS", "COMPLETED", "FAILED", "STOPPED", "OPEN", "TOKENS", "COST", "SCORE", "SCORED", "REASONS"},
		row: func(group client.Group) []span {
			completed, failed, stopped := group.Statuses[client.StatusCompleted], group.Statuses[client.StatusFailed], group.Statuses[client.StatusStopped]
			return cells(cmp.Or(group.Key, "(none)"), strconv.Itoa(group.Threads), strconv.Itoa(completed), strconv.Itoa(failed), strconv.Itoa(stopped),
				strconv.Itoa(group.Threads-completed-failed-stopped), tokens(group.Usage), cmp.Or(dollars(group.Usage), "-"),
				cmp.Or(display.Score(group.Score), "-"), strconv.Itoa(group.Scored), pairs(group.Reasons))
		},
		none: "No threads match.",
	}.print(a, all(groups))
}
