package actors

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/evaluation/playback"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/protocol"
)

const (
	// simulatedOutput is a bare success, so that the model carries on as it would have.
	simulatedOutput = "OK"
	// OverAllowance is the detail of a model call that an evaluation's budget cannot pay for.
	OverAllowance = "The evaluation's budget is used up."
)

// Setup is the agents and models of a configuration.
type Setup struct {
	Agents map[string]*policy.Agent
	Models *models.Set
}

// evaluationRun is what the actor of an evaluation's thread keeps. It is also that thread's kernel.World: the code,
// agents and models are the evaluation's, and the actions are always those in service.
type evaluationRun struct {
	world
	mark *events.Evaluation
	// candidate is nil if the thread runs on the configuration in service. If it could not be built, broken says why.
	candidate *Setup
	broken    error
	// paid is what the thread's own calls of the model have cost. Only the actor touches it.
	paid protocol.Usage

	playback *playback.Playback
	// reading guards read, the number of recordings that playback has.
	reading sync.Mutex
	read    int
}

// newEvaluationRun loads what a thread with these events needs before its kernel can run.
func (e *Engine) newEvaluationRun(ctx context.Context, mark *events.Evaluation, log []events.Event) (*evaluationRun, error) {
	run := &evaluationRun{world: world{e.config.Versions, e}, mark: mark, playback: playback.New(log), paid: playback.Paid(log)}
	for _, code := range mark.Code {
		if _, known := e.prepared.Load(code.Source); known {
			continue
		}
		source, err := e.config.Versions.Source(ctx, code.Source)
		if err == nil {
			err = e.config.Versions.Prepare(ctx, source)
		}
		if err != nil && !errors.Is(err, protocol.ErrInvalid) { // a run reports source that no longer compiles
			return nil, err
		}
		e.prepared.Store(code.Source, nil)
	}
	if mark.Config != "" {
		// The thread must still open if the candidate's files have gone.
		run.candidate, run.broken = e.config.Candidate(ctx, mark.Config)
	}
	return run, nil
}

// Surroundings hashes what a run with these settings would be shown that no configuration holds: the
// descriptions that its tools' servers give, and its workspace's AGENTS.md.
func (e *Engine) Surroundings(ctx context.Context, settings events.Settings) string {
	catalog := e.config.Actions()
	catalog.Prepare(ctx)
	var agentsMD string
	if settings.Workspace != "" {
		agentsMD, _ = catalog.AgentsMD(ctx, settings.Workspace) // a run goes on without a file that cannot be read
	}
	return events.Hash([]byte(catalog.View(settings.Grant).Offer().Blob.Hash + agentsMD))
}

// Pick implements kernel.World.
func (r *evaluationRun) Pick(orchestrator string, _ *int, _ string) events.Code {
	if code, named := r.mark.Code[cmp.Or(orchestrator, protocol.MainOrchestrator)]; named {
		return code
	}
	return r.world.Pick(orchestrator, new(0), "") // it had no deploy when the evaluation began
}

// RolledBack implements kernel.World. The run stays on the code that is being evaluated.
func (*evaluationRun) RolledBack(int) bool { return false }

// OnProbation implements kernel.World.
func (*evaluationRun) OnProbation(int) bool { return false }

// Agent implements kernel.World.
func (r *evaluationRun) Agent(name string) *policy.Agent {
	if r.candidate != nil {
		return r.candidate.Agents[name]
	}
	return r.world.Agent(name)
}

// Cost implements kernel.World.
func (r *evaluationRun) Cost(model string, usage protocol.Usage) float64 {
	return r.models().Cost(model, usage)
}

func (r *evaluationRun) models() *models.Set {
	if r.candidate != nil {
		return r.candidate.Models
	}
	return r.engine.config.Models()
}

