// Package host is all that an orchestrator sees of skein: its input, the calls
// that it may make, and the outcome that it returns.
//
// An orchestrator is a package with one entry point:
//
//	func Run(h *host.Host, in host.Input) host.Outcome
//
// Every call on a Host is logged with its arguments and its result. After a
// crash, or when a waiting thread wakes, Run is called again from the top and
// each call is answered from the log, so Run must depend on nothing else.
//
// The package enforces no rule and does no I/O: the kernel does both.
package host

// Host carries a run's calls to the kernel. A call that breaks a rule of the
// kernel does not return: it ends the run.
type Host struct {
	kernel Kernel
}

// Kernel answers the calls of one run. Orchestrators cannot name it.
type Kernel interface {
	LLMComplete(Request) Reply
	ExecuteActions([]Call) []Result
	ExecuteCodeStep(code string) CodeResult
	CheckSignals() Signals
	CheckBudget() Budget
	GetActions() Surface
	RetrieveDocs(query string, limit int) []Doc
	SaveCheckpoint(state string)
	EmitEvent(name, text string)
	TransitionTo(Status)
	Wait(Wait) Woken
}

// New returns a Host whose calls go to kernel. Orchestrators cannot name it.
func New(kernel Kernel) *Host { return &Host{kernel: kernel} }

// LLMComplete asks the thread's model. The request is on disk before it is
// sent. The kernel repairs it first, so that every call in it has one result and
// every result one call. Outages are retried before an error comes back.
func (h *Host) LLMComplete(request Request) Reply { return h.kernel.LLMComplete(request) }

// ExecuteAction is ExecuteActions for one call.
func (h *Host) ExecuteAction(call Call) Result { return h.kernel.ExecuteActions([]Call{call})[0] }

// ExecuteActions runs calls and returns one result for each, in their order.
// They run in parallel if all of them are reads, and otherwise one by one. At
// a call that needs approval the thread waits, and nothing after it starts,
// until a person decides.
func (h *Host) ExecuteActions(calls []Call) []Result { return h.kernel.ExecuteActions(calls) }

// ExecuteCodeStep runs Go statements that a model wrote, in a sandbox of their own.
func (h *Host) ExecuteCodeStep(code string) CodeResult { return h.kernel.ExecuteCodeStep(code) }

// CheckSignals returns what people have sent since the last check. Each
// message is delivered once.
func (h *Host) CheckSignals() Signals { return h.kernel.CheckSignals() }

// CheckBudget returns what the thread has spent and may spend.
func (h *Host) CheckBudget() Budget { return h.kernel.CheckBudget() }

// GetActions returns the actions that the thread may call now.
func (h *Host) GetActions() Surface { return h.kernel.GetActions() }

// RetrieveDocs returns up to limit documents of the thread's memory that are
// relevant to query, best first.
func (h *Host) RetrieveDocs(query string, limit int) []Doc {
	return h.kernel.RetrieveDocs(query, limit)
}

// SaveCheckpoint keeps state for the thread's next run, as Input.Checkpoint.
// Recovery does not need it: an interrupted run is replayed. State longer than
// Settings.CheckpointBytes ends the run.
func (h *Host) SaveCheckpoint(state string) { h.kernel.SaveCheckpoint(state) }

// EmitEvent adds a note to the thread's log, for people to read.
func (h *Host) EmitEvent(name, text string) { h.kernel.EmitEvent(name, text) }

// TransitionTo changes the thread's status. StatusWaiting returns once a
// message has arrived and StatusSuspended once the thread is resumed. After a
// final status the run may only emit events, save a checkpoint and return an
// Outcome of that same status.
func (h *Host) TransitionTo(status Status) { h.kernel.TransitionTo(status) }
