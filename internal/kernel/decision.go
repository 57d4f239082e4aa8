package kernel

import (
	"cmp"
	"fmt"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// Decide takes a person's decision, which has passed Validate, and wakes the thread.
// If the decision is refused, the approval goes on waiting.
func (k *Kernel) Decide(now time.Time, decision protocol.Decision, admin bool) error {
	if err := k.Exists(); err != nil {
		return err
	}
	k.setTime(now)
	call := k.undecided()
	if call != nil && k.expire(call) {
		defer k.Wake(now)
		call = nil
	}
	if call == nil || k.state.Stop || protocol.ApprovalID(k.id, call.ApprovalSeq) != decision.ID {
		return k.checkRepeat(decision)
	}
	if call.Approval.Admin && !admin {
		return protocol.ErrInvalid.Errorf("only an admin may decide on approval %s; use admin.json", decision.ID)
	}
	decided := &events.ApprovalDecided{Request: call.ApprovalSeq, Approved: *decision.Approve, By: decision.By, Reason: decision.Reason, Key: decision.Key}
	if err := k.applyOptions(decided, call, decision); err != nil {
		return err
	}
	decided.Message = messageFor(call.Name, decided)
	k.recordDecision(decided)
	k.Wake(now)
	return nil
}

// recordDecision also drops a reply that is being written: the orchestrator is about to get the user's message.
func (k *Kernel) recordDecision(decided *events.ApprovalDecided) {
	k.cancelJobs(func(j *job) bool { return j.kind == replyJob })
	k.emit(decided)
	k.leaveForNextOwner()
}

// applyOptions checks a decision's edited arguments and its "always", and adds them to the event.
func (k *Kernel) applyOptions(decided *events.ApprovalDecided, call *projections.Call, decision protocol.Decision) error {
	approved := call.Shown()
	if edited := approved; decision.Edits() {
		if edited.Arguments = string(protocol.Marshal(decision.Arguments)); !projections.SameCall(edited, approved) {
			approved, decided.Arguments = edited, edited.Arguments
		}
	}
	if decided.Arguments == "" && !decision.Always {
		return nil
	}
	switch ruling := k.ruleOn(approved); {
	case call.Approval.Admin || ruling.Admin:
		return protocol.ErrInvalid.Errorf("approval %s is an admin's, and covers only what it shows; approve it as it is, or deny it and say what to change", decision.ID)
	case ruling.Refusal != "":
		return protocol.ErrInvalid.Errorf("approval %s still waits, since the call would be refused: %s", decision.ID, ruling.Detail)
	case decision.Always && ruling.Scope.Like == "":
		return protocol.ErrInvalid.Errorf(`approval %s still waits: such a call, as one on a file that may hold secrets, asks each time; approve it without "always"`, decision.ID)
	case decision.Always:
		decided.Always, decided.Scope = true, ruling.Scope.Key
	}
	return nil
}

// messageFor returns what the model is told of a decision, in the user's voice, or "".
func messageFor(action string, decided *events.ApprovalDecided) string {
	by := cmp.Or(decided.By, "a person")
	switch {
	case !decided.Approved && decided.Reason != "":
		return fmt.Sprintf("Your call of %s was denied by %s, who says: %s", action, by, decided.Reason)
	case decided.Arguments == "":
		return ""
	}
	message := fmt.Sprintf("Your call of %s was approved by %s with other arguments, which follow. Its result is for those, and not for yours.", action, by)
	if decided.Reason != "" {
		message += " They say: " + decided.Reason
	}
	return message
}

// checkRepeat takes a decision on an approval that does not wait. It returns an error unless that very decision was recorded.
func (k *Kernel) checkRepeat(decision protocol.Decision) error {
	id := decision.ID
	for seq, decided := range k.state.Decisions {
		switch {
		case protocol.ApprovalID(k.id, seq) != id:
		case decided == nil:
			return protocol.ErrConflict.Errorf("approval %s is void and its call will not run; the thread is %s", id, k.state.Status)
		case decided.Key != "" && decided.Key == decision.Key && decided.Approved == *decision.Approve && decided.Always == decision.Always:
			return nil
		case decided.Approved:
			return protocol.ErrConflict.Errorf("approval %s was already approved by %s", id, cmp.Or(decided.By, "someone"))
		default:
			return protocol.ErrConflict.Errorf("approval %s was already denied by %s. %s", id, cmp.Or(decided.By, "someone"), decided.Reason)
		}
	}
	return protocol.ErrNotFound.Errorf("there is no approval %.150s; `skein approvals` lists those that wait", id)
}
