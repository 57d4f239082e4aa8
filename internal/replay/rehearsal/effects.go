package rehearsal

import (
	"context"
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/protocol"
)

// job is an effect that waits its turn, so that a cue can come while it is in flight.
type job struct {
	id  kernel.ID
	run func(context.Context)
}

func (r *Rehearsal) enqueue(id kernel.ID, run func(context.Context)) {
	r.jobs = append(r.jobs, job{id, run})
}

func (r *Rehearsal) perform(effect kernel.Effect) {
	switch e := effect.(type) {
	case kernel.StartRun:
		r.sessions[e.Session] = r.loop.Start(r.loop.Source, e.Run, sink{r.inbox, e.Session, e.Run.Alone})
	case kernel.StartCode:
		r.sessions[e.Session] = r.loop.Pool.StartCode(e.Code, sink{r.inbox, e.Session, false})
	case kernel.Answer:
		r.sessions[e.Session].Answer(e.Answer)
	case kernel.Cancel:
		r.cancel(e.ID)
	case kernel.CallModel:
		r.callModel(e)
	case kernel.RunAction:
		r.enqueue(e.Job, func(ctx context.Context) { r.runAction(ctx, e) })
	case kernel.Preview:
		r.enqueue(e.Job, func(context.Context) { r.kernel.PreviewDone(r.now(), e.Job, policy.Preview{}, nil) })
	case kernel.SearchDocs:
		docs := r.world.scenario.Docs
		r.enqueue(e.Job, func(context.Context) {
			r.kernel.DocsDone(r.now(), e.Job, events.DocsRetrieved{Docs: docs[:min(len(docs), e.Query.Limit)]})
		})
	}
}

func (r *Rehearsal) cancel(id kernel.ID) {
	r.jobs = slices.DeleteFunc(r.jobs, func(j job) bool { return j.id == id })
	if session := r.sessions[id]; session != nil {
		session.Abort()
		delete(r.sessions, id)
	}
}

func (r *Rehearsal) callModel(e kernel.CallModel) {
	request, model := Request{Messages: slices.Clone(e.Messages), Actions: e.Actions, Aside: e.Aside}, ""
	if e.Aside {
		model = asideModel
	}
	r.Requests = append(r.Requests, request)
	r.enqueue(e.Job, func(ctx context.Context) {
		reply := r.world.models.Complete(ctx, model, models.Request{Thread: threadID, Messages: request.Messages, Actions: request.Actions})
		r.kernel.ModelDone(r.now(), e.Job, reply)
	})
}

func (r *Rehearsal) runAction(ctx context.Context, e kernel.RunAction) {
	ran := r.world.catalog.Run(ctx, actions.Invocation{
		Thread: threadID, Action: e.Call.Name, Arguments: e.Call.Arguments, Key: e.Key, Effect: e.Effect, Grant: r.kernel.State().Settings.Grant,
		Resumed: e.Resumed,
	})
	ran.Memory.Release()
	result := ran.ForKernel()
	if e.Child != nil {
		// A scenario's spawn_thread stands for a child that costs nothing.
		result.Child = &protocol.Thread{Status: host.StatusCompleted}
	}
	r.kernel.ActionDone(r.now(), e.Job, result)
}

// receive gives the kernel one call or fault, so that a cue falls in the same place however they were batched.
func (r *Rehearsal) receive(ctx context.Context) {
	switch m := r.inbox.take(ctx); {
	case r.sessions[m.session] == nil:
	case m.fault == nil:
		r.kernel.Calls(r.now(), m.session, []hostcall.Call{m.call})
	default:
		r.Runaway = r.Runaway || m.alone && m.fault.Blame == hostcall.SourceFault
		r.kernel.Fault(r.now(), m.session, *m.fault)
	}
}
