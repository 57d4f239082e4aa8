package cli

import (
	"cmp"
	"context"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/text/display"
)

type threadsCmd struct {
	FilterFlags
	Limit int  `default:"100" help:"List at most so many; 0 lists all."`
	IDs   bool `name:"ids" help:"Print only ids, as retry - and delete - read them."`
}

func (c *threadsCmd) Run(ctx context.Context, a *app) error {
	s, filter, err := c.open(ctx, a, c.Limit)
	if err != nil {
		return err
	}
	list := listing[client.Thread]{
		header: []string{"ID", "STATUS", "AGENT", "CREATED", "TOKENS", "SCORE", "GOAL"},
		row: func(thread client.Thread) []span {
			row := cells(thread.ID, "", thread.Agent, moment(thread.CreatedAt), tokens(thread.Usage), cmp.Or(display.Score(thread.Score), "-"), thread.Goal)
			row[1] = statusSpan(thread.Status)
			row[1].text += suffix(": ", string(thread.Reason)+string(thread.WaitingFor))
			return row
		},
		none: "No threads match.",
	}
	if c.IDs {
		a.JSON = false // SKEIN_JSON must not break a pipe into retry or delete
		list.item = func(thread client.Thread) { a.out.printf("%s", thread.ID) }
	}

	// One more than the limit shows whether the list is whole.
	if filter.Limit > 0 {
		filter.Limit = max(filter.Limit, filter.Limit+1)
	}
	listed, more := 0, false
	err = list.print(a, func(yield func(client.Thread, error) bool) {
		for thread, err := range s.Threads(ctx, filter) {
			if more = err == nil && c.Limit > 0 && listed == c.Limit; more || !yield(thread, err) {
				return
			}
			listed++
		}
	})
	if more {
		a.log.note("The list ends at %s, and more match; --limit 0 lists them all.", count(c.Limit, "thread"))
	}
	return err
}
