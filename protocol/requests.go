package protocol

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// ThreadRequest names a thread.
type ThreadRequest struct {
	ID string `json:"id"`
}

// EventsRequest asks for a thread's stored events with a seq above After.
type EventsRequest struct {
	ID    string `json:"id"`
	After int    `json:"after,omitzero"`
}

// EventPage holds events in order. If More is set, ask again after the last one.
type EventPage struct {
	Events []jsontext.Value `json:"events"`
	More   bool             `json:"more"`
}

// BlobRequest asks for part of a value that events name by its hash. Thread is
// set for an action's whole output, and empty for source and lists of actions.
type BlobRequest struct {
	Thread string `json:"thread,omitzero"`
	Hash   string `json:"hash"`
	Offset int    `json:"offset,omitzero"`
}

// BlobPart holds bytes from the offset that was asked for. Size is the whole value's.
type BlobPart struct {
	Data []byte `json:"data"`
	Size int    `json:"size"`
}

// SignalKind is what a Signal asks for.
type SignalKind string

// The signals.
const (
	// SignalStop ends the thread and cancels its calls in flight.
	SignalStop SignalKind = "stop"
	// SignalSuspend lets calls in flight finish and starts no more.
	SignalSuspend SignalKind = "suspend"
	// SignalResume carries on a thread that was suspended or interrupted.
	SignalResume SignalKind = "resume"
	// SignalRetry carries on a failed or stopped thread with a fresh budget.
	SignalRetry SignalKind = "retry"
	// SignalInject steers a live thread with Text, or follows up on one that has ended.
	SignalInject SignalKind = "inject"
	// SignalRevoke takes the actions that match Text, a name or a glob, from the thread and its children.
	SignalRevoke SignalKind = "revoke"
	// SignalEvent gives the thread the event Name, with Text. It is kept until the thread waits for it.
	SignalEvent SignalKind = "event"
)

// Signal is sent to a thread from outside.
type Signal struct {
	ID     string     `json:"id"`
	Signal SignalKind `json:"signal"`
	Name   string     `json:"name,omitzero"`
	Text   string     `json:"text,omitzero"`
	// Attachments are images and PDFs that go with a message, whose Text may then be empty.
	Attachments []Attachment `json:"attachments,omitempty"`
	// Key makes resending safe: a thread takes one signal for each key.
	Key string `json:"key,omitzero"`
}

// Validate checks the signal's form.
func (s Signal) Validate() error {
	if err := CheckID(s.ID); err != nil {
		return err
	}
	if len(s.Text) > MaxGoalBytes || len(s.Key) > MaxLabelBytes {
		return ErrTooLarge.Errorf("signal: text is limited to %d bytes and key to %d", MaxGoalBytes, MaxLabelBytes)
	}
	if s.Name != "" && s.Signal != SignalEvent {
		return ErrInvalid.Errorf(`signal: only an event has a name; set "signal" to "event", or leave the name out`)
	}
	if len(s.Attachments) > 0 && s.Signal != SignalInject {
		return ErrInvalid.Errorf(`signal: only a message has attachments; set "signal" to "inject", or leave them out`)
	}
	switch s.Signal {
	case SignalEvent:
		return CheckEventName(s.Name)
	case SignalStop, SignalSuspend, SignalResume, SignalRetry:
		return nil
	case SignalRevoke:
		return CheckPattern(s.Text)
	case SignalInject:
		if strings.TrimSpace(s.Text) == "" && len(s.Attachments) == 0 {
			return ErrInvalid.Errorf("the message is empty; inject needs text")
		}
		return CheckAttachments(s.Attachments)
	}
	return ErrInvalid.Errorf("unknown signal %.40q; use stop, suspend, resume, retry, inject, event or revoke", s.Signal)
}

