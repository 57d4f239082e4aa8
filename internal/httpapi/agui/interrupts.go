package agui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

type interrupt struct {
	ID             string         `json:"id"`
	Reason         string         `json:"reason"`
	Message        string         `json:"message"`
	ToolCallID     string         `json:"toolCallId,omitzero"`
	ResponseSchema jsontext.Value `json:"responseSchema"`
	ExpiresAt      time.Time      `json:"expiresAt,omitzero"`
	Metadata       *metadata      `json:"metadata,omitzero"`
}

type metadata struct {
	Approval protocol.Approval `json:"approval"`
}

const (
	approvalSchema = `{"type":"object","required":["approved"],"properties":{"approved":{"type":"boolean"},"editedArgs":{"type":"object"},"reason":{"type":"string"}}}`
	questionSchema = `{"type":"string"}`
)

// noteWait remembers which interrupts a wait may become.
func (r *Run) noteWait(event protocol.StreamEvent) {
	if event.Wait == nil {
		return
	}
	for _, approval := range event.Wait.Approvals {
		r.waits[approval.ID] = event
	}
	if event.Wait.Question != "" {
		r.waits["question-"+strconv.Itoa(event.Seq)] = event
	}
}

// interrupts returns what a thread waits for a person to answer.
func (r *Run) interrupts(thread protocol.Thread) (open []interrupt) {
	for _, approval := range thread.Approvals {
		asked := interrupt{
			ID: approval.ID, Reason: "tool_call", Message: "Approve " + approval.Action + " " + protocol.Cut(string(approval.Arguments), protocol.MaxLabelBytes) + "?",
			ResponseSchema: jsontext.Value(approvalSchema), ExpiresAt: approval.ExpiresAt, Metadata: &metadata{approval},
		}
		if wait := r.waits[approval.ID].Wait; wait != nil {
			asked.ToolCallID = wait.CallID
		}
		open = append(open, asked)
	}
	var latest string
	for id, event := range r.waits {
		if thread.Question != "" && event.Wait.Question == thread.Question && id == "question-"+strconv.Itoa(event.Seq) && event.Seq > r.waits[latest].Seq {
			latest = id
		}
	}
	if wait := r.waits[latest].Wait; wait != nil {
		open = append(open, interrupt{
			ID: latest, Reason: "input_required", Message: wait.Question, ToolCallID: wait.CallID, ResponseSchema: jsontext.Value(questionSchema), ExpiresAt: wait.Until,
		})
	}
	return open
}

// resume answers one interrupt. One that has been answered already, here or elsewhere, needs nothing more.
func (r *Run) resume(ctx context.Context, entry resumeEntry, hasMessage bool) (err error) {
	open := r.interrupts(r.thread)
	i := slices.IndexFunc(open, func(asked interrupt) bool { return asked.ID == entry.InterruptID })
	switch _, known := r.waits[entry.InterruptID]; {
	case !known:
		err = protocol.ErrNotFound.Errorf("thread %s has no interrupt %.150q", r.input.ThreadID, entry.InterruptID)
	case entry.Status != "resolved" && entry.Status != "cancelled":
		err = protocol.ErrInvalid.Errorf(`resume: the status %.40q is neither "resolved" nor "cancelled"`, entry.Status)
	case i < 0:
	case open[i].Metadata != nil:
		err = r.decide(ctx, entry)
	case entry.Status == "resolved":
		err = r.send(ctx, entry.InterruptID, answerOf(entry.Payload), nil)
	case !hasMessage: // which would answer the question
		err = r.send(ctx, entry.InterruptID, "I would rather not answer that.", nil)
	}
	if errors.Is(err, protocol.ErrInvalid) || errors.Is(err, protocol.ErrNotFound) || errors.Is(err, protocol.ErrConflict) {
		return ResumeError{err}
	}
	return err
}

func (r *Run) decide(ctx context.Context, entry resumeEntry) error {
	var answer struct {
		Approved   *bool          `json:"approved"`
		EditedArgs jsontext.Value `json:"editedArgs"`
		Reason     string         `json:"reason"`
	}
	switch {
	case entry.Status == "cancelled" && service.Decide.Check(r.caller) != nil:
		return nil //nolint:nilerr // the user goes on chatting, and the call still waits for someone who may decide
	case entry.Status == "cancelled":
		answer.Approved = new(false)
	case protocol.Unmarshal(entry.Payload, &answer) != nil || answer.Approved == nil:
		return protocol.ErrInvalid.Errorf(`resume: the payload for %s must be {"approved": true} or {"approved": false}`, entry.InterruptID)
	}
	decision := protocol.Decision{ID: entry.InterruptID, Approve: answer.Approved, Reason: answer.Reason}
	if *answer.Approved {
		decision.Arguments = answer.EditedArgs
	}
	_, err := service.Decide.Call(ctx, r.service, r.caller, decision)
	return err
}

// answerOf takes a string, an object with one string, or else the JSON itself.
func answerOf(payload jsontext.Value) (text string) {
	var fields map[string]string
	if protocol.Unmarshal(payload, &text) == nil {
		return text
	}
	if protocol.Unmarshal(payload, &fields) == nil && len(fields) == 1 {
		for _, value := range fields {
			text = value
		}
	}
	return cmp.Or(text, string(payload))
}
