package cli

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

// clock knows what a thread is doing, and where its time has gone.
type clock struct {
	last, asked time.Time
	// doing is "model", "actions", "waiting", "suspended", "loop", or "" between runs.
	doing string
	spent map[string]time.Duration
	// started and running hold, by index, the batch's calls that have begun and those still in flight.
	started map[int]time.Time
	running map[int]string
}

func (c *clock) tick(event client.Event) {
	if c.spent == nil {
		c.spent, c.started, c.running = map[string]time.Duration{}, map[int]time.Time{}, map[int]string{}
	}
	if c.doing != "" {
		c.spent[c.doing] += event.Time.Sub(c.last)
	}
	c.last = event.Time
	switch body := event.Body.(type) {
	case *events.RunStarted, *events.ModelReplied:
		c.doing = "loop"
	case *events.RunEnded:
		c.doing = ""
	case *events.ModelRequested:
		c.doing, c.asked = "model", event.Time
	case *events.ActionsRequested:
		clear(c.started)
	case *events.ActionStarted:
		c.doing, c.started[body.Index], c.running[body.Index] = "actions", event.Time, body.Action
	case *events.ActionFinished:
		if delete(c.running, body.Index); len(c.running) == 0 {
			c.doing = "loop"
		}
	case *events.StatusChanged:
		switch c.doing = string(body.Status); {
		case body.Status == host.StatusRunning:
			c.doing = "loop"
		case body.Status.Final():
			c.doing = ""
		}
	}
}

// activity says what the thread is doing now.
func (c *clock) activity() string {
	switch {
	case len(c.running) > 0:
		return "running " + strings.Join(slices.Compact(slices.Sorted(maps.Values(c.running))), ", ")
	case c.doing == "model":
		return "asking the model"
	}
	return "working"
}

// breakdown is the thread's time, and its shares.
func (c *clock) breakdown() string {
	var total time.Duration
	var shares []string
	for _, doing := range []string{"model", "actions", "waiting", "suspended"} {
		if spent := c.spent[doing]; spent > 0 {
			total += spent
			shares = append(shares, doing+" "+elapsed(spent))
		}
	}
	return dotted(elapsed(total+c.spent["loop"]), strings.Join(shares, ", "))
}
