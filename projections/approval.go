package projections

import (
	"cmp"
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

// standingApproval covers the calls of an action that have one key. See policy.Scope.
type standingApproval struct{ action, key string }

// AlwaysApproved reports whether a person has approved the calls with this action and scope key for the rest of the thread.
func (s *State) AlwaysApproved(action, key string) bool {
	return slices.Contains(s.always, standingApproval{action, key})
}

// Effective returns the call with the arguments that an approver gave it, if one did.
func (c *Call) Effective() host.Call {
	call := c.Call
	call.Arguments = cmp.Or(c.edited, call.Arguments)
	return call
}

// Shown returns the call as its latest approval showed it.
func (c *Call) Shown() host.Call {
	call := c.Call
	call.Arguments = cmp.Or(c.Approval.Arguments, call.Arguments)
	return call
}

func (s *State) approvalDecided(e events.Event, call *Call, decision *events.ApprovalDecided) {
	call.Decision = decision
	s.stopReplying(e)
	s.decided(decision.Request, decision)
	if decision.Always {
		s.always = append(s.always, standingApproval{call.Name, decision.Scope})
	}
	if decision.Message != "" {
		call.notes = append(call.notes, host.User(decision.Message))
	}
	if decision.Arguments != "" {
		call.edited = decision.Arguments
		call.editedContent = ContentOf(call.Effective())
		// Most of the text is usually still the model's, so it must not speak as the user.
		call.notes = append(call.notes, host.Message{Role: host.RoleUser, Untrusted: true, Text: decision.Arguments})
	}
}

// deliverNotes passes on what approvers said of a call that has just finished. In a code step, a denial is first
// the code's to handle: codeFinished passes it on, unless the code has given the answer.
func (s *State) deliverNotes(call *Call) {
	if call.edited != "" || s.Run.Code() == nil {
		s.Inbox, call.notes = append(s.Inbox, call.notes...), nil
	}
	if decision := call.Decision; decision != nil && !decision.Approved && decision.Message != "" {
		s.Run.requests.trust(call.Result)
	}
}
