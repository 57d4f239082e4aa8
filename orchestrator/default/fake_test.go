package orchestrator

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/dialect"
)

// script is a thread's surroundings, as the fake kernel plays them.
type script struct {
	settings    host.Settings
	history     []host.Message // after the goal
	checkpoint  string
	docs        []host.Doc
	docsFor     map[string][]host.Doc // by query, beside docs
	callSeconds float64               // that each call takes
	replies     []host.Reply
	steps       []host.CodeResult
	// signals are by the number of replies so far, and are delivered once.
	signals map[int]host.Signals
	// budget is by the number of model calls so far, asides included.
	budget func(calls int) host.Budget
	// result answers the nth call. By default each succeeds, with an output of its own.
	result func(n int, call host.Call) host.Result
	// aside answers an aside. By default the summary is "SUMMARY".
	aside func(request host.Request) host.Reply
	// window is the bytes past which the model refuses a request, or 0.
	window int
	// noActions empties the surface, which otherwise has lookup and web_search.
	noActions bool
}

// record is what a run did.
type record struct {
	outcome          host.Outcome
	hostCalls        []string
	requests, asides [][]host.Message
	calls            []host.Call
	code             []string
	saved            string
	history          []host.Message
}

// fake is a host.Kernel that plays a script, and is as strict with a request as a provider.
type fake struct {
	host.Kernel // nil: for the calls that the loop never makes

	script
	record
	t         *testing.T
	replied   int
	delivered map[int]bool
}

const goal = "the goal"

var interpreted = sync.OnceValues(func() (*dialect.Program, error) {
	names, err := filepath.Glob("*.go")
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if !strings.HasSuffix(name, "_test.go") {
			files[name] = string(text)
		}
	}
	return dialect.Compile(files, dialect.Options{})
})

// play runs the loop compiled and then interpreted, and requires the same of both.
func play(t *testing.T, s script) record {
	t.Helper()
	program, err := interpreted()
	if err != nil {
		t.Fatal(err)
	}
	native, in := newFake(t, s)
	native.outcome = Run(host.New(native), in)
	other, in := newFake(t, s)
	if other.outcome, err = program.Run(host.New(other), in); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(native.record, other.record) {
		t.Fatalf("compiled:\n%.2000s\ninterpreted:\n%.2000s", fmt.Sprint(native.record), fmt.Sprint(other.record))
	}
	return native.record
}

func newFake(t *testing.T, s script) (*fake, host.Input) {
	f := &fake{script: s, t: t, delivered: map[int]bool{}}
	for _, message := range append([]host.Message{host.User(goal)}, s.history...) {
		f.log(message)
	}
	s.settings.CheckpointBytes = 256 << 10
	return f, host.Input{Goal: goal, History: slices.Clone(f.record.history), Checkpoint: s.checkpoint, Settings: s.settings}
}

func (f *fake) log(message host.Message) host.Message {
	message.Seq = len(f.record.history) + 1
	f.record.history = append(f.record.history, message)
	return message
}

func (f *fake) note(name string) { f.hostCalls = append(f.hostCalls, name) }

func (f *fake) check(messages []host.Message) {
	var open []string
	for i, m := range messages {
		switch {
		case !utf8.ValidString(m.Text), strings.TrimSpace(m.Text) == "" && len(m.Calls) == 0:
			f.t.Errorf("message %d is blank or not UTF-8", i)
		case m.Role == host.RoleTool && len(open) > 0 && open[0] == m.CallID:
			open = open[1:]
		case m.Role == host.RoleTool || len(open) > 0:
			f.t.Errorf("message %d parts a call from its result", i)
		}
		for _, call := range m.Calls {
			open = append(open, call.ID)
		}
	}
	if messages[len(messages)-1].Role == host.RoleAssistant || len(open) > 0 {
		f.t.Error("the request leaves the model nothing to answer")
	}
}

func (f *fake) LLMComplete(request host.Request) host.Reply {
	f.note("model")
	f.check(request.Messages)
	if request.Aside {
		f.asides = append(f.asides, slices.Clone(request.Messages))
	} else {
		f.requests = append(f.requests, slices.Clone(request.Messages))
	}
	size := sizeOf(request.Messages)
	switch {
	case f.window > 0 && size > f.window:
		return host.Reply{Error: host.ModelContextTooLong}
	case request.Aside && f.aside != nil:
		return f.aside(request)
	case request.Aside:
		return say("SUMMARY")
	case f.replied == len(f.replies):
		return host.Reply{Error: host.ModelInvalid, Detail: "the script has run out"}
	}
	reply := f.replies[f.replied]
	f.replied++
	if reply.Error != "" {
		return reply
	}
	reply.Message.Calls = slices.Clone(reply.Message.Calls)
	for i := range reply.Message.Calls {
		reply.Message.Calls[i].ID = fmt.Sprintf("c%d_%d", len(f.record.history), i)
	}
	reply.Message = f.log(reply.Message)
	reply.InputTokens = size / bytesPerToken
	return reply
}

