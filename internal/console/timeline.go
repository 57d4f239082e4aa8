package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// Places in the timeline are percentages of its width, and of a lane's height.
const (
	// grain is the least distance between two marks of a lane. Closer ones are merged, so a long thread draws no more than a short one.
	grain       = 0.7
	leastMark   = 0.15
	leastHeight = 4
	// waitShare is the most that one wait is drawn as, against all of the thread's work.
	waitShare = 0.15
)

// timeline shows where a thread's time and money went.
type timeline struct {
	Lanes []lane
	Total time.Duration
	// Cursor is the place of the event that the slider is on.
	Cursor float64
	// Shortened says that a wait is drawn shorter than it was.
	Shortened bool
}

type lane struct {
	Name, Sum string
	Marks     []mark
}

// mark is a stretch of one activity, or several that are close. Seq is the event that ends the first.
type mark struct {
	X, Width, Height float64
	Seq              int
	took             time.Duration
	usage            protocol.Usage
}

// Y is the mark's top.
func (m mark) Y() float64 { return 100 - m.Height }

// Facts are the mark's time and cost.
func (m mark) Facts() string {
	return display.Dotted(fmt.Sprint("event ", m.Seq), display.Elapsed(m.took), display.Spending(m.usage))
}

// stretch is the time that led up to one event.
type stretch struct {
	doing projections.Activity
	mark
}

func stretches(log []events.Event) ([]stretch, projections.Clock) {
	var clock projections.Clock
	list := make([]stretch, 0, len(log))
	for _, e := range log {
		s := stretch{clock.Doing, mark{Seq: e.Seq, took: e.Time.Sub(clock.Last), Height: 100}}
		clock.Tick(e)
		switch body := e.Body.(type) {
		case *events.ThreadForked:
			list = list[:0]
			continue
		case *events.ModelReplied:
			s.usage = body.Usage
		case *events.ActionFinished:
			if body.Spent != nil {
				s.usage = body.Spent.Usage
			}
		}
		if s.doing != projections.Idle {
			list = append(list, s)
		}
	}
	return list, clock
}

func draw(log []events.Event, at int) timeline {
	list, clock := stretches(log)
	t := timeline{Total: clock.Total()}
	longest := waitShare * float64(t.Total-clock.Spent[projections.Waiting]-clock.Spent[projections.Suspended])
	var length float64
	for i := range list {
		s := &list[i]
		s.X, s.Width = length, float64(s.took)
		if (s.doing == projections.Waiting || s.doing == projections.Suspended) && s.Width > longest {
			s.Width, t.Shortened = longest, true
		}
		length += s.Width
	}
	if length == 0 {
		return t
	}
	var marks [len(clock.Spent)][]mark
	var costs []mark
	for _, s := range list {
		s.X, s.Width = 100*s.X/length, 100*s.Width/length
		if marks[s.doing] = place(marks[s.doing], s.mark); s.usage.Tokens() > 0 {
			costs = place(costs, s.mark)
		}
		if s.Seq <= at {
			t.Cursor = s.X + s.Width
		}
	}
	for doing, spent := range clock.Spent {
		if spent > 0 {
			t.Lanes = append(t.Lanes, lane{projections.Activity(doing).String(), display.Elapsed(spent), visible(marks[doing])})
		}
	}
	if len(costs) > 0 {
		t.Lanes = append(t.Lanes, costLane(visible(costs)))
	}
	return t
}

func place(marks []mark, next mark) []mark {
	if len(marks) == 0 || next.X-marks[len(marks)-1].X >= grain {
		return append(marks, next)
	}
	last := &marks[len(marks)-1]
	last.Width, last.took, last.usage = last.Width+next.Width, last.took+next.took, last.usage.Add(next.usage)
	return marks
}

func visible(marks []mark) []mark {
	for i := range marks {
		marks[i].Width = max(marks[i].Width, leastMark)
		marks[i].X = min(marks[i].X, 100-marks[i].Width)
	}
	return marks
}

// costLane makes each mark as high as its cost.
func costLane(marks []mark) lane {
	var sum protocol.Usage
	for _, m := range marks {
		sum = sum.Add(m.usage)
	}
	cost := costOf(sum)
	most := cost(slices.MaxFunc(marks, func(a, b mark) int { return cmp.Compare(cost(a.usage), cost(b.usage)) }).usage)
	for i := range marks {
		marks[i].Height = max(100*cost(marks[i].usage)/most, leastHeight)
	}
	return lane{"cost", price(sum), marks}
}

// costOf measures in dollars, or in tokens if the sum of what is compared has no price.
func costOf(sum protocol.Usage) func(protocol.Usage) float64 {
	if sum.USD > 0 {
		return func(u protocol.Usage) float64 { return u.USD }
	}
	return func(u protocol.Usage) float64 { return float64(u.Tokens()) }
}

func price(usage protocol.Usage) string {
	if usage.USD == 0 && usage.Tokens() == 0 {
		return "–"
	}
	return cmp.Or(display.Dollars(protocol.Usage{USD: usage.USD}), display.Tokens(usage)+" tok")
}
