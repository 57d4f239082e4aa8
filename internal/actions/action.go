package actions

import (
	"context"
	"fmt"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/protocol"
)

// Definition is an action and the code that carries it out. Its Effect is by
// default write, and its Parameters any object.
type Definition struct {
	host.Action
	// Permission holds where no rule gives one. By default a read is allowed, and anything else asks.
	Permission events.Permission
	// Private names a set. The action is then offered only to grants that name
	// the set, in place of a public one of its name, and no rule applies to it.
	Private string
	// Admin says that only an admin may approve a call.
	Admin bool
	// Timeout holds where no rule gives one. It is five minutes by default, and none if negative.
	Timeout time.Duration
	// ForGrant, if set, returns the description and the schema that a thread with this grant is shown.
	ForGrant func(events.Grant) (description, parameters string)
	// Run makes one call, with arguments that fit the schema. An error is
	// ActionFailed unless it comes from Errorf or ctx has ended.
	Run func(context.Context, Invocation) (Output, error)
	// Preview, if set, shows an approver what the call would do, and changes nothing.
	Preview func(context.Context, Invocation) (string, error)

	// previewChange replaces Preview for an action whose preview depends on a file's content.
	previewChange func(context.Context, Invocation) (policy.Preview, error)
	// service marks the action of a service.
	service bool
	// waits marks an action that does nothing but wait.
	waits bool
	// scope says what an approval of a call is about, if that depends on the arguments. It may not block.
	scope func(arguments members) policy.Scope
}

// Invocation is one call of an action.
type Invocation struct {
	Thread string
	// Action is a name, and Arguments a JSON object.
	Action, Arguments string
	// Key is the same each time that this call is repeated, and is no other call's.
	Key string
	// Effect is the one that the rules give the action.
	Effect                 host.Effect
	Labels                 map[string]string
	Workspace, MemoryScope string
	// Owner is the thread's, which no model can alter. It may be empty.
	Owner string
	Grant events.Grant
	// Approved is what the person who approved the call was shown. It is nil if nobody was asked.
	Approved *policy.Preview

	// Progress tells those who watch the thread how far the call has come. It does not block, and the text is not logged.
	Progress func(text string)
	// Resumed is set if the action asked for a wait, which has ended. Only the runtime's own actions can.
	Resumed *policy.Resumption

	// terms are those that the configuration's rules give, with no default filled in.
	terms  policy.Terms
	memory *Reservation
	// WholeBytes is set when a code step makes the call. Code cannot read a notice, so it
	// gets the whole output, of at most this many bytes and with nothing added, or an error.
	WholeBytes int
}

// orNotice returns text or, if that is empty and a model will read it, a notice that says so.
func (call Invocation) orNotice(text, notice string) string {
	if text == "" && call.WholeBytes == 0 {
		return notice
	}
	return text
}

// Output is what an action returns.
type Output struct {
	Text string
	// Attachments are images and PDFs for the model. Each needs only its Data.
	Attachments []protocol.Attachment
	// Terminate hints that Text is the thread's answer.
	Terminate bool
	// Pending says that the result comes later, as a completion with the call's Key. Text is then ignored.
	Pending bool

	trusted bool
	// ownError is returned beside an error that is not due to an outage, such as one that the tool itself gave.
	ownError bool
	pause    *policy.Pause
}

// Hook sees calls before and after they run. Either function may be nil. An error or a panic refuses.
type Hook struct {
	// Actions are names or globs. By default the hook sees every action.
	Actions []string
	// Before can keep the action from running.
	Before func(context.Context, Invocation) error
	// After returns the output to use. It gets the text of an action's error too, which stays an error.
	After func(context.Context, Invocation, Output) (Output, error)
}

// Result is what came of a call, fit for the log and the model.
type Result struct {
	// Output is valid UTF-8, redacted, and at most protocol.MaxShownBytes, or the call's WholeBytes, long.
	Output    string
	Error     host.ActionError
	Terminate bool
	// Trusted is set if Output is the operator's own text, which the model should follow.
	Trusted bool
	// Pause is set instead of all the rest if the call must wait.
	Pause *policy.Pause
	// Outage is set if the call failed because its MCP server or service gave no answer.
	Outage bool
	// Attachments are the files that Output refers to.
	Attachments []protocol.Attachment
	// Whole is set if Output is only the first part.
	Whole *events.Blob
	// Memory counts Whole against the node's budget. Release it once Whole is stored or dropped.
	Memory *Reservation
}

// ForKernel returns the result as a thread's kernel takes it.
func (r Result) ForKernel() kernel.ActionResult {
	return kernel.ActionResult{
		Output: r.Output, Attachments: r.Attachments, Error: r.Error, Terminate: r.Terminate, Trusted: r.Trusted, Outage: r.Outage, Whole: r.Whole, Pause: r.Pause,
	}
}

// Errorf returns an error by which an action states the class of its result.
func Errorf(class host.ActionError, format string, args ...any) error {
	return &classedError{class: class, text: fmt.Sprintf(format, args...)}
}

type classedError struct {
	class host.ActionError
	text  string
}

func (e *classedError) Error() string { return e.text }

// withArguments adapts a function that takes its arguments as a struct.
func withArguments[A, R any](f func(context.Context, Invocation, A) (R, error)) func(context.Context, Invocation) (R, error) {
	return func(ctx context.Context, call Invocation) (R, error) {
		arguments, err := protocol.Parse[A]("arguments", []byte(call.Arguments))
		if err != nil {
			var none R
			return none, Errorf(host.ActionInvalid, "%v", err)
		}
		return f(ctx, call, arguments)
	}
}
