package service

import (
	"slices"

	"github.com/skein/skein/protocol"
)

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
// a rubric or the expected answer.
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