func (f *fake) ExecuteActions(calls []host.Call) (results []host.Result) {
	f.note("actions")
	for _, call := range calls {
		result := host.Result{Output: fmt.Sprint("output ", len(f.calls))}
		if f.result != nil {
			result = f.result(len(f.calls), call)
		}
		if !f.surface().Has(call.Name) {
			result = host.Result{Error: host.ActionNotFound, Output: "no such action"}
		}
		result.CallID, result.Name = call.ID, call.Name
		result.Seq = f.log(result.Message()).Seq
		f.calls = append(f.calls, call)
		results = append(results, result)
	}
	return results
}

func (f *fake) ExecuteCodeStep(code string) host.CodeResult {
	f.note("code")
	f.code = append(f.code, code)
	return f.steps[len(f.code)-1]
}

func (f *fake) CheckSignals() host.Signals {
	f.note("signals")
	if f.delivered[f.replied] {
		return host.Signals{}
	}
	f.delivered[f.replied] = true
	signals := host.Signals{Stop: f.signals[f.replied].Stop}
	for _, message := range f.signals[f.replied].Messages {
		signals.Messages = append(signals.Messages, f.log(message))
	}
	return signals
}

func (f *fake) CheckBudget() host.Budget {
	f.note("budget")
	if f.budget != nil {
		return f.budget(len(f.requests) + len(f.asides))
	}
	return host.Budget{Iterations: len(f.requests), MaxIterations: 100, Seconds: float64(len(f.calls)) * f.callSeconds}
}

func (f *fake) surface() host.Surface {
	if f.noActions {
		return host.Surface{}
	}
	return host.NewSurface("s", []host.Action{{Name: "a-b"}, {Name: "a_b"}, {Name: "lookup"}, {Name: "web_search"}})
}

func (f *fake) GetActions() host.Surface { f.note("surface"); return f.surface() }
func (f *fake) RetrieveDocs(query string, _ int) []host.Doc {
	f.note("docs")
	return slices.Concat(f.docs, f.docsFor[query])
}
func (f *fake) SaveCheckpoint(state string) { f.note("checkpoint"); f.saved = state }
func (f *fake) EmitEvent(string, string)    { f.note("note") }
func (f *fake) Wait(host.Wait) host.Woken   { f.note("wait"); return host.Woken{} }
func (f *fake) TransitionTo(host.Status)    { f.note("transition") }

func say(text string) host.Reply {
	return host.Reply{Message: host.Message{Role: host.RoleAssistant, Text: text}, Finish: host.FinishDone}
}

// ask returns a reply with calls, each written as a name, a space and the arguments.
func ask(calls ...string) host.Reply {
	reply := say("")
	for _, call := range calls {
		name, arguments, _ := strings.Cut(call, " ")
		reply.Message.Calls = append(reply.Message.Calls, host.Call{Name: name, Arguments: arguments})
	}
	return reply
}

func finishing(finish host.Finish, reply host.Reply) host.Reply {
	reply.Finish = finish
	return reply
}

func replies(all ...host.Reply) []host.Reply { return all }

func times(n int, reply host.Reply) []host.Reply { return slices.Repeat(replies(reply), n) }

// lookups returns n replies with calls that differ, and then the answer "done".
func lookups(n int) (all []host.Reply) {
	for i := range n {
		all = append(all, ask(fmt.Sprintf(`lookup {"n":%d}`, i)))
	}
	return append(all, say("done"))
}

func always(result host.Result) func(int, host.Call) host.Result {
	return func(int, host.Call) host.Result { return result }
}

// last returns the last message of the nth request.
func (r record) last(n int) host.Message { return r.requests[n][len(r.requests[n])-1] }

// ending is the answer of a completed run, the reason of a failed one, or "stopped".
func (r record) ending() string {
	if r.outcome.Status == host.StatusStopped {
		return "stopped"
	}
	return r.outcome.Answer + string(r.outcome.Reason)
}

func (r record) wantEnding(t *testing.T, want string) {
	t.Helper()
	if r.ending() != want {
		t.Fatalf("ended with %+v, want %q", r.outcome, want)
	}
}