// readRecordings reads those that have not been read yet. A thread that is only being inspected never needs them.
func (r *evaluationRun) readRecordings(ctx context.Context) error {
	r.reading.Lock()
	defer r.reading.Unlock()
	for ; r.read < len(r.mark.Recordings); r.read++ {
		recording := r.mark.Recordings[r.read]
		log, err := retry.Do(ctx, func() ([]events.Event, error) { return r.engine.Log(ctx, recording.Thread, 0) })
		if err == nil {
			err = r.playback.Add(log, recording.Replies)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// startsEvaluation reports whether a command would create an evaluation's thread, which takes preparation.
func (t *thread) startsEvaluation(r *request) bool {
	return r.Op == OpSubmit && r.Created != nil && r.Created.Settings.Evaluation != nil && t.kernel.State().Seq == 0
}

// createEvaluation prepares outside the actor, and holds later commands back until it has.
// It reads the recordings first, so that no copy is made of a thread that has just been deleted.
func (t *thread) createEvaluation(r *request) {
	var run *evaluationRun
	t.prepare(r, func() (err error) {
		if run, err = t.engine.newEvaluationRun(t.ctx, r.Created.Settings.Evaluation, nil); err != nil {
			return err
		}
		return run.readRecordings(t.ctx)
	}, func(now time.Time) error {
		k, err := kernel.Load(run, t.slot.thread, nil, nil)
		if err == nil {
			created := *r.Created
			created.Nonce = cmp.Or(created.Nonce, randomNonce())
			t.kernel, t.evaluation = k, run
			err = k.Create(now, created)
		}
		for _, event := range r.Events {
			if err == nil {
				err = k.Signal(now, event)
			}
		}
		return err
	})
}

// callModelInEvaluation reuses the recorded reply to an unchanged request. Otherwise it asks the model, if the allowance can pay.
func (t *thread) callModelInEvaluation(e kernel.CallModel, request models.Request) {
	run := t.evaluation
	set := run.models()
	fingerprint := set.Fingerprint(e.Model)
	key := playback.RequestKey(t.kernel.State(), fingerprint)
	affordable := run.limitReply(t.allowanceLeft(), e, &request)
	t.job(e.Job, func(ctx context.Context) func(time.Time) {
		reply := events.ModelReplied{Error: host.ModelUnavailable, Detail: OverAllowance}
		if err := cmp.Or(run.broken, run.readRecordings(ctx)); err != nil {
			reply.Detail = "The evaluation cannot go on: " + err.Error()
		} else if recorded, found := run.playback.Reply(key); found {
			reply = recorded
		} else if affordable {
			reply = set.Complete(ctx, e.Model, request)
			if reply.Finish == host.FinishLength && request.MaxOutputTokens != e.MaxOutputTokens && reply.Usage.OutputTokens >= request.MaxOutputTokens {
				reply = events.ModelReplied{Model: reply.Model, Usage: reply.Usage, Error: host.ModelUnavailable, Detail: OverAllowance}
			}
		}
		return func(now time.Time) {
			if reply.Recorded == nil {
				run.paid = run.paid.Add(reply.Usage)
			}
			t.modelDone(now, e.Job, reply, fingerprint)
		}
	})
}

// allowanceLeft counts children in full, even for the replies that they reused.
func (t *thread) allowanceLeft() protocol.Budget {
	return t.evaluation.mark.Allowance.Less(t.evaluation.paid.Add(t.kernel.State().Spending.ChildUsage))
}

// limitReply bounds a reply by what the allowance can still pay for, and reports whether it can pay for any.
func (r *evaluationRun) limitReply(left protocol.Budget, e kernel.CallModel, request *models.Request) bool {
	if left.Tokens == nil && left.USD == nil {
		return true
	}
	input, output := protocol.Usage{InputTokens: e.LikelyTokens()}, float64(math.MaxInt32)
	if left.Tokens != nil {
		output = float64(*left.Tokens - input.InputTokens)
	}
	if price := r.Cost(e.Model, protocol.Usage{OutputTokens: 1}); left.USD != nil && price > 0 {
		output = min(output, (*left.USD-r.Cost(e.Model, input))/price)
	}
	request.MaxOutputTokens = min(int(output), cmp.Or(e.MaxOutputTokens, math.MaxInt32))
	return output >= 1
}

// runActionInEvaluation gives a call its recorded result. Without one, a read runs and all else is simulated.
// This is the only way from an evaluation's thread to an action.
func (t *thread) runActionInEvaluation(e kernel.RunAction) {
	run, state := t.evaluation, t.kernel.State()
	calls := state.Run.Batch().Calls
	if e.Child != nil {
		// Each call of the batch may be a child, and the parent needs a share too.
		mark := *run.mark
		mark.Allowance = t.allowanceLeft().Share(len(calls) + 1)
		e.Child.Created.Settings.Evaluation = &mark
		t.runAction(e)
		return
	}
	// Only a read that really ran has waited. A question is really asked, since the case's next message answers it.
	if e.Resumed != nil || e.Call.Name == actions.AskUser && e.Effect == host.EffectRead {
		t.runAction(e)
		return
	}
	key := playback.CallKey(state, calls[e.Index].Call)
	t.job(e.Job, func(ctx context.Context) func(time.Time) {
		result, found, err := run.recordedResult(ctx, key)
		return func(now time.Time) {
			switch {
			case err != nil:
				result = kernel.ActionResult{Error: host.ActionFailed, Output: "The recorded result cannot be read: " + err.Error()}
			case found:
			case e.Effect == host.EffectRead:
				t.runAction(e)
				return
			default:
				result = kernel.ActionResult{Output: simulatedOutput, Simulated: true}
			}
			t.kernel.ActionDone(now, e.Job, result)
		}
	})
}

func (r *evaluationRun) recordedResult(ctx context.Context, key playback.Key) (result kernel.ActionResult, found bool, err error) {
	if err := r.readRecordings(ctx); err != nil {
		return result, false, err
	}
	recorded, found := r.playback.Result(key)
	result = kernel.ActionResult{
		Output: recorded.Output, Error: recorded.Error, Terminate: recorded.Terminate, Trusted: recorded.Trusted, Recorded: recorded.Recorded,
	}
	if result.Attachments, err = r.engine.LoadAttachments(ctx, recorded.Thread, recorded.Attachments); err == nil && recorded.Whole != "" {
		result.Whole = &events.Blob{Hash: recorded.Whole}
		result.Whole.Data, err = r.engine.ownBlob(ctx, recorded.Thread, recorded.Whole)
	}
	return result, found, err
}

// recordedDocs returns what a recording found for a query. Memory may by now hold what that very thread wrote.
// It returns false for an ordinary thread, whose run is nil.
func (r *evaluationRun) recordedDocs(ctx context.Context, query string) (events.DocsRetrieved, bool) {
	if r == nil || r.readRecordings(ctx) != nil {
		return events.DocsRetrieved{}, false
	}
	return r.playback.Docs(query)
}
