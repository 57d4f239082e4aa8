package projections

import (
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

// Activity is what a thread spends time on.
type Activity int

// The activities. Idle is the time between runs, which is charged to nothing.
const (
	Idle Activity = iota
	InModel
	InActions
	Waiting
	Suspended
	InLoop
)

func (a Activity) String() string {
	return [...]string{"idle", "model", "actions", "waiting", "suspended", "loop"}[a]
}

// Clock knows what a thread is doing, and where its time has gone. Unlike a
// State it may begin at any event, and then knows nothing of the time before.
type Clock struct {
	// Last is the time of the latest event, and Asked that of the latest model_requested.
	Last, Asked time.Time
	Doing       Activity
	// Spent is indexed by Activity.
	Spent [InLoop + 1]time.Duration
	// calls is indexed as the latest batch is.
	calls   []timedCall
	running int
}

type timedCall struct {
	action  string
	started time.Time
	running bool
}

// Tick folds in the next event.
func (c *Clock) Tick(e events.Event) {
	if c.Doing != Idle {
		c.Spent[c.Doing] += e.Time.Sub(c.Last)
	}
	c.Last = e.Time
	switch body := e.Body.(type) {
	case *events.ThreadForked:
		// As with cost, the time of the copied events is the original's.
		*c = Clock{Last: e.Time, Asked: e.Time, Doing: c.Doing}
	case *events.RunStarted, *events.ModelReplied:
		c.Doing = InLoop
	case *events.RunEnded:
		c.Doing = Idle
	case *events.ModelRequested:
		c.Doing, c.Asked = InModel, e.Time
	case *events.ActionsRequested:
		c.calls, c.running = c.calls[:0], 0
	case *events.ActionStarted:
		for len(c.calls) <= body.Index {
			c.calls = append(c.calls, timedCall{})
		}
		c.Doing, c.calls[body.Index] = InActions, timedCall{body.Action, e.Time, true}
		c.running++
	case *events.ActionFinished:
		if body.Index < len(c.calls) && c.calls[body.Index].running {
			c.calls[body.Index].running = false
			c.running--
		}
		if c.running == 0 {
			c.Doing = InLoop
		}
	case *events.WaitRequested:
		if body.Wait != (events.Wait{}) {
			c.Doing = Waiting
		}
	case *events.WaitEnded:
		c.statusChanged(host.StatusRunning)
	case *events.StatusChanged:
		c.statusChanged(body.Status)
	}
}

func (c *Clock) statusChanged(status host.Status) {
	switch {
	case status == host.StatusWaiting:
		c.Doing = Waiting
	case status == host.StatusSuspended:
		c.Doing = Suspended
	case status != host.StatusRunning:
		c.Doing = Idle
	case c.running > 0:
		c.Doing = InActions
	default:
		c.Doing = InLoop
	}
}

// Started returns when a call of the latest batch began, and false if it has not.
func (c *Clock) Started(index int) (time.Time, bool) {
	if index >= len(c.calls) {
		return time.Time{}, false
	}
	return c.calls[index].started, !c.calls[index].started.IsZero()
}

// Running returns the names of the actions in flight, sorted and each once.
func (c *Clock) Running() []string {
	var names []string
	for _, call := range c.calls {
		if call.running {
			names = append(names, call.action)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Total is the time that the thread has spent in runs.
func (c *Clock) Total() (total time.Duration) {
	for _, spent := range c.Spent {
		total += spent
	}
	return total
}
