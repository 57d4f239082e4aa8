package kernel

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/schema"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const (
	// stopGrace is how long an orchestrator has to return by itself after a stop.
	stopGrace = 250 * time.Millisecond
	// detailBytes bounds the sentence that explains a failure.
	detailBytes = 4000
)

func failure(reason host.Reason, verdict events.Verdict, detail string) events.RunEnded {
	return events.RunEnded{Status: host.StatusFailed, Reason: reason, Verdict: verdict, Detail: valid(protocol.Cut(detail, detailBytes))}
}

// end has the run end once its actions in flight have: their results belong in the history.
func (k *Kernel) end(ended events.RunEnded) {
	k.endSessions()
	k.ending = &ended
}

// fault ends a run that its own source has broken, and has the thread rescued if it can be.
func (k *Kernel) fault(reason host.Reason, detail string) { k.end(k.faulted(reason, detail)) }

func (k *Kernel) faulted(reason host.Reason, detail string) events.RunEnded {
	started := k.state.Run.Started
	ended := failure(reason, events.VerdictFault, fmt.Sprintf("Orchestrator version %d failed: %s", started.Version, detail))
	switch replaying := k.orchestrator != nil && k.orchestrator.tape.Next() != nil; {
	case replaying && started.Engine != k.world.Engine():
		ended.Verdict, ended.Next = events.VerdictNeutral, events.CauseEngine
	case started.Version > 0 && k.state.Settings.Evaluation == nil: // an evaluation must see the fault
		ended.Next = events.CauseRescue
	}
	return ended
}

func (k *Kernel) returned(outcome host.Outcome) {
	ended := k.judge(outcome)
	ended.Returned = Returned(outcome)
	k.end(ended)
}

// judge turns the orchestrator's outcome into the run's end. A claimed reason is accepted only if the log
// supports it.
func (k *Kernel) judge(outcome host.Outcome) events.RunEnded {
	switch breach := k.outcomeBreach(outcome); {
	case breach != "":
		return k.faulted(host.ReasonPlannerContract, breach)
	case outcome.Status == host.StatusCompleted:
		return k.judgeAnswer(valid(outcome.Answer))
	case outcome.Status == host.StatusStopped:
		return events.RunEnded{Status: host.StatusStopped, Verdict: events.VerdictSuspect, Detail: "The orchestrator stopped of its own accord."}
	}
	return k.judgeFailure(outcome)
}

// outcomeBreach says which rule of the host an outcome breaks, if any.
func (k *Kernel) outcomeBreach(outcome host.Outcome) string {
	switch final := k.state.Run.Final; {
	case !outcome.Status.Final():
		return fmt.Sprintf("Run returned the status %.40q; return host.Completed, host.Failed or host.Stopped", outcome.Status)
	case final != "" && final != outcome.Status:
		return fmt.Sprintf("Run returned %s after moving to the final status %s", outcome.Status, final)
	case outcome.Status == host.StatusCompleted && strings.TrimSpace(outcome.Answer) == "":
		return "Run returned a blank answer"
	}
	return ""
}

func (k *Kernel) judgeAnswer(answer string) events.RunEnded {
	if len(answer) > protocol.MaxAnswerBytes {
		return failure(host.ReasonInvalidOutput, events.VerdictSuspect,
			fmt.Sprintf("The answer has %d bytes; the limit is %d.", len(answer), protocol.MaxAnswerBytes))
	}
	ended := events.RunEnded{Status: host.StatusCompleted, Answer: answer, Verdict: events.VerdictAnswer}
	if outputSchema := k.state.Settings.OutputSchema; outputSchema != "" {
		output, err := schema.Output(outputSchema, answer)
		if err == nil {
			err = protocol.CheckDepth("the answer", output)
		}
		if err != nil {
			return failure(host.ReasonInvalidOutput, events.VerdictSuspect, "The answer does not fit the output schema: "+err.Error())
		}
		ended.Output = output
	}
	return ended
}

