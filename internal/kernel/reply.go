package kernel

import (
	"fmt"
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
)

const replyInstructions = "[The call of %s is held up until a person decides on an approval. Reply in plain text to what the user writes meanwhile. " +
	"You can make no call until then, and a message can neither approve, change nor cancel the call, so do not say that it has been done.]"

// stepWait is the move of a batch that has nothing under way. The thread waits, but if a user has written while a call
// or a child waits for approval, the model replies first. With no budget left for that, the message waits too.
func (k *Kernel) stepWait(batch *projections.Batch) bool {
	held := slices.IndexFunc(batch.Calls, func(c projections.Call) bool {
		return c.Undecided() || c.Waiting != nil && len(c.Waiting.Approvals) > 0
	})
	if held < 0 || !k.state.Unanswered() || k.exhausted(true) != "" {
		k.parkOrSleep()
		return false
	}
	instructions := host.User(fmt.Sprintf(replyInstructions, batch.Calls[held].Name))
	if !k.proceed() {
		return false
	}
	k.emit(&events.ModelRequested{Aside: true, Waiting: true, Add: []host.Message{instructions}})
	return true
}

// stepReply makes the model call for that reply. If it fails, the approval still waits.
func (k *Kernel) stepReply() bool {
	if k.hasJob(replyJob) || !k.proceed() {
		return false
	}
	request, _ := k.state.Run.Request()
	call := CallModel{Seq: k.state.Run.Replying, Model: k.state.Settings.Model, Messages: request.Messages, Aside: true}
	if ended := k.fitToBudget(&call, 0); ended != nil {
		k.emit(&events.ModelReplied{Error: host.ModelStopped, Detail: "Too little of the budget is left for a reply."})
		return true
	}
	call.Job = k.startJob(replyJob, -1)
	k.afterBarrier(call.Job, call)
	return false
}
