package service

import (
	"slices"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// limitReasons are the failures whose detail is in skein's own words, and names only a limit.
var limitReasons = []host.Reason{host.ReasonIterationLimit, host.ReasonWallClockLimit, host.ReasonTokenBudget, host.ReasonCostBudget}

// redactReply removes from a reply what is meant for the operator, and not for an end user.
func (c Caller) redactReply(reply any) {
	switch reply := reply.(type) {
	case *protocol.Thread:
		*reply = c.Redact(*reply)
	case *protocol.ThreadPage:
		for i, thread := range reply.Threads {
			reply.Threads[i] = c.Redact(thread)
		}
	case *protocol.ApprovalPage:
		reply.Approvals = c.redactApprovals(reply.Approvals)
	}
}

// Redact returns a thread as the caller may see it. An owner does not see others' notes on a score, which may quote
// a rubric or the expected answer, nor the detail of a failure, which may quote a provider, a tool or the instructions.
func (c Caller) Redact(thread protocol.Thread) protocol.Thread {
	if c.Owner == "" {
		return thread
	}
	if scored := thread.Scored; scored != nil {
		thread.Scored = &protocol.Scored{Answer: scored.Answer, Version: scored.Version, Scorer: scored.Scorer}
		if scored.By == c.Name {
			thread.Scored.By, thread.Scored.Note = scored.By, scored.Note
		}
	}
	switch {
	case thread.Detail == "" || slices.Contains(limitReasons, thread.Reason):
	case thread.Reason == host.ReasonModelError:
		thread.Detail = "The model refused the request. If a message had an attachment, the model may not take that file; send another message to go on without it."
	default:
		thread.Detail = "The thread could not go on. Its operator can see why."
	}
	thread.Approvals = c.redactApprovals(thread.Approvals)
	return thread
}

// redactApprovals leaves previews, which may show files, to those who decide.
func (c Caller) redactApprovals(approvals []protocol.Approval) []protocol.Approval {
	if c.Role == protocol.RoleApprover {
		return approvals
	}
	approvals = slices.Clone(approvals)
	for i := range approvals {
		approvals[i].Preview = ""
	}
	return approvals
}
