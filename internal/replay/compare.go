package replay

import (
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/projections"
)

// comparison compares one execution of a run with its log.
type comparison struct {
	thread *Thread
	run    *projections.Run
	end    events.Event
	onward bool
	tape   kernel.Tape
	result Result
	// unanswered holds the steps whose answers the worker has yet to use.
	unanswered []*projections.Step
	// printed holds the text of the last Print.
	printed strings.Builder
}

func newComparison(t *Thread, run *projections.Run, o Options) *comparison {
	c := &comparison{
		thread: t, run: run, end: t.end(run), onward: o.Onward, tape: kernel.NewTape(run),
		result: Result{Run: run.Seq, Version: run.Started.Version, Verdict: Same},
	}
	c.unanswered = c.tape.Answered()
	if o.Trace {
		c.result.Positions = map[int]string{}
	}
	return c
}

// over reports whether the log has nothing more to compare with. After its last
// call it has nothing if the run is open, or if a stop or a budget cut it off.
func (c *comparison) over() bool {
	ended := c.run.Ended
	return c.tape.Next() == nil && (ended == nil || ended.Returned == "" && ended.Verdict != events.VerdictFault)
}

// expected returns the event that the next call is compared with.
func (c *comparison) expected() events.Event {
	if step := c.tape.Next(); step != nil {
		return step.Event
	}
	return c.end
}

// take compares the next call, and reports whether another is wanted.
func (c *comparison) take(call hostcall.Call) bool {
	expected := c.expected()
	if call.Kind == hostcall.Return {
		c.result.Outcome = *call.Outcome
	}
	if c.onward && call.Kind != hostcall.Print {
		c.result.made = append(c.result.made, madeCall{expected.Seq, eventOf(call)})
	}
	switch {
	case call.Kind == hostcall.Print:
		c.print(expected.Seq, call.Text)
		return true
	case c.result.Verdict != Same:
		return c.fits(call)
	case c.result.Positions != nil && call.Kind != hostcall.Return:
		c.result.Positions[expected.Seq] = call.Position
	}
	if step := c.tape.Next(); step != nil && c.tape.Match(call) == nil {
		c.result.Calls++
		if call.Kind.Answered() && len(c.unanswered) > 0 {
			c.unanswered = c.unanswered[1:]
		}
		// With no answer to its last call, the worker would wait for ever, whatever the run's end says.
		stuck := call.Kind.Answered() && !step.Done && c.tape.Next() == nil
		return !stuck && !c.over()
	}
	returnsAlike := call.Kind == hostcall.Return && expected.Seq == c.end.Seq && kernel.Returned(*call.Outcome) == c.run.Ended.Returned
	if returnsAlike && c.run.Ended.Verdict != events.VerdictFault {
		return false
	}
	if call.Kind != hostcall.Return {
		c.result.Position = call.Position
	}
	if breach := kernel.Breach(c.thread.stateAt(expected.Seq-1), call); breach != "" {
		c.faultedAt(expected, breach)
		return false
	}
	c.result.Verdict, c.result.Seq, c.result.Diff = Differs, expected.Seq, c.thread.diff(expected, call)
	return c.onward && c.fits(call)
}

// fits reports whether the answer that the worker will use for a call could have been given to it.
func (c *comparison) fits(call hostcall.Call) bool {
	if !call.Kind.Answered() {
		return call.Kind != hostcall.Return
	}
	if len(c.unanswered) == 0 {
		return false
	}
	recorded := c.unanswered[0].Event
	c.unanswered = c.unanswered[1:]
	if asked, ok := recorded.Body.(*events.ModelRequested); ok {
		return call.Kind == hostcall.Model && call.Request.Aside == asked.Aside
	}
	return kernel.Differs(recorded, call) == nil
}

func (c *comparison) faulted(detail string) {
	if c.result.Verdict == Same {
		c.faultedAt(c.expected(), detail)
		return
	}
	c.result.Verdict, c.result.Fault = Crashes, detail
}

// faultedAt treats any fault at the place of the recorded one as the same. Their texts are not compared, since line numbers move.
func (c *comparison) faultedAt(expected events.Event, detail string) {
	c.result.Fault = detail
	if ended, ok := expected.Body.(*events.RunEnded); !ok || ended.Verdict != events.VerdictFault {
		c.result.Verdict, c.result.Seq = Crashes, expected.Seq
	}
}

func (c *comparison) print(before int, text string) {
	if n := len(c.result.Printed); n == 0 || c.result.Printed[n-1].Before != before {
		c.result.Printed = append(c.result.Printed, Print{Before: before})
		c.printed.Reset()
	}
	c.printed.WriteString(text)
	c.result.Printed[len(c.result.Printed)-1].Text = c.printed.String()
}
