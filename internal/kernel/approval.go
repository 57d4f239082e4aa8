package kernel

import (
	"cmp"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/projections"
)

// stepApproval advances a call that needs approval. The approval is requested only once the earlier calls have
// finished, so that its preview is accurate.
func (k *Kernel) stepApproval(index int, call *projections.Call) bool {
	if call.Approval != nil {
		return k.expire(call)
	}
	k.preview(index, call)
	return false
}

func (k *Kernel) preview(index int, call *projections.Call) {
	if len(k.jobs) == 0 && k.proceed() {
		converted := call.Effective()
		converted.Arguments = cmp.Or(k.rule(call).Arguments, converted.Arguments)
		k.do(Preview{Job: k.startJob(previewJob, index), Call: converted})
		k.Flush()
	}
}

// checkedEdit is what an approval with edited arguments covers, once they have been previewed.
type checkedEdit struct {
	approval int
	covers   policy.Preview
}

// uncheckedEdit reports whether a call was approved with edited arguments that have yet to be previewed.
func (k *Kernel) uncheckedEdit(call *projections.Call) bool {
	return call.Started == nil && call.Decision != nil && call.Decision.Arguments != "" && k.edit.approval != call.ApprovalSeq
}

// approvedPreview returns the state of things that an approved call may run on.
func (k *Kernel) approvedPreview(call *projections.Call) policy.Preview {
	if k.edit.approval == call.ApprovalSeq {
		return k.edit.covers
	}
	return policy.Preview{Text: call.Approval.Preview, Basis: call.Approval.Basis}
}

// coversEdit reports whether an approval also covers its edited arguments. It does not if they turn the call on
// a sensitive file, or on the content of another file, since the person has seen neither the warning nor the diff.
func (k *Kernel) coversEdit(call *projections.Call, edited policy.Scope, preview policy.Preview) bool {
	switch {
	case edited.File == k.ruleOn(call.Shown()).Scope.File:
		preview = k.approvedPreview(call) // the file must still be as the person saw it
	case edited.Sensitive || preview.Overwrites:
		return false
	}
	k.edit = checkedEdit{call.ApprovalSeq, preview}
	return true
}

func (k *Kernel) expire(call *projections.Call) bool {
	if at := call.Approval.ExpiresAt; at.IsZero() || k.now.Before(at) {
		return false
	}
	k.recordDecision(&events.ApprovalDecided{Request: call.ApprovalSeq, By: "skein", Reason: "Nobody decided before the approval timed out."})
	return true
}

// PreviewDone takes a Preview's result, or the reason why the call would fail.
func (k *Kernel) PreviewDone(now time.Time, id ID, preview policy.Preview, failure error) {
	j := k.finishJob(now, id)
	if j == nil {
		return
	}
	call := &k.state.Run.Batch().Calls[j.index]
	ruling, edited := k.rule(call), call.Decision != nil
	if failure != nil {
		k.refuse(j.index, call, host.ActionFailed, failure.Error())
	} else if !edited && ruling.Ask || edited && !k.coversEdit(call, ruling.Scope, preview) {
		approval := &events.ApprovalRequested{
			Index: j.index, Action: call.Name, Preview: valid(preview.Text), Basis: preview.Basis, Admin: ruling.Admin, Like: ruling.Scope.Like,
		}
		if edited {
			approval.Arguments = call.Decision.Arguments
		}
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
