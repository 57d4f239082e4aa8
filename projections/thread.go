package projections

import (
	"cmp"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Thread returns the public view of a thread that exists.
func (s *State) Thread() protocol.Thread {
	thread := protocol.Thread{
		ID: s.ID, Goal: s.Created.Goal.Text, Status: s.Status, Agent: s.Settings.Agent, Labels: s.Created.Goal.Labels, Parent: s.Parent,
		CreatedAt: s.CreatedAt, UpdatedAt: s.UpdatedAt, Usage: s.Spending.Usage, ChildUsage: s.Spending.ChildUsage, Seq: s.Seq,
	}
	thread.Attachments = s.Created.Goal.Attachments
	s.showScore(&thread)
	thread.Owner = s.Created.Goal.Owner
	thread.Evaluation = s.Settings.Evaluation.Public()
	if s.Forked != nil {
		thread.ForkOf = s.Forked.From
	}
	if s.Run != nil {
		thread.Version = s.Run.Started.Version
	}
	if s.Status == host.StatusWaiting {
		thread.Waiting = s.waiting()
	}
	switch {
	case s.Status.Final():
		thread.Answer, thread.Output, thread.Reason, thread.Detail = s.Ended.Answer, s.Ended.Output, s.Ended.Reason, s.Ended.Detail
		thread.EndedAt = s.EndedAt
	case s.Status == host.StatusWaiting && s.Running() && s.Run.Batch() != nil:
		thread.Approvals, thread.Reply = s.approvals(), s.Run.Batch().reply
	case s.Status == host.StatusRunning && s.Running() && s.Run.Replying != 0:
		thread.Approvals = s.approvals()
	}
	return thread
}

// ThreadOf folds a thread's events into its public view.
func ThreadOf(log []events.Event) (protocol.Thread, error) {
	state, err := Fold(log)
	if err != nil || state.Created == nil {
		return protocol.Thread{}, cmp.Or[error](err, protocol.ErrNotFound)
	}
	return state.Thread(), nil
}

// WakeAt returns when a waiting thread goes on by itself, or zero if it does not. A child's wait is the child's to end.
func (s *State) WakeAt() time.Time {
	if s.Status != host.StatusWaiting || !s.Running() {
		return time.Time{}
	}
	at := s.NextDeadline(time.Time{})
	if batch := s.Run.Batch(); batch != nil {
		for _, call := range batch.Calls {
			if call.Undecided() {
				at = earliest(at, call.Approval.ExpiresAt)
			}
		}
	}
	return at
}

func (s *State) approvals() []protocol.Approval {
	var approvals []protocol.Approval
	for _, call := range s.Run.Batch().Calls {
		if call.Waiting != nil {
			approvals = append(approvals, call.Waiting.Approvals...)
		}
		if call.Undecided() {
			approvals = append(approvals, approvalOf(s.ID, call.ApprovalSeq, call.ApprovalAt, call.Approval, call.Shown().Arguments))
		}
	}
	return approvals
}