// Decision answers an Approval.
type Decision struct {
	// ID is the approval's.
	ID string `json:"id"`
	// Approve is required, so that leaving it out neither denies nor approves.
	Approve *bool  `json:"approve"`
	By      string `json:"by,omitzero"`
	Reason  string `json:"reason,omitzero"`
	// Arguments are a JSON object that the approved call runs with, in place of all of its own.
	Arguments jsontext.Value `json:"arguments,omitzero"`
	// Always also approves, for the rest of the thread, the calls that Approval.Like describes.
	Always bool `json:"always,omitzero"`
	// Key makes a decision safe to repeat: the same decision with the same key succeeds again. Any other is a conflict.
	Key string `json:"key,omitzero"`
}

// Edits reports whether the decision has arguments. As in other fields, null is the same as none.
func (d Decision) Edits() bool { return len(d.Arguments) > 0 && d.Arguments.Kind() != 'n' }

// Validate checks the decision's form.
func (d Decision) Validate() error {
	if d.Approve == nil {
		return ErrInvalid.Errorf(`decision: "approve" must be true or false`)
	}
	if len(d.By) > MaxLabelBytes || len(d.Key) > MaxLabelBytes || len(d.Reason) > MaxShownBytes {
		return ErrTooLarge.Errorf("decision: by and key are each limited to %d bytes and reason to %d", MaxLabelBytes, MaxShownBytes)
	}
	switch {
	case !*d.Approve && (d.Edits() || d.Always):
		return ErrInvalid.Errorf(`decision: "arguments" and "always" go with an approval; a denial takes a reason`)
	case len(d.Arguments) > MaxCallBytes:
		return ErrTooLarge.Errorf("decision: arguments are limited to %d bytes", MaxCallBytes)
	case len(d.Arguments) > 0 && !d.Arguments.IsValid() || d.Edits() && d.Arguments.Kind() != '{':
		return ErrInvalid.Errorf(`decision: arguments must be one JSON object with no name repeated, such as {"cents": 500}`)
	}
	_, err := ApprovalThread(d.ID)
	return err
}

// Fork asks for a new thread with the history of thread ID up to its event At.
type Fork struct {
	ID string `json:"id"`
	At int    `json:"at"`
	// NewID is generated by default.
	NewID string `json:"new_id,omitzero"`
	// Version and Model, a name under [models], are the original's by default.
	Version *int   `json:"version,omitzero"`
	Model   string `json:"model,omitzero"`
	// Message is added to the history in the user's voice.
	Message string `json:"message,omitzero"`
	// Result replaces the output of event At, which must be an action_finished.
	Result *string `json:"result,omitzero"`
	// Live lets the fork's writes follow the ordinary permissions. Otherwise each one asks for approval.
	Live bool `json:"live,omitzero"`
}

// Validate checks the form of a fork whose NewID is set.
func (f Fork) Validate() error {
	switch {
	case f.At < 1:
		return ErrInvalid.Errorf("fork: at must be the seq of an event, from 1 up")
	case f.ID == f.NewID:
		return ErrConflict.Errorf("a fork needs an id of its own")
	case f.Message != "" && strings.TrimSpace(f.Message) == "":
		return ErrInvalid.Errorf("fork: the message is blank")
	case len(f.Message) > MaxGoalBytes || f.Result != nil && len(*f.Result) > MaxShownBytes:
		return ErrTooLarge.Errorf("fork: message is limited to %d bytes and result to %d", MaxGoalBytes, MaxShownBytes)
	case len(f.Model) > MaxLabelBytes:
		return ErrTooLarge.Errorf("fork: model is limited to %d bytes", MaxLabelBytes)
	}
	return cmp.Or(CheckID(f.ID), CheckID(f.NewID))
}

// Delete asks to erase threads, by id, by having all of the labels, or by their owner.
type Delete struct {
	IDs    []string          `json:"ids,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// Owner also erases that owner's memory, keys and tokens, and stops the threads that have not ended.
	Owner  string `json:"owner,omitzero"`
	DryRun bool   `json:"dry_run,omitzero"`
}

// Deleted lists the threads that were erased, or would be, children included.
type Deleted struct {
	IDs []string `json:"ids"`
	// Forks lists the threads that are not erased, and hold a copy of the history of one that is.
	Forks []string `json:"forks,omitempty"`
}
