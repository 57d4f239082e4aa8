// Package hostcall gives host calls the form of data, so that a run can live
// in another process than its kernel. Link is the run's end: it turns method
// calls into Calls and waits for Answers. The package moves no bytes itself and
// decides nothing.
//
// Calls and answers are two queues in the same order. Replay fills the queue of
// answers in advance, so it never waits for the kernel.
package hostcall

import (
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

	Request *Request    // Model
	Calls   []host.Call // Actions
	// Text is the code, query, state, note, status or what was printed.
	Text    string
	Name    string        // Note
	Limit   int           // Docs
	Outcome *host.Outcome // Return
	Code    *CodeOutcome  // CodeReturn
}

// Request is a host.Request as its difference from the run's last one. An aside
// is a difference from the last request that was not an aside, and does not replace it.
type Request struct {
	// Keep is how many of the last request's messages this one starts with.
	Keep int `json:"keep,omitzero"`
	// Add follows them. A message that has a Seq and no Role stands for the one that event gave.
	Add []host.Message `json:"add,omitempty"`
	// Surface is the ID of the surface offered, or "" if no action is.
	Surface string `json:"surface,omitzero"`
	// Only names the actions offered, if they are not the whole surface.
	Only  []string `json:"only,omitempty"`
	Aside bool     `json:"aside,omitzero"`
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
	// View is nil in an answer that comes from the log.
	View *View
}

// View lets the Link answer the three calls that only look, without a round
// trip, as of the moment of the Answer that carries it.
type View struct {
	Budget host.Budget
	// Quiet says that there is no signal to deliver.
	Quiet bool
	// SameSurface says that GetActions would return what it did last in this run.
	SameSurface bool
}

// Run is what a worker needs to start, or replay, a run.
type Run struct {
	Input host.Input
	// Answers are those of the calls already logged.
	Answers []Answer
	// Alone asks for a worker that no other run shares, so that a fault can be blamed.
	Alone bool
	// Trace sets each Call's Position and sends Print calls.
	Trace bool
}

// Code is what a worker needs to start, or replay, a code step.
type Code struct {
	Code string
	// State maps each key of State to its value's JSON.
	State map[string]string
	// Answers are those of the step's calls already logged.
	Answers []Answer
}

// CodeOutcome is how a code step ended. Its calls have been Actions of one call
// each, and Model asides of one user message each.
type CodeOutcome struct {
	Stdout string `json:"stdout,omitzero"`
	Return string `json:"return,omitzero"`
	Final  bool   `json:"final,omitzero"`
	Answer string `json:"answer,omitzero"`
	Error  string `json:"error,omitzero"`
	// State holds the JSON of the keys that the step changed, and "" for those that it deleted.
	State map[string]string `json:"state,omitempty"`
}

// Fault is why a run or a code step ended without its last call.
type Fault struct {
	// Detail is a sentence, such as "panic: index out of range at loop.go:12".
	Detail string
	Blame  Blame
}

// Blame says whose doing a Fault is, and so what comes next.
type Blame uint8

// The kinds of blame.
const (
	// Guilty is the source's own fault.
	Guilty Blame = iota
	// Suspect was computing when a shared worker was lost. It is to be replayed Alone.
	Suspect
	// Bystander lost its worker to another run, or from outside. It is to be replayed.
	Bystander
	// Abandoned is a suspect that is not worth a trial, because its version has been rolled back.
	Abandoned
	// Unavailable means that no worker can be started.
	Unavailable
)
