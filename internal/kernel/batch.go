package kernel

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// maxParallelCalls bounds the calls of one batch that run at the same time.
const maxParallelCalls = protocol.MaxChildren

// stepBatch advances the first call that can advance. No call overtakes one that waits for an approval, or one
// that must run alone.
func (k *Kernel) stepBatch(batch *projections.Batch) bool {
	if k.state.Run.Replying != 0 {
		return k.stepReply()
	}
	for i := range batch.Calls {
		call := &batch.Calls[i]
		if call.Result != nil {
			continue
		}
		j := k.jobOf(i)
		if j == nil && k.waitIsOver(call) {
			return k.stepCallWait(batch, i)
		}
		if j != nil || call.Paused() {
			if j != nil && j.kind == previewJob || !k.isParallel(batch) || len(k.jobs) >= maxParallelCalls {
				break
			}
			continue
		}
		if k.reusesResult(call) {
			return k.proceed() && k.reuseResult(i, call.Earlier)
		}
		ruling := k.rule(call)
		if call.Started == nil && call.Decision == nil && (ruling.Refusal == "" && ruling.Ask || call.Approval != nil && (ruling.Refusal == "" || ruling.Remote)) {
			if k.stepApproval(i, call) {
				return true
			}
			break
		}
		if k.readsOnly && ruling.Refusal == "" && ruling.Effect != host.EffectRead {
			k.markRunning() // the next owner would not wake a thread that is still marked as waiting or suspended
			k.Flush()
			return false
		}
		if !k.proceed() || k.waitsForServer(call, ruling) {
			return false
		}
		if ruling.Refusal == "" && k.uncheckedEdit(call) {
			k.preview(i, call)
			return false
		}
		k.stepAction(batch, i, ruling)
		return true
	}
	if len(k.jobs) > 0 {
		return false
	}
	// A reload can make a batch sequential after a later call has begun to wait. That wait must still end.
	if i := slices.IndexFunc(batch.Calls, func(c projections.Call) bool { return c.Result == nil && k.waitIsOver(&c) }); i >= 0 {
		return k.stepCallWait(batch, i)
	}
	return k.stepWait(batch)
}

func (k *Kernel) jobOf(index int) *job {
	for _, j := range k.jobs {
		if j.index == index && j.kind != parentJob && j.kind != serverJob {
			return j
		}
	}
	return nil
}

func (k *Kernel) isParallel(batch *projections.Batch) bool {
	if len(batch.Calls) == 1 {
		return false
	}
	if k.parallelOf != batch.Seq {
		k.parallelOf = batch.Seq
		k.parallel = !slices.ContainsFunc(batch.Calls, func(call projections.Call) bool {
			ruling := k.ruleOn(call.Call)
			return ruling.Refusal == "" && (ruling.Effect != host.EffectRead || ruling.Waits)
		})
	}
	return k.parallel
}

// rule applies the call quotas, then the thread's rights, the schema and the policy, all as
// they are now: an approval does not outlast the right to the action.
func (k *Kernel) rule(call *projections.Call) policy.Ruling {
	if refusal := k.checkQuotas(call.Name); refusal != "" && call.Started == nil {
		return policy.Ruling{Refusal: host.ActionDenied, Detail: refusal}
	}
	return k.ruleOn(call.Effective())
}

// ruleOn is rule without the call quotas.
func (k *Kernel) ruleOn(call host.Call) policy.Ruling {
	if err := protocol.CheckDepth("arguments", []byte(call.Arguments)); err != nil {
		return policy.Ruling{Refusal: host.ActionInvalid, Detail: err.Error()}
	}
	ruling := k.view().Rule(call, k.state.Created.Goal.Labels)
	if k.state.Settings.ConfirmWrites && ruling.Refusal == "" && ruling.Effect != host.EffectRead {
		ruling.Ask = true
	}
	if ruling.Scope.Like != "" && k.state.AlwaysApproved(call.Name, ruling.Scope.Key) {
		ruling.Ask = false
	}
	if k.state.Settings.Evaluation != nil && ruling.Refusal == "" && (ruling.Ask || ruling.Effect != host.EffectRead) {
		// An evaluation runs only the reads that need no approval. It simulates the rest, which can safely be repeated.
		ruling.Ask, ruling.Effect = false, host.EffectIdempotent
	}
	return ruling
}

