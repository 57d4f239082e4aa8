package actors

import (
	"context"
	"sync"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/memory"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/protocol"
)

// docsTimeout is how long a run waits for a memory search before it continues without documents.
const docsTimeout = 5 * time.Second

// work is a job or a session of the kernel's that is under way.
type work struct {
	cancel  context.CancelFunc
	session *sandbox.Session
}

func (t *thread) perform(effect kernel.Effect) {
	switch e := effect.(type) {
	case kernel.StartRun:
		t.startRun(e)
	case kernel.StartCode:
		t.work[e.Session] = work{session: t.engine.config.Pool.StartCode(e.Code, sink{t, e.Session})}
	case kernel.Answer:
		if session := t.work[e.Session].session; session != nil {
			session.Answer(e.Answer)
		}
	case kernel.Cancel:
		t.end(e.ID)
	case kernel.CallModel:
		t.callModel(e)
	case kernel.RunAction:
		if t.evaluation != nil {
			t.runActionInEvaluation(e)
		} else {
			t.runAction(e)
		}
	case kernel.AbandonAction:
		t.abandonAction(e)
	case kernel.Preview:
		t.preview(e)
	case kernel.AwaitServer:
		t.awaitServer(e)
	case kernel.SearchDocs:
		t.searchDocs(e)
	case kernel.ReadAgentsMD:
		t.readAgentsMD(e)
	case kernel.SignalChild:
		t.signalChild(e.Signal)
	case kernel.StopChild:
		t.stopChild(e)
	case kernel.WakeParent:
		t.wakeParent(e)
	}
}

func (t *thread) end(id kernel.ID) {
	w := t.work[id]
	delete(t.work, id)
	if w.cancel != nil {
		w.cancel()
	}
	if w.session != nil {
		w.session.Abort()
	}
}

// job runs slow work outside the actor. What it returns is applied inside, unless the job was cancelled.
func (t *thread) job(id kernel.ID, run func(context.Context) func(now time.Time)) {
	ctx, cancel := context.WithCancel(t.ctx)
	t.work[id] = work{cancel: cancel}
	t.engine.dispatcher.Schedule(func() {
		apply := run(ctx)
		if ctx.Err() != nil {
			return
		}
		t.post(func(now time.Time) {
			if _, wanted := t.work[id]; wanted {
				delete(t.work, id)
				defer cancel()
				apply(now)
			}
		})
	})
}

type sink struct {
	thread  *thread
	session kernel.ID
}

func (s sink) Calls(calls []hostcall.Call) {
	s.thread.post(func(now time.Time) { s.thread.kernel.Calls(now, s.session, calls) })
}

func (s sink) Fault(fault hostcall.Fault) {
	s.thread.post(func(now time.Time) { s.thread.kernel.Fault(now, s.session, fault) })
}

func (t *thread) startRun(e kernel.StartRun) {
	start := func(source events.Blob) {
		t.work[e.Session] = work{session: t.engine.config.Pool.Start(source, e.Run, sink{t, e.Session})}
	}
	if source, ok := t.engine.config.Versions.CachedSource(e.Source); ok {
		start(source)
		return
	}
	t.job(e.Session, func(ctx context.Context) func(time.Time) {
		source, err := retry.Do(ctx, func() (events.Blob, error) { return t.engine.config.Versions.Source(ctx, e.Source) })
		return func(now time.Time) {
			if err != nil {
				t.kernel.Fault(now, e.Session, hostcall.Fault{Blame: hostcall.Unavailable, Detail: err.Error()})
				return
			}
			start(source)
		}
	})
}

