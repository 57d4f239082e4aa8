package cli

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

type eventsCmd struct {
	ThreadArg
	Type []string `placeholder:"TYPE" predictor:"type" help:"Only events of this type; repeatable."`
	From int      `default:"1" placeholder:"SEQ" help:"Start at this event."`
	To   *int     `placeholder:"SEQ" help:"End with this event."`
}

func (c *eventsCmd) Run(ctx context.Context, a *app) error {
	for _, name := range c.Type {
		if !slices.Contains(events.Types(), name) {
			return usagef("unknown event type %.40q; use one of %s", name, strings.Join(events.Types(), ", "))
		}
	}
	if c.From < 1 || c.To != nil && *c.To < c.From {
		return usagef("--from must be at least 1, and --to no less than --from")
	}
	s, err := c.open(ctx, a)
	if err != nil {
		return err
	}
	list := listing[client.Event]{
		item: func(event client.Event) { printEvent(a.out, event.AppendJSON(nil)) },
		none: "No events match.",
	}
	return list.print(a, func(yield func(client.Event, error) bool) {
		for event, err := range s.Events(ctx, c.ID, c.From-1) {
			if err == nil && c.To != nil && event.Seq > *c.To {
				return
			}
			wanted := err != nil || len(c.Type) == 0 || slices.Contains(c.Type, event.Body.Type())
			if wanted && !yield(event, err) {
				return
			}
		}
	})
}

// printEvent prints an event of any log on one line, which only a terminal cuts.
func printEvent(s *screen, event jsontext.Value) {
	var head struct {
		Seq  int       `json:"seq"`
		Type string    `json:"type"`
		Time time.Time `json:"time"`
	}
	_ = protocol.Unmarshal(event, &head) // the client has read it as JSON already

	var fields []string
	decoder := jsontext.NewDecoder(bytes.NewBuffer(event))
	for _, err := decoder.ReadToken(); err == nil && decoder.PeekKind() == '"'; {
		token, _ := decoder.ReadToken() // as above
		name := token.String()
		var value jsontext.Value
		if value, err = decoder.ReadValue(); !slices.Contains([]string{"thread", "seq", "type", "time"}, name) {
			fields = append(fields, name+"="+string(value))
		}
	}
	prefix := fmt.Sprintf("%5d  %s  ", head.Seq, head.Time.Local().Format("2006-01-02 15:04:05.000"))
	columns, _ := s.size()
	rest := clip(printable(strings.Join(fields, " ")), max(columns-len(prefix)-len(head.Type)-2, 12))
	s.line(dim.of(prefix), bold.of(head.Type), plain.of(suffix("  ", rest)))
}
