package kernel

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// maxDocs bounds what one RetrieveDocs returns.
const maxDocs = 20

func (k *Kernel) callModel(seq int) bool {
	request, _ := k.state.Run.Request()
	call := CallModel{
		Seq: seq, Model: k.model(), Messages: request.Messages, Aside: request.Aside, PreviousTokens: request.PreviousTokens,
		Again: seq <= k.stored, Attachments: k.state.Shown(request.Messages),
	}
	if request.Surface != "" {
		offer := k.view().Offer()
		if offer.Blob.Hash != request.Surface {
			k.emit(&events.ModelReplied{Error: host.ModelStaleSurface, Detail: "The actions have changed since GetActions."})
			return true
		}
		if call.Actions = offer.Surface; len(request.Only) > 0 {
			call.Actions = offer.Surface.Only(request.Only)
		}
	}
	if ended := k.fitToBudget(&call, request.Added); ended != nil {
		k.end(*ended)
		return true
	}
	call.Job = k.startJob(callJob, 0)
	k.afterBarrier(call.Job, call)
	return false
}

// ModelDone takes the reply to a CallModel.
func (k *Kernel) ModelDone(now time.Time, job ID, reply events.ModelReplied) {
	if k.finishJob(now, job) == nil {
		return
	}
	if len(reply.Calls) > protocol.MaxCalls {
		reply = events.ModelReplied{
			Model: reply.Model, Usage: reply.Usage, Error: host.ModelInvalid,
			Detail: fmt.Sprintf("The model's reply holds %d calls; the limit is %d.", len(reply.Calls), protocol.MaxCalls),
		}
	}
	reply.Calls = slices.Clone(reply.Calls)
	// Blank arguments mean {}, so a call that was cut before its first byte would run without them.
	if last := len(reply.Calls) - 1; last >= 0 && reply.Finish == host.FinishLength && strings.TrimSpace(reply.Calls[last].Arguments) == "" {
		reply.Calls[last].Arguments = "{"
	}
	for i := range reply.Calls {
		reply.Calls[i].ID = projections.FreshCallID(reply.Calls[i].ID, k.state.Seq+1, i, func(id string) bool {
			return k.state.History.HasCall(id) || slices.ContainsFunc(reply.Calls[:i], func(c host.Call) bool { return c.ID == id })
		})
	}
	k.emit(&reply)
	k.advance()
}

// ModelRefused answers a CallModel that was not made, because the thread's owner has reached a limit on spending.
// That ends the run, unless the call was for a reply during a wait.
func (k *Kernel) ModelRefused(now time.Time, job ID, reason host.Reason, detail string) {
	switch j := k.finishJob(now, job); {
	case j == nil:
		return
	case j.kind == replyJob:
		k.emit(&events.ModelReplied{Error: host.ModelStopped, Detail: detail})
	default:
		k.end(failure(reason, events.VerdictNeutral, detail))
	}
	k.advance()
}

func (k *Kernel) searchDocs(asked *events.DocsRequested) bool {
	if asked.Limit <= 0 || !k.world.HasMemory() {
		k.emit(&events.DocsRetrieved{})
		return true
	}
	k.do(SearchDocs{
		Job:   k.startJob(callJob, 0),
		Query: protocol.MemoryQuery{Query: asked.Query, Scope: k.state.Created.Goal.Scope(), Limit: min(asked.Limit, maxDocs)},
	})
	return false
}

// DocsDone takes what a SearchDocs found.
func (k *Kernel) DocsDone(now time.Time, job ID, found events.DocsRetrieved) {
	if k.finishJob(now, job) != nil {
		k.emit(&found)
		k.advance()
	}
}
