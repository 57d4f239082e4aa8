package actors

import (
	"context"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

func (t *thread) invocation(call host.Call) actions.Invocation {
	state, rights := t.kernel.State(), t.kernel.Rights()
	return actions.Invocation{
		Thread: state.ID, Action: call.Name, Arguments: call.Arguments, Labels: state.Created.Goal.Labels,
		Workspace: rights.Workspace, Owner: state.Created.Goal.Owner, MemoryScope: state.Created.Goal.Scope(), Grant: rights.Grant,
	}
}

func (t *thread) runAction(e kernel.RunAction) {
	call := t.invocation(e.Call)
	call.Key, call.Effect, call.WholeBytes = e.Key, e.Effect, t.kernel.State().Run.WholeOutputBytes()
	call.Approved, call.Resumed = e.Approved, e.Resumed
	if batch := t.kernel.State().Run.Batch(); batch != nil {
		seq := batch.Seq
		call.Progress = func(text string) {
			piece := protocol.TextPiece{Seq: seq, Action: call.Action, Progress: text}
			t.progress.Store(&piece)
			t.engine.config.Text(call.Thread, piece)
		}
	}
	t.job(e.Job, func(ctx context.Context) func(time.Time) {
		// This node owned the partition at the barrier, but it may have been frozen and replaced since.
		if _, err := retry.Do(ctx, t.stillOwned); err != nil {
			return nil
		}
		var spawned *spawn
		if e.Child != nil {
			spawned = &spawn{engine: t.engine, child: *e.Child}
			ctx = context.WithValue(ctx, spawnKey{}, spawned)
		} else if t.engine.router != nil {
			began := new(time.Now())
			t.began.Store(began, nil)
			defer t.began.Delete(began)
		}
		ran := t.engine.config.Actions().Run(ctx, call)
		result := ran.ForKernel()
		if spawned != nil {
			if reply := spawned.reply.Load(); reply != nil {
				result.Child, result.Spent = &reply.Thread, reply.Spent
			}
		}
		if ran.Memory == nil {
			return func(now time.Time) { t.kernel.ActionDone(now, e.Job, result) }
		}
		// A large output counts against the node's budget until it is on disk, or the job is cancelled.
		keep := context.AfterFunc(ctx, ran.Memory.Release)
		return func(now time.Time) {
			t.kernel.ActionDone(now, e.Job, result)
			if keep() {
				t.whenStored(t.kernel.Flush(), Reply{}, func(Reply, error) { ran.Memory.Release() })
			}
		}
	})
}

func (t *thread) stillOwned() (struct{}, error) {
	if t.log.Err() != nil || !t.valid() {
		return struct{}{}, store.ErrFenced
	}
	return struct{}{}, nil
}

func (t *thread) preview(e kernel.Preview) {
	call := t.invocation(e.Call)
	t.job(e.Job, func(ctx context.Context) func(time.Time) {
		preview, err := t.engine.config.Actions().Preview(ctx, call)
		return func(now time.Time) { t.kernel.PreviewDone(now, e.Job, preview, err) }
	})
}

func (t *thread) awaitServer(e kernel.AwaitServer) {
	agent, draft := t.kernel.State().Settings.Agent, t.startDraft(0)
	t.job(e.Job, func(ctx context.Context) func(time.Time) {
		t.engine.awaitAgent(ctx, agent)
		t.engine.config.Actions().Await(ctx, e.Action, func(why string) {
			t.engine.config.Logger.Warn("an approved call waits for its server", "thread", t.slot.thread, "error", why)
			draft.late(0, why)
		})
		return func(now time.Time) {
			if t.draft == draft {
				t.draft = nil
			}
			t.kernel.ServerUp(now, e.Job)
		}
	})
}

func (t *thread) abandonAction(e kernel.AbandonAction) {
	config, call := &t.engine.config, t.invocation(e.Call)
	t.deliver(func(ctx context.Context) {
		if err := config.Actions().Abandon(ctx, call, e.State); err != nil {
			config.Logger.Warn("cannot cancel a tool's task", "thread", call.Thread, "action", call.Action, "error", err)
		}
	})
}