func (t *thread) callModel(e kernel.CallModel) {
	draft := t.startDraft(e.Seq)
	state := t.kernel.State()
	request := models.Request{
		Thread: t.slot.thread, Messages: e.Messages, Actions: e.Actions, PreviousTokens: e.PreviousTokens,
		MaxOutputTokens: e.MaxOutputTokens, Attachments: e.Attachments,
		NeedsPrice: state.Settings.Budget.USD != nil,
		Priority:   state.Created.Goal.Priority,
		// A child continues its parent's work, so its first call does not count as new work.
		Fresh:  state.Parent == "" && state.Spending.Spent.ModelCalls() == 0,
		Queued: func() { draft.late(0, "the call is queued for the model's rate limit or max_concurrent") },
		Retrying: func(wait time.Duration, why string) {
			t.engine.config.Logger.Warn("the model failed; trying again", "thread", t.slot.thread, "in", wait, "error", why)
			draft.late(wait, why)
		},
	}
	if len(e.Attachments) > 0 {
		request.ReadAttachment = func(ctx context.Context, hash string) ([]byte, error) {
			return t.engine.ownBlob(ctx, t.slot.thread, hash)
		}
	}
	if !e.Aside {
		request.Text = func(text string) { draft.add(protocol.TextPiece{Text: text}) }
		request.Reasoning = func(text string) { draft.add(protocol.TextPiece{Reasoning: text}) }
		request.Reset = func() { draft.add(protocol.TextPiece{Reset: true}) }
		request.OutputSchema, request.CodeSteps = state.Settings.OutputSchema, state.Settings.CodeSteps
		if e.Again {
			// A watcher may still be reconnecting after the restart, so the reset is sent again before the first text.
			request.Reset()
			reset, text, reasoning := sync.OnceFunc(request.Reset), request.Text, request.Reasoning
			request.Text = func(piece string) { reset(); text(piece) }
			request.Reasoning = func(piece string) { reset(); reasoning(piece) }
		}
	}
	if t.evaluation != nil {
		t.callModelInEvaluation(e, request)
		return
	}
	if owner, limiter := state.Created.Goal.Owner, t.engine.config.Owners; limiter != nil && limiter.Of(owner).OnSpending() {
		t.callModelWithinLimits(e, request, owner)
		return
	}
	t.job(e.Job, func(ctx context.Context) func(time.Time) {
		set := t.engine.config.Models()
		reply := set.Complete(ctx, e.Model, request)
		return func(now time.Time) { t.modelDone(now, e.Job, reply, set.Fingerprint(e.Model)) }
	})
}

// modelDone logs the model's fingerprint with an actor's first reply, and whenever it changes.
func (t *thread) modelDone(now time.Time, job kernel.ID, reply events.ModelReplied, fingerprint string) {
	if reply.Fingerprint = ""; fingerprint != t.fingerprint {
		reply.Fingerprint, t.fingerprint = fingerprint, fingerprint
	}
	t.draft = nil
	t.kernel.ModelDone(now, job, reply)
}

func (t *thread) searchDocs(e kernel.SearchDocs) {
	search := t.engine.config.Memory.Search
	if t.kernel.State().Settings.Agent == mission.Agent {
		search = t.engine.config.Memory.SearchForMission
	}
	t.job(e.Job, func(ctx context.Context) func(time.Time) {
		if found, recorded := t.evaluation.recordedDocs(ctx, e.Query.Query); recorded {
			return func(now time.Time) { t.kernel.DocsDone(now, e.Job, found) }
		}
		ctx, cancel := context.WithTimeout(ctx, docsTimeout)
		defer cancel()
		documents, err := search(ctx, e.Query)
		found := events.DocsRetrieved{Docs: memory.Docs(documents)}
		if err != nil {
			found.Error = err.Error()
		}
		return func(now time.Time) { t.kernel.DocsDone(now, e.Job, found) }
	})
}

func (t *thread) readAgentsMD(e kernel.ReadAgentsMD) {
	t.job(e.Job, func(ctx context.Context) func(time.Time) {
		text, err := t.engine.config.Actions().AgentsMD(ctx, e.Workspace)
		if err != nil && ctx.Err() == nil {
			t.engine.config.Logger.Warn("cannot read AGENTS.md; the run goes on without it", "thread", t.slot.thread, "error", err)
		}
		return func(now time.Time) { t.kernel.AgentsMDDone(now, e.Job, text) }
	})
}
