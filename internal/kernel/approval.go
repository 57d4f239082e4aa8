package kernel

import (
	"cmp"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// stepApproval advances a call that needs approval. The approval is requested only once the earlier calls have
// finished, so that its preview is accurate.
func (k *Kernel) stepApproval(index int, call *projections.Call) bool {
	if call.Approval != nil {
		return k.expire(call)
	}
	if len(k.jobs) == 0 && k.proceed() {
		converted := call.Call
		converted.Arguments = cmp.Or(k.rule(call).Arguments, call.Arguments)
		k.do(Preview{Job: k.startJob(previewJob, index), Call: converted})
		k.Flush()
	}
	return false
}

func (k *Kernel) expire(call *projections.Call) bool {
	if at := call.Approval.ExpiresAt; at.IsZero() || k.now.Before(at) {
		return false
	}
	k.emit(&events.ApprovalDecided{Request: call.ApprovalSeq, By: "skein", Reason: "Nobody decided before the approval timed out."})
	return true
}

// PreviewDone takes a Preview's result, or the reason why the call would fail.
func (k *Kernel) PreviewDone(now time.Time, id ID, preview policy.Preview, failure error) {
	j := k.finishJob(now, id)
	if j == nil {
		return
	}
	call := &k.state.Run.Batch().Calls[j.index]
	if failure != nil {
		k.refuse(j.index, call, host.ActionFailed, failure.Error())
	} else if ruling := k.rule(call); ruling.Ask {
		approval := &events.ApprovalRequested{Index: j.index, Action: call.Name, Preview: valid(preview.Text), Basis: preview.Basis, Admin: ruling.Admin}
		if ruling.ApprovalTimeout > 0 {
			approval.ExpiresAt = k.now.Add(ruling.ApprovalTimeout).Truncate(time.Microsecond)
		}
		k.emit(approval)
	}
	k.advance()
}

func (k *Kernel) undecided() *projections.Call {
	if !k.state.Running() {
		return nil
	}
	if batch := k.state.Run.Batch(); batch != nil {
		for i := range batch.Calls {
			if batch.Calls[i].Undecided() {
				return &batch.Calls[i]
			}
		}
	}
	return nil
}

// Decide takes a person's decision, which has passed Validate, and wakes the thread.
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
		return k.undecidable(decision.ID)
	}
	if call.Approval.Admin && !admin {
		return protocol.ErrInvalid.Errorf("only an admin may decide on approval %s; use admin.json", decision.ID)
	}
	k.emit(&events.ApprovalDecided{Request: call.ApprovalSeq, Approved: *decision.Approve, By: decision.By, Reason: decision.Reason})
	k.Wake(now)
	return nil
}

func (k *Kernel) undecidable(id string) error {
	for seq, decided := range k.state.Decisions {
		switch {
		case protocol.ApprovalID(k.id, seq) != id:
		case decided == nil:
			return protocol.ErrConflict.Errorf("approval %s is void and its call will not run; the thread is %s", id, k.state.Status)
		case decided.Approved:
			return protocol.ErrConflict.Errorf("approval %s was already approved by %s", id, cmp.Or(decided.By, "someone"))
		default:
			return protocol.ErrConflict.Errorf("approval %s was already denied by %s. %s", id, cmp.Or(decided.By, "someone"), decided.Reason)
		}
	}
	return protocol.ErrNotFound.Errorf("there is no approval %.150s; `skein approvals` lists those that wait", id)
}
