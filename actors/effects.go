package actors

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/memory"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// signalTimeout is how long a signal to a child is retried. A child that misses a stop learns of it when it next
// runs.
const signalTimeout = time.Minute

// signalReplyTimeout is how long a reply waits for those signals to arrive.
const signalReplyTimeout = 5 * time.Second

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

// signalChild delivers a signal in the background, because the actor may stop before it arrives.
func (t *thread) signalChild(signal protocol.Signal) {
	e := t.engine
	t.deliver(func(ctx context.Context) {
		_, err := e.DoWithRetry(ctx, signalCommand(signal))
		if err != nil && e.ctx.Err() == nil && !errors.Is(err, protocol.ErrNotFound) && !errors.Is(err, protocol.ErrConflict) {
			e.config.Logger.Warn("cannot signal a child", "thread", signal.ID, "signal", signal.Signal, "error", err)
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

// deliver sends a signal to a child or a tool, which may outlast the actor.
func (t *thread) deliver(send func(context.Context)) {
	e, delivered := t.engine, make(chan struct{})
	t.deliveries = append(t.deliveries, delivered)
	e.background.Go(func() {
		defer t.post(func(time.Time) {
			t.deliveries = slices.DeleteFunc(t.deliveries, func(c chan struct{}) bool { return c == delivered })
		})
		defer close(delivered)
		ctx, cancel := context.WithTimeout(e.ctx, signalTimeout)
		defer cancel()
		send(ctx)
	})
}

// afterChildren delays a reply until the thread's children and tools have received the signals forwarded to them. A
// temporary node exits as soon as it has replied, which would lose those signals.
func (t *thread) afterChildren(done Done) Done {
	return func(reply Reply, err error) {
		if len(t.deliveries) == 0 {
			done(reply, err)
			return
		}
		passing := slices.Clone(t.deliveries)
		go func() {
			ctx, cancel := context.WithTimeout(t.engine.ctx, signalReplyTimeout)
			defer cancel()
			for _, delivered := range passing {
				select {
				case <-delivered:
				case <-ctx.Done():
				}
			}
			done(reply, err)
		}()
	}
}

func (t *thread) stopChild(e kernel.StopChild) {
	t.job(e.Job, func(ctx context.Context) func(time.Time) {
		ctx, cancel := context.WithTimeout(ctx, signalTimeout)
		defer cancel()
		reply, err := t.engine.DoWithRetry(ctx, signalCommand(protocol.Signal{ID: e.Child, Signal: protocol.SignalStop}))
		spent := &reply.Spent
		if err != nil && !errors.Is(err, protocol.ErrNotFound) { // a child that was never created has spent nothing
			spent = nil
		}
		return func(now time.Time) { t.kernel.ChildStopped(now, e.Job, spent) }
	})
}

func signalCommand(signal protocol.Signal) Command {
	return Command{Op: OpSignal, Thread: signal.ID, Signal: &signal}
}

func (t *thread) wakeParent(e kernel.WakeParent) {
	t.job(e.Job, func(ctx context.Context) func(time.Time) {
		moved := Command{Op: OpChildMoved, Thread: e.Parent, Child: t.slot.thread, Fresh: e.Fresh}
		reply, _ := t.engine.DoWithRetry(ctx, moved) // if the parent is missing, the orders are empty and the child stops
		return func(now time.Time) { t.kernel.ParentAwake(now, e.Job, reply.Orders) }
	})
}