// reusesResult reports whether a call that an earlier run has made gets that call's result instead of running.
// One that failed runs again only in a retry, since that is what a retry is for.
func (k *Kernel) reusesResult(call *projections.Call) bool {
	earlier := call.Earlier
	if earlier == nil || call.Started != nil || call.Approval != nil {
		return false
	}
	failed := earlier.Result.Error == host.ActionFailed || earlier.Result.Error == host.ActionUnknown
	return earlier.MayHaveTakenEffect() || failed && k.state.Run.Started.Cause != events.CauseRetry
}

func (k *Kernel) reuseResult(index int, earlier *projections.Call) bool {
	result := earlier.Result
	k.emit(&events.ActionFinished{
		Index: index, Action: earlier.Name, Output: result.Output, Whole: earlier.Whole, Error: result.Error, Terminate: result.Terminate, Reuses: result.Seq,
	})
	return true
}

// stepAction starts, repeats or refuses a call that is not waiting for an approval.
func (k *Kernel) stepAction(batch *projections.Batch, index int, ruling policy.Ruling) {
	call := &batch.Calls[index]
	repeat := call.Started != nil
	switch {
	case repeat && call.Started.Child != "":
		// Whatever effect a rule gives the spawn, this only finds the same child again.
		if ruling.Refusal != "" {
			k.interrupt(index, call, "The thread lost the right to spawn")
			return
		}
	case call.Started != nil && (call.Started.Effect == host.EffectWrite || ruling.Effect == host.EffectWrite || ruling.Refusal != ""):
		k.interrupt(index, call, "The node stopped")
		return
	case call.Started != nil:
	case call.Decision != nil && !call.Decision.Approved:
		k.refuse(index, call, host.ActionDenied, fmt.Sprintf("The call was denied by %s and did not run. %s",
			cmp.Or(call.Decision.By, "a person"), cmp.Or(call.Decision.Reason, "No reason was given.")))
		return
	case ruling.Refusal != "":
		k.refuse(index, call, ruling.Refusal, ruling.Detail)
		return
	default:
		started := &events.ActionStarted{Index: index, Action: call.Name, Effect: ruling.Effect, Key: k.state.NewKey(call)}
		if call.Name == SpawnAction {
			if err := k.allocateChild(batch, started, cmp.Or(ruling.Arguments, call.Effective().Arguments)); err != nil {
				k.refuse(index, call, host.ActionDenied, err.Error())
				return
			}
		}
		k.emit(started)
	}
	k.startAction(batch, index, ruling, repeat, nil)
}

// startAction has a started call run or, if resumed is set, go on after its wait.
func (k *Kernel) startAction(batch *projections.Batch, index int, ruling policy.Ruling, repeat bool, resumed *policy.Resumption) {
	call := &batch.Calls[index]
	run := RunAction{Index: index, Call: call.Call, Key: k.state.Key(batch, index), Effect: call.Started.Effect, Resumed: resumed}
	run.Call.Arguments = cmp.Or(ruling.Arguments, call.Effective().Arguments)
	if call.Approval != nil {
		run.Approved = new(k.approvedPreview(call))
	}
	if call.Started.Child != "" {
		run.Job, run.Child = k.startJob(childJob, index), k.child(call, run)
		if repeat || call.Resumes() != nil {
			run.Child.FirstSpawned = call.FirstStarted()
		}
	} else {
		run.Job = k.startJob(actionJob, index)
	}
	k.afterBarrier(run.Job, run)
	k.jobOf(index).repeat = repeat
}

func (k *Kernel) refuse(index int, call *projections.Call, class host.ActionError, detail string) {
	k.emit(&events.ActionFinished{Index: index, Action: call.Name, Error: class, Output: valid(protocol.Cut(detail, protocol.MaxShownBytes))})
}

