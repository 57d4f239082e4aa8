package kernel_test

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/hostcall"
	orchestrator "github.com/skein/skein/orchestrator/default"
)

// loops are the versions, by number.
var loops = []func(*host.Host, host.Input) host.Outcome{orchestrator.Run, sloppy, panicky, chatty, eager, patient}

// sloppy ignores budgets and stops, loses results, and sends messages in any order.
func sloppy(h *host.Host, in host.Input) host.Outcome {
	messages := slices.Clone(in.History)
	for turn := 0; ; turn++ {
		reply := h.LLMComplete(host.Request{Messages: messages, Actions: h.GetActions()})
		if reply.Error == "" && len(reply.Message.Calls) == 0 {
			return host.Completed(reply.Message.Text)
		}
		messages = append(messages, reply.Message, host.User("hurry\xff"))
		for i, result := range slices.Backward(h.ExecuteActions(reply.Message.Calls)) {
			if i != 1 {
				messages = append(messages, result.Message())
			}
		}
		if turn%3 == 2 {
			messages = append(messages[2:], reply.Message)
		}
	}
}

// panicky does a turn's work, and then breaks.
func panicky(h *host.Host, in host.Input) host.Outcome {
	reply := h.LLMComplete(host.Request{Messages: in.History, Actions: h.GetActions()})
	h.SaveCheckpoint("faulty")
	if len(reply.Message.Calls) > 1 {
		h.ExecuteAction(reply.Message.Calls[0])
		h.SaveCheckpoint(strings.Repeat("x", 101))
	}
	panic("boom")
}

// chatty makes the transitions and the calls that the default loop does not.
func chatty(h *host.Host, in host.Input) host.Outcome {
	h.EmitEvent("hello", in.Goal)
	h.TransitionTo(host.StatusWaiting)
	signals := h.CheckSignals()
	h.ExecuteAction(host.Call{Name: "read", Arguments: fmt.Sprintf(`{"n":"%d"}`, len(signals.Messages))})
	h.TransitionTo(host.StatusSuspended)
	h.TransitionTo(host.StatusCompleted)
	return host.Completed("bye")
}

// ownWrite is the arguments of the write that eager makes of its own accord.
const ownWrite = `{"n":"own"}`

// eager makes the same write twice, on purpose, and then fails. So people retry it.
func eager(h *host.Host, _ host.Input) host.Outcome {
	h.ExecuteAction(host.Call{Name: "write", Arguments: ownWrite})
	h.ExecuteAction(host.Call{Name: "write", Arguments: ownWrite})
	return host.FailedWith(host.ReasonGaveUp, "no luck")
}

// session runs a loop or a code step as a coroutine, so that the seed alone decides the order of things.
type session struct {
	answers []hostcall.Answer
	calls   []hostcall.Call
	fault   *hostcall.Fault
	yield   func(struct{}) bool
	next    func() (struct{}, bool)
	stop    func()
}

type aborted struct{}

func (s *session) Send(call hostcall.Call) { s.calls = append(s.calls, call) }

func (s *session) Receive() hostcall.Answer {
	for len(s.answers) == 0 {
		if !s.yield(struct{}{}) {
			panic(aborted{})
		}
	}
	answer := s.answers[0]
	s.answers = s.answers[1:]
	// The wire would give the run copies of its own.
	if answer.Reply != nil {
		answer.Reply = new(*answer.Reply)
		answer.Reply.Message.Calls = slices.Clone(answer.Reply.Message.Calls)
	}
	answer.Results = slices.Clone(answer.Results)
	return answer
}

func (a *actor) startSession(id kernel.ID, answers []hostcall.Answer, run func(*session)) {
	s := &session{answers: answers}
	s.next, s.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (aborted{}) {
				s.fault = &hostcall.Fault{Detail: fmt.Sprint("panic: ", cause)}
			}
		}()
		s.yield = yield
		run(s)
	})
	a.sessions[id] = s
	a.resume(id)
}

func (a *actor) resume(id kernel.ID) {
	a.later(func() {
		s := a.sessions[id]
		if s == nil {
			return
		}
		s.next()
		// Anything may happen while the calls are on their way.
		a.later(func() {
			calls := s.calls
			s.calls = nil
			if a.sessions[id] == nil {
				return
			}
			a.kernel.Calls(a.now, id, calls)
			if s.fault != nil {
				a.fault(id, *s.fault)
			}
			a.pump()
		})
	})
}

func (a *actor) answer(e kernel.Answer) {
	if s := a.sessions[e.Session]; s != nil {
		s.answers = append(s.answers, e.Answer)
		a.resume(e.Session)
	}
}

func (a *actor) endSession(id kernel.ID) {
	if s := a.sessions[id]; s != nil {
		s.stop()
		delete(a.sessions, id)
	}
}

func (a *actor) fault(id kernel.ID, fault hostcall.Fault) {
	a.endSession(id)
	a.kernel.Fault(a.now, id, fault)
	a.pump()
}

func (a *actor) startRun(e kernel.StartRun) {
	version, _ := strconv.Atoi(e.Source)
	in := e.Run.Input
	in.History = slices.Clone(in.History)
	a.startSession(e.Session, e.Run.Answers, func(s *session) {
		link := hostcall.NewLink(s, in.History)
		link.Return(loops[version](host.New(link), in))
	})
}

// startCode reads the code as pairs of an action's name and its token.
func (a *actor) startCode(e kernel.StartCode) {
	a.startSession(e.Session, e.Code.Answers, func(s *session) {
		link := hostcall.NewLink(s, nil)
		for words := range slices.Chunk(strings.Fields(e.Code.Code), 2) {
			link.ExecuteActions([]host.Call{{Name: words[0], Arguments: `{"n":"` + words[1] + `"}`}})
		}
		link.LLMComplete(host.Request{Aside: true, Messages: []host.Message{host.User("well?")}})
		s.Send(hostcall.Call{Kind: hostcall.CodeReturn, Code: &events.CodeFinished{Return: "1", State: map[string]string{"x": "2"}}})
	})
}
