package projections

import (
	"fmt"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// codeOutputBytes is how much of a code step's output the history keeps.
const codeOutputBytes = 8000

// CodeState is the State that lasts between a thread's code steps.
type CodeState struct {
	// Values holds each key's JSON.
	Values map[string]string
	steps  int
}

func (c *CodeState) apply(finished *events.CodeFinished) {
	if c.Values == nil {
		c.Values = map[string]string{}
	}
	c.steps++
	for key, value := range finished.State {
		if value == "" {
			delete(c.Values, key)
		} else {
			c.Values[key] = value
		}
	}
	if finished.Return != "" {
		c.Values["last_return"] = finished.Return
		c.Values[fmt.Sprintf("step_%d_return", c.steps)] = finished.Return
	}
}

// stepOutputBytes bounds the long outputs that one code step gets, since the log keeps them all.
const stepOutputBytes = 32 << 20

// WholeOutputBytes returns how long an output the next call of a code step may get, or 0 outside a code step.
func (r *Run) WholeOutputBytes() int {
	code := r.Code()
	if code == nil {
		return 0
	}
	left := stepOutputBytes
	for _, inner := range code.Inner {
		for _, result := range inner.Answer.Results {
			left -= len(result.Output)
		}
	}
	return min(max(left, protocol.MaxShownBytes), protocol.MaxCallBytes)
}

func (s *State) codeFinished(e events.Event, body *events.CodeFinished) bool {
	step := s.Run.Code()
	if step == nil || s.Run.Pending() != nil {
		return false
	}
	result := &host.CodeResult{
		Seq: e.Seq, Stdout: body.Stdout, Return: body.Return, Final: body.Final, Answer: body.Answer, Error: body.Error,
	}
	var summary strings.Builder
	summary.WriteString("The code ran.")
	for _, inner := range step.Inner {
		for i, called := range inner.Answer.Results {
			called.Output = protocol.Cut(called.Output, protocol.MaxShownBytes)
			result.Results = append(result.Results, called)
			if !body.Final {
				s.Inbox = append(s.Inbox, inner.Batch.Calls[i].notes...)
			}
			// A result is the code's to print. Runs of format 1, which have no date, repeated it, and must replay so.
			if s.Run.Started.Environment.Date != "" {
				called.Output = "(not shown)"
			}
			summary.WriteString("\nIt called " + describeCall(inner.Batch.Calls[i].Effective(), called, previewBytes))
		}
	}
	for _, part := range [][2]string{{"printed", body.Stdout}, {"returned", body.Return}, {"gave the answer", body.Answer}, {"failed", body.Error}} {
		if part[1] != "" {
			fmt.Fprintf(&summary, "\nIt %s: %s", part[0], protocol.Cut(part[1], codeOutputBytes))
		}
	}
	step.Done, step.Answer.Code = true, result
	s.History.add(host.Message{Seq: e.Seq, Role: host.RoleUser, Untrusted: true, Text: summary.String()})
	s.CodeState.apply(body)
	return true
}
