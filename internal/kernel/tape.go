package kernel

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// Tape compares a session's calls with those in the log. Recovery, the replay command and the deploy gate all
// use it, so they agree on what a divergence is.
type Tape struct {
	run   *projections.Run
	steps *[]*projections.Step
	next  int
}

// Divergence is a call that differs from the recorded one, in kind or in arguments.
type Divergence struct {
	Recorded events.Event
	// Made is the event that the call would have logged, less any result. It is nil if Run returned instead.
	Made events.Body
}

func (d *Divergence) Error() string {
	recorded := d.Recorded.Body.Type()
	switch {
	case d.Made == nil:
		return fmt.Sprintf("replay diverged at event %d: the log has %s, but Run returned", d.Recorded.Seq, recorded)
	case d.Made.Type() != recorded:
		return fmt.Sprintf("replay diverged at event %d: the log has %s, but the call made is %s", d.Recorded.Seq, recorded, d.Made.Type())
	}
	return fmt.Sprintf("replay diverged at event %d: %s has other arguments than in the log", d.Recorded.Seq, recorded)
}

// NewTape returns a tape at the start of a run.
func NewTape(run *projections.Run) Tape { return Tape{run: run, steps: &run.Steps} }

// Start returns what a worker needs to replay the run.
func (t *Tape) Start(surfaces map[string]host.Surface) hostcall.Run {
	return hostcall.Run{Input: t.run.Input, Answers: t.answers(surfaces)}
}

func (t *Tape) answers(surfaces map[string]host.Surface) []hostcall.Answer {
	var answers []hostcall.Answer
	for _, step := range t.Answered() {
		answers = append(answers, answerOf(step, surfaces))
	}
	return answers
}

// Answered returns the steps whose answers a worker starts with.
func (t *Tape) Answered() []*projections.Step {
	var answered []*projections.Step
	for _, step := range *t.steps {
		if step.Done && !oneWay(step.Event.Body) {
			answered = append(answered, step)
		}
	}
	return answered
}

// Next returns the recorded step that the next call must match, or nil once there is none.
func (t *Tape) Next() *projections.Step {
	if t.next < len(*t.steps) {
		return (*t.steps)[t.next]
	}
	return nil
}

// Match compares a call with Next, which is not nil, and moves on.
func (t *Tape) Match(call hostcall.Call) *Divergence {
	recorded := t.Next().Event
	t.next++
	return Differs(recorded, call)
}

// Differs returns nil if a call is the one that an event records.
func Differs(recorded events.Event, call hostcall.Call) *Divergence {
	made := Asked(call)
	if made == nil || made.Type() != recorded.Body.Type() ||
		hasArguments(made) && !bytes.Equal(protocol.Marshal(made), protocol.Marshal(recorded.Body)) {
		return &Divergence{Recorded: recorded, Made: made}
	}
	return nil
}

// Breach says which rule of the host an orchestrator would break with a call, in a state that has a run, or is "".
func Breach(state *projections.State, call hostcall.Call) string {
	k := &Kernel{state: state}
	if call.Kind == hostcall.Return {
		return k.outcomeBreach(*call.Outcome)
	}
	_, breach := k.breach(Asked(call))
	return breach
}

// Returned is how a run_ended event remembers an outcome, whatever the kernel made of it.
func Returned(outcome host.Outcome) string { return events.Hash(protocol.Marshal(outcome)) }

func valid[T ~string](text T) T {
	if utf8.ValidString(string(text)) { // much faster than the scan in ToValidUTF8
		return text
	}
	return T(strings.ToValidUTF8(string(text), "\uFFFD"))
}

func validCalls(calls []host.Call) {
	for i, c := range calls {
		calls[i] = host.Call{ID: valid(c.ID), Name: valid(c.Name), Arguments: valid(c.Arguments), Opaque: valid(c.Opaque)}
	}
}
