package hostcall

import (
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

// Kind says which host call a Call is.
type Kind uint8

// The kinds.
const (
	Model Kind = iota + 1
	Actions
	CodeStep
	Signals
	Budget
	Surface
	Docs
	Checkpoint
	Note
	Transition
	Wait
	// Return is a run's last call: Run has returned.
	Return
	// CodeReturn is a code step's last call.
	CodeReturn
	// Print carries what a traced run printed. It is not logged.
	Print
)

// Answered reports whether the caller waits for an Answer to a call of this kind.
func (k Kind) Answered() bool {
	return k != Checkpoint && k != Note && k != Return && k != CodeReturn && k != Print
}

// Call is one host call. Kind says which fields are set.
type Call struct {
	Kind Kind
	// Local says that the Link has answered the call from the last Answer's
	// View. The kernel logs it and sends nothing.
	Local bool
	// Position is the caller's "file.go:line", in a traced run.
	Position string

	Request *events.ModelRequested // Model
	Calls   []host.Call            // Actions
	// Text is the code, query, state, note, status, what was printed, or the JSON of an events.Wait.
	Text    string
	Name    string               // Note
	Limit   int                  // Docs
	Outcome *host.Outcome        // Return
	Code    *events.CodeFinished // CodeReturn
}

// Answer answers one Call.
type Answer struct {
	Reply   *host.Reply
	Results []host.Result
	Code    *host.CodeResult
	Signals *host.Signals
	Budget  *host.Budget
	Surface *host.Surface
	Docs    []host.Doc
	Woken   *Woken
	// View is nil in an answer that comes from the log.
	View *View
}

// LLMComplete implements host.Kernel.
func (l *Link) LLMComplete(request host.Request) host.Reply {
	keep := 0
	for keep < min(len(l.last), len(request.Messages)) && same(&l.last[keep], &request.Messages[keep]) {
		keep++
	}
	difference := &events.ModelRequested{Keep: keep, Aside: request.Aside}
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
		if logged, ok := l.logged[m.Seq]; ok && same(logged, &m) {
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
