package kernel

import (
	"maps"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/projections"
)

// maxLostWorkers is how many workers in a row a run may lose before the node is blamed. It is high because a run
// loses its worker whenever another run in that worker crashes it.
const maxLostWorkers = 500

// session is an orchestrator or a code step, executing in a worker. It starts
// only when the next move is its own, and first replays the steps logged so far.
type session struct {
	id   ID
	tape Tape
	// answered counts the steps that need no further answer.
	answered int
	// budget is what the last view showed.
	budget events.BudgetChecked
}

// stepSession lets the orchestrator, or its code step, make the next move.
func (k *Kernel) stepSession() bool {
	run := k.state.Run
	code := run.Code()
	if k.orchestrator == nil && k.awaitAgentsMD() {
		return false
	}
	switch {
	case code == nil && k.orchestrator == nil:
		k.orchestrator = &session{id: k.newID(), tape: NewTape(run), answered: len(run.Steps)}
		start := k.orchestrator.tape.Start(k.surfaces)
		start.Alone, k.alone = k.alone, false
		k.do(StartRun{Session: k.orchestrator.id, Source: run.Started.Source, Run: start})
	case code == nil:
		k.answer(k.orchestrator)
	case !k.Rights().CodeSteps:
		k.failCode("code steps are turned off for this agent; call actions instead")
		return true
	case k.code == nil:
		k.code = &session{id: k.newID(), tape: Tape{steps: &code.Inner}, answered: len(code.Inner)}
		started, _ := code.Event.Body.(*events.CodeStarted)
		k.do(StartCode{Session: k.code.id, Code: hostcall.Code{
			Code: started.Code, Engine: run.Started.Engine, State: maps.Clone(k.state.CodeState.Values), Answers: k.code.tape.answers(k.surfaces),
		}})
		k.Flush()
	default:
		k.answer(k.code)
	}
	return false
}

// answer sends a session the answer that it waits for, if that is ready.
func (k *Kernel) answer(to *session) {
	steps := *to.tape.steps
	for ; to.answered < len(steps) && steps[to.answered].Done; to.answered++ {
		answer := answerOf(steps[to.answered], k.surfaces)
		to.budget = k.checkBudget()
		answer.View = &hostcall.View{
			Budget:      k.state.Budget(&to.budget),
			Quiet:       len(k.state.Inbox) == 0 && !k.state.Stop,
			SameSurface: k.state.Run.Surface == k.view().Offer().Blob.Hash,
		}
		k.do(Answer{Session: to.id, Answer: answer})
	}
}

func answerOf(step *projections.Step, surfaces map[string]host.Surface) hostcall.Answer {
	answer := step.Answer
	if listed, ok := step.Event.Body.(*events.ActionsListed); ok {
		surface := surfaces[listed.Surface]
		answer.Surface = &surface
	}
	return answer
}

func (k *Kernel) session(id ID) *session {
	for _, s := range [...]*session{k.orchestrator, k.code} {
		if s != nil && s.id == id {
			return s
		}
	}
	return nil
}

func (k *Kernel) endSession(s **session) {
	if *s != nil {
		k.do(Cancel{(*s).id})
		*s = nil
	}
}

func (k *Kernel) endSessions() {
	k.endSession(&k.code)
	k.endSession(&k.orchestrator)
}

// Fault tells the kernel that a session has ended without its last call.
func (k *Kernel) Fault(now time.Time, id ID, fault hostcall.Fault) {
	k.setTime(now)
	from := k.session(id)
	if from == nil {
		return
	}
	k.lost++
	switch {
	case fault.Blame == hostcall.Unavailable || k.lost > maxLostWorkers:
		k.end(failure(host.ReasonHostUnavailable, events.VerdictNeutral, "The node could not keep a worker running: "+fault.Detail))
	case from == k.code && fault.Blame == hostcall.SourceFault && k.state.Run.Pending() == nil:
		k.failCode(fault.Detail)
	case from == k.code:
		k.endSession(&k.code)
	case fault.Blame == hostcall.SourceFault:
		k.fault(host.ReasonOrchestratorError, fault.Detail)
	case fault.Blame == hostcall.RolledBack && k.state.Run.Started.Version > 0:
		ended := failure(host.ReasonOrchestratorError, events.VerdictNeutral, "Its worker was lost, and its version has been rolled back.")
		ended.Next = events.CauseRescue
		k.end(ended)
	default:
		k.endSession(&k.orchestrator)
		k.alone = fault.Blame != hostcall.WorkerLost
	}
	k.advance()
}

func (k *Kernel) failCode(detail string) { k.finishCode(events.CodeFinished{Error: detail}) }

func (k *Kernel) finishCode(outcome events.CodeFinished) {
	k.endSession(&k.code)
	k.lost = 0
	for _, text := range []*string{&outcome.Stdout, &outcome.Return, &outcome.Answer, &outcome.Error} {
		*text = valid(*text)
	}
	k.emit(&outcome)
}
