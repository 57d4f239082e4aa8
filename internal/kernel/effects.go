package kernel

import (
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// Effect is work for the kernel's owner. It may start as soon as Ready returns
// it: whatever had to be on disk first, is.
type Effect interface{ effect() }

// StartRun starts the orchestrator in a worker. Report to Calls and Fault.
type StartRun struct {
	Session ID
	Source  string
	Run     hostcall.Run
}

// StartCode starts a code step in a worker of its own. Report to Calls and Fault.
type StartCode struct {
	Session ID
	Code    hostcall.Code
}

// Answer goes to a session.
type Answer struct {
	Session ID
	Answer  hostcall.Answer
}

// Cancel ends a session or a job. Nothing need be reported.
type Cancel struct{ ID ID }

// CallModel asks the model. Report to ModelDone.
type CallModel struct {
	// Attachments are the files that Messages refer to, without their data.
	Attachments []projections.Shown
	Job         ID
	// Seq is that of the model_requested event.
	Seq            int
	Model          string
	Messages       []host.Message
	Actions        host.Surface
	Aside          bool
	PreviousTokens int
	// MaxOutputTokens is the longest reply that the budget can pay for, or 0 if it sets no bound.
	MaxOutputTokens int
	// Again says that an earlier owner may have made this call too.
	Again bool
}

// RunAction runs a call that has passed the kernel's checks. Report to ActionDone.
type RunAction struct {
	Job ID
	// Index is the call's in its batch.
	Index  int
	Call   host.Call
	Key    string
	Effect host.Effect
	// Approved is what the approver was shown, or nil if the call needed no approval.
	Approved *policy.Preview
	// Resumed is set if the call goes on after a wait.
	Resumed *policy.Resumption
	// Child is set if the call is spawn_thread.
	Child *Child
}

// AbandonAction tells an action that the thread no longer waits for it, so that it can end what it began. Nothing need be reported.
type AbandonAction struct {
	Call host.Call
	// State is that of the call's last pause.
	State string
}

// Child is a thread to create, unless it exists, and to wait for.
type Child struct {
	ID      string
	Created events.ThreadCreated
	// FirstSpawned is set if an earlier attempt may have created the child. It is when the first attempt began.
	FirstSpawned time.Time
	// Signals are sent to it first, in order, and it may refuse any: a retry if it failed or was stopped in an
	// earlier run, a resume if its parent was resumed, and the message or event that it waits for.
	Signals []protocol.Signal
}

// Preview asks what a call would do, for the person who will decide on it. Report to PreviewDone.
type Preview struct {
	Job  ID
	Call host.Call
}

// AwaitServer waits until the server of Action is up or, with no Action, until all have listed their tools. Report to ServerUp.
type AwaitServer struct {
	Job    ID
	Action string
}

// SearchDocs searches memory. Report to DocsDone.
type SearchDocs struct {
	Job   ID
	Query protocol.MemoryQuery
}

// SignalChild passes a signal on to a child. Nothing need be reported.
type SignalChild struct{ Signal protocol.Signal }

// StopChild stops a child and waits until it has ended. Report to ChildStopped.
type StopChild struct {
	Job   ID
	Child string
}

// WakeParent has Parent's kernel told ChildMoved. Report to ParentAwake.
type WakeParent struct {
	Job    ID
	Parent string
	// Fresh says that the child has never settled.
	Fresh bool
}

func (StartRun) effect()      {}
func (StartCode) effect()     {}
func (Answer) effect()        {}
func (Cancel) effect()        {}
func (CallModel) effect()     {}
func (RunAction) effect()     {}
func (AbandonAction) effect() {}
func (AwaitServer) effect()   {}
func (Preview) effect()       {}
func (SearchDocs) effect()    {}
func (SignalChild) effect()   {}
func (StopChild) effect()     {}
func (WakeParent) effect()    {}
