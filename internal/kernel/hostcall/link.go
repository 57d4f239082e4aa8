package hostcall

import (
	"slices"

	"github.com/skein/skein/host"
)

// Pipe is a run's way to its kernel. Either method may end the calling
// goroutine with runtime.Goexit, if the run is over.
type Pipe interface {
	// Send queues a call, whose memory is the Pipe's from then on. Queued calls
	// must be on their way by the time that Receive blocks or the run ends.
	Send(Call)
	// Receive returns the next answer, waiting for it if need be.
	Receive() Answer
}

// Link implements host.Kernel over a Pipe, for one run. It copies whatever it
// keeps or sends, since the orchestrator may change its own values later.
type Link struct {
	pipe    Pipe
	view    *View
	surface host.Surface
	last    []host.Message       // the last request that was not an aside
	logged  map[int]host.Message // by Seq: what the kernel has, and so need not be sent
}

// NewLink returns the Link of a run that starts from history.
func NewLink(pipe Pipe, history []host.Message) *Link {
	l := &Link{pipe: pipe, logged: make(map[int]host.Message, len(history))}
	l.remember(history...)
	return l
}

func (l *Link) ask(call Call) Answer {
	l.pipe.Send(call)
	answer := l.pipe.Receive()
	l.view = answer.View
	return answer
}

func (l *Link) remember(messages ...host.Message) {
	for _, m := range messages {
		if m.Seq != 0 {
			l.logged[m.Seq] = own(m)
		}
	}
}

func own(m host.Message) host.Message {
	m.Calls = slices.Clone(m.Calls)
	return m
}

func same(a, b *host.Message) bool {
	return a.Seq == b.Seq && a.Role == b.Role && a.Text == b.Text && a.CallID == b.CallID && a.IsError == b.IsError &&
		a.Untrusted == b.Untrusted && a.Opaque == b.Opaque && slices.Equal(a.Calls, b.Calls)
}

// LLMComplete implements host.Kernel.
func (l *Link) LLMComplete(request host.Request) host.Reply {
	keep := 0
	for keep < min(len(l.last), len(request.Messages)) && same(&l.last[keep], &request.Messages[keep]) {
		keep++
	}
	difference := &Request{Keep: keep, Aside: request.Aside}
	if request.Actions.Len() > 0 {
		difference.Surface = request.Actions.ID()
		if request.Actions.Narrowed() {
			difference.Only = request.Actions.Names()
		}
	}
	if !request.Aside {
		l.last = l.last[:keep]
	}
	for _, m := range request.Messages[keep:] {
		m = own(m)
		if !request.Aside {
			l.last = append(l.last, m)
		}
		if logged, ok := l.logged[m.Seq]; ok && same(&logged, &m) {
			m = host.Message{Seq: m.Seq}
		} else {
			m.Seq = 0
		}
		difference.Add = append(difference.Add, m)
	}
	reply := *l.ask(Call{Kind: Model, Request: difference}).Reply
	l.remember(reply.Message)
	return reply
}

// ExecuteActions implements host.Kernel.
func (l *Link) ExecuteActions(calls []host.Call) []host.Result {
	results := l.ask(Call{Kind: Actions, Calls: slices.Clone(calls)}).Results
	for _, result := range results {
		l.remember(result.Message())
	}
	return results
}

// ExecuteCodeStep implements host.Kernel.
func (l *Link) ExecuteCodeStep(code string) host.CodeResult {
	return *l.ask(Call{Kind: CodeStep, Text: code}).Code
}

// CheckSignals implements host.Kernel.
func (l *Link) CheckSignals() host.Signals {
	if l.view != nil && l.view.Quiet {
		l.pipe.Send(Call{Kind: Signals, Local: true})
		return host.Signals{}
	}
	signals := *l.ask(Call{Kind: Signals}).Signals
	l.remember(signals.Messages...)
	return signals
}

// CheckBudget implements host.Kernel.
func (l *Link) CheckBudget() host.Budget {
	if l.view != nil {
		l.pipe.Send(Call{Kind: Budget, Local: true})
		return l.view.Budget
	}
	return *l.ask(Call{Kind: Budget}).Budget
}

// GetActions implements host.Kernel.
func (l *Link) GetActions() host.Surface {
	if l.view != nil && l.view.SameSurface {
		l.pipe.Send(Call{Kind: Surface, Local: true})
	} else {
		l.surface = *l.ask(Call{Kind: Surface}).Surface
	}
	return l.surface
}

// RetrieveDocs implements host.Kernel.
func (l *Link) RetrieveDocs(query string, limit int) []host.Doc {
	return l.ask(Call{Kind: Docs, Text: query, Limit: limit}).Docs
}

// SaveCheckpoint implements host.Kernel.
func (l *Link) SaveCheckpoint(state string) { l.pipe.Send(Call{Kind: Checkpoint, Text: state}) }

// EmitEvent implements host.Kernel.
func (l *Link) EmitEvent(name, text string) { l.pipe.Send(Call{Kind: Note, Name: name, Text: text}) }

// TransitionTo implements host.Kernel.
func (l *Link) TransitionTo(status host.Status) { l.ask(Call{Kind: Transition, Text: string(status)}) }

// Return makes the run's last call.
func (l *Link) Return(outcome host.Outcome) { l.pipe.Send(Call{Kind: Return, Outcome: &outcome}) }