func (k *Kernel) judgeFailure(outcome host.Outcome) events.RunEnded {
	detail := outcome.Detail
	if strings.TrimSpace(detail) == "" {
		detail = "The orchestrator gave no detail."
	}
	modelError := k.state.Run.ModelError
	switch reason := outcome.Reason; reason {
	case host.ReasonIterationLimit, host.ReasonWallClockLimit, host.ReasonTokenBudget, host.ReasonCostBudget:
		if exhausted := k.exhausted(false); exhausted != "" {
			return k.overBudget(exhausted)
		}
	case host.ReasonModelUnavailable, host.ReasonModelAuth, host.ReasonModelError:
		switch {
		case modelError == host.ModelAuth:
			return failure(host.ReasonModelAuth, events.VerdictNeutral, detail)
		case modelError == host.ModelUnavailable || modelError == host.ModelStaleSurface && usedFreshActions(k.state.Run):
			return failure(host.ReasonModelUnavailable, events.VerdictNeutral, detail)
		case modelError == host.ModelInvalid && k.state.NeedsAttachment(): // any user can send a file that the model rejects
			return failure(host.ReasonModelError, events.VerdictNeutral, detail)
		case modelError != "" || reason == host.ReasonModelError:
			return failure(host.ReasonModelError, events.VerdictSuspect, detail)
		}
	case host.ReasonNoProgress, host.ReasonCodeErrors, host.ReasonActionErrors, host.ReasonInvalidOutput:
		return failure(reason, events.VerdictSuspect, detail)
	default:
	}
	return failure(host.ReasonGaveUp, events.VerdictSuspect, detail)
}

// usedFreshActions reports whether a run called GetActions between its last two requests. If the list was still
// stale, the orchestrator is not to blame.
func usedFreshActions(run *projections.Run) bool {
	listed, fresh := "", false
	for _, step := range run.Steps {
		switch body := step.Event.Body.(type) {
		case *events.ActionsListed:
			listed = body.Surface
		case *events.ModelRequested:
			fresh, listed = body.Surface == listed, ""
		}
	}
	return fresh
}

// stepStop cancels what is in flight, and gives the orchestrator a moment to return.
func (k *Kernel) stepStop() bool {
	if k.state.Parent != "" && !k.proceed() {
		return false
	}
	if k.stopBy.IsZero() {
		if !k.cancelCalls("The thread was stopped") {
			return false
		}
		k.stopBy = k.now.Add(stopGrace)
	}
	if k.orchestrator != nil && k.state.Run.Pending() == nil && k.now.Before(k.stopBy) {
		k.answer(k.orchestrator)
		return false
	}
	ended := events.RunEnded{Status: host.StatusStopped, Verdict: events.VerdictNeutral}
	if k.ending != nil {
		ended.Returned = k.ending.Returned
	}
	return k.endRun(ended)
}

// cancelCalls cancels every job and gives every call in flight a result, which voids its approval.
// It returns false while children are being stopped. Their calls get results when they have.
func (k *Kernel) cancelCalls(cause string) bool {
	// Only a running thread is recovered, and after a crash this one must stop its children again.
	if len(k.children()) > 0 && (k.draining || !k.proceed()) {
		k.Flush()
		return false
	}
	notStarted := k.cancelJobs(func(j *job) bool { return j.kind != stopJob })
	run := k.state.Run
	if step := run.Pending(); step != nil {
		if answer := cancelled(step.Event.Body, cause); answer != nil {
			k.emit(answer)
		} else if step.Batch != nil {
			for i := range step.Batch.Calls {
				switch call := &step.Batch.Calls[i]; {
				case call.Result != nil || k.jobOf(i) != nil:
				case call.Started == nil || slices.Contains(notStarted, i) && call.Started.Effect == host.EffectWrite && call.Wait == nil:
					k.refuse(i, call, host.ActionSkipped, cause+" before this call began, so it did not run.")
				default:
					k.interrupt(i, call, cause)
				}
			}
		}
	}
	if k.hasJob(stopJob) {
		return false
	}
	if run.Code() != nil {
		k.failCode(cause + " while the code was running.")
	}
	return true
}

// endRun ends the open run now and returns true, or returns false and ends it once its children have stopped.
func (k *Kernel) endRun(ended events.RunEnded) bool {
	k.end(ended)
	if !k.cancelCalls("The run ended") {
		return false
	}
	k.run = run{}
	ended = k.holdForReview(k.excuseOutage(k.afterRollback(ended)))
	this := k.state.Run
	ended.Version = this.Started.Version
	k.emit(&ended)

	record := k.runRecord(this, k.now)
	record.Sampled = this.Answer != nil && k.sampled()
	k.entry.Runs = append(k.entry.Runs, record)
	k.Flush()
	if ended.Next == "" {
		k.publishResult()
	}
	return true
}