// interrupt records the result of a call that started, but whose real result will never arrive.
func (k *Kernel) interrupt(index int, call *projections.Call, cause string) {
	finished := &events.ActionFinished{
		Index: index, Action: call.Name, Error: host.ActionUnknown,
		Output: cause + " while this call was running, so its outcome is unknown: it may or may not have taken effect. Check before you repeat it.",
	}
	if call.Started.Child != "" {
		k.stopChild(call, finished)
		return
	}
	if call.Started.Effect == host.EffectRead {
		finished.Error, finished.Output = host.ActionFailed, cause+" while this call was running, so it has no result."
	}
	finished.Unread = call.Wait != nil && call.Wait.Signal != 0
	wait := call.Wait
	if k.emit(finished); wait != nil && wait.State != "" {
		k.afterBarrier(0, AbandonAction{Call: call.Call, State: wait.State})
	}
}

// ActionResult is what came of a RunAction.
type ActionResult struct {
	Output    string
	Error     host.ActionError
	Terminate bool
	Trusted   bool
	Outage    bool
	// Whole holds all of an output that Output is a part of.
	Whole *events.Blob
	// Attachments have their data. Output refers to them.
	Attachments []protocol.Attachment
	// Recorded and Simulated are as in events.ActionFinished.
	Recorded  *events.Reuse
	Simulated bool
	// Pause is set instead of a result if the call must wait.
	Pause *policy.Pause
	// Child is the spawned thread once it has settled, and Spent what it used.
	Child *protocol.Thread
	Spent events.Spent
}

// ActionDone takes the result of a RunAction.
func (k *Kernel) ActionDone(now time.Time, id ID, result ActionResult) {
	j := k.finishJob(now, id)
	if j == nil {
		return
	}
	defer k.advance()
	call := &k.state.Run.Batch().Calls[j.index]
	finished := &events.ActionFinished{Index: j.index, Action: call.Name, Output: result.Output, Error: result.Error, Terminate: result.Terminate, Trusted: result.Trusted}
	finished.Recorded, finished.Simulated, finished.Outage = result.Recorded, result.Simulated, result.Outage
	switch {
	case result.Recorded != nil:
	case j.kind == actionJob && result.Pause != nil:
		k.emit(&events.ActionWaiting{Index: j.index, Action: call.Name, Wait: result.Pause.Wait, State: result.Pause.State})
		k.Flush()
		return
	case j.kind == actionJob && j.repeat && result.Error != "" && result.Error != host.ActionUnknown && call.Started.Effect != host.EffectRead:
		// The error only describes this attempt. A model that took it as final would call again, under a new key.
		finished.Error = host.ActionUnknown
		finished.Output = "The node stopped while this call was running, and a second try failed, so its outcome is unknown: " +
			"the first may have taken effect. Check before you repeat it. Of the second try: " + result.Output
	case j.kind != childJob:
	case result.Child == nil:
		k.stopChild(call, finished) // the spawn failed or was refused, but the child may exist
		return
	case result.Child.Status.Final():
		finished.Spent = &result.Spent
	default:
		if !j.askAgain {
			k.emit(&events.ChildWaiting{Index: j.index, Approvals: result.Child.Approvals, Waiting: result.Child.Waiting})
		}
		return
	}
	k.keepBlobs(finished, result)
	// A lone read can be repeated, so its result may wait the moment until the next barrier.
	if call.Started.Effect != host.EffectRead || len(k.jobs) > 0 {
		k.Flush()
	}
	k.emit(finished)
}

// keepBlobs stores a result's attachments, and all of its output if the event has only the first part.
func (k *Kernel) keepBlobs(finished *events.ActionFinished, result ActionResult) {
	finished.Attachments = k.keepAttachments(result.Attachments)
	if whole := result.Whole; whole != nil {
		finished.Whole = whole.Hash
		k.entry.Own = append(k.entry.Own, *whole)
	}
}
