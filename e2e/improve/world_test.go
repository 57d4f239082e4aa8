package improve

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/protocol"
)

func TestMain(m *testing.M) { rig.Main(m) }

// world is a node whose model plays a part for each goal. A part's name is in its goal, in brackets.
type world struct {
	*rig.Node
	t     *testing.T
	ctx   context.Context
	admin *client.Client
	model *standin.Server
	parts sync.Map
}

// missionPart is what every mission plays.
const missionPart = "mission"

// newWorld starts no node. The shell is allowed, and each token costs a thousandth of a dollar.
func newWorld(t *testing.T, config string) *world {
	w := &world{t: t, ctx: rig.Patient(t)}
	w.model = standin.Start(t, func(r standin.Request) standin.Reply {
		part, found := w.parts.Load(partOf(r))
		if !found {
			t.Errorf("no part for %+v", r.Messages)
			return say("lost")
		}
		return part.(standin.Handler)(r)
	})
	w.Node = rig.NewNode(t, "node", fmt.Sprintf(`listen = %q
[model]
name = "stand-in"
base_url = %q
usd_per_million_input = 1000
usd_per_million_output = 1000
[actions.shell]
permission = "allow"
%s`, testport.Address(), w.model.BaseURL(standin.OpenAI), config))
	return w
}

func start(t *testing.T, config string) *world {
	t.Parallel()
	w := newWorld(t, config)
	w.Start()
	w.admin = w.Client()
	return w
}

func partOf(r standin.Request) string {
	if slices.Contains(r.Tools, "try_patch") {
		return missionPart
	}
	for _, m := range r.Messages {
		if _, rest, found := strings.Cut(m.Text, "[part "); found {
			name, _, _ := strings.Cut(rest, "]")
			return name
		}
	}
	return ""
}

// part sets how the model behaves, and returns the text of a goal that has it do so.
func (w *world) part(name string, handler standin.Handler) string {
	w.parts.Store(name, handler)
	return "[part " + name + "]"
}

// script is a part that gives its replies in turn, and then answers with all that it was told meanwhile.
func (w *world) script(name string, replies ...standin.Reply) string {
	return w.part(name, func(r standin.Request) standin.Reply {
		if r.Turn() < len(replies) {
			return replies[r.Turn()]
		}
		return say(told(r))
	})
}

func told(r standin.Request) (text string) {
	for _, m := range r.Messages[1:] {
		if m.Role != "assistant" {
			text += m.Text + "\n"
		}
	}
	return text
}

// requests returns those that a part has had.
func (w *world) requests(part string) []standin.Request {
	return slices.DeleteFunc(w.model.Requests(), func(r standin.Request) bool { return partOf(r) != part })
}

func say(text string) standin.Reply { return standin.Reply{Text: text} }

func code(lines ...string) standin.Reply {
	return say("```repl\n" + strings.Join(lines, "\n") + "\n```")
}

type arguments = map[string]any

func call(name string, a arguments) standin.Call {
	return standin.Call{Name: name, Arguments: string(protocol.Marshal(a))}
}

func calls(list ...standin.Call) standin.Reply { return standin.Reply{Calls: list} }

// mark is an effect that shows how often it ran.
func mark(word string) standin.Call {
	return call("shell", arguments{"command": "echo " + word + " >> marks"})
}

func (w *world) wantMarks(words ...string) {
	w.t.Helper()
	marks, _ := os.ReadFile(w.Path("marks")) // no file is no marks
	got := strings.Fields(string(marks))
	if slices.Sort(got); !slices.Equal(got, words) {
		w.t.Errorf("the effects are %q, want %q", got, words)
	}
}

func (w *world) run(goal client.Goal, want client.Thread) client.Thread {
	w.t.Helper()
	return w.check(rig.Must(w.admin.Run(w.ctx, goal)), want)
}

func (w *world) wait(id string, want client.Thread) client.Thread {
	w.t.Helper()
	return w.check(rig.Must(w.admin.Wait(w.ctx, id)), want)
}

var (
	completed = client.Thread{Status: client.StatusCompleted}
	waiting   = client.Thread{Status: client.StatusWaiting}
)

// check compares only the status and the reason.
func (w *world) check(got, want client.Thread) client.Thread {
	w.t.Helper()
	if got.Status != want.Status || got.Reason != want.Reason {
		w.t.Fatalf("want %s %s, got %+v", want.Status, want.Reason, got)
	}
	return got
}

func (w *world) approve(thread client.Thread) {
	w.t.Helper()
	rig.Must(w.admin.Approve(w.ctx, thread.Approvals[0].ID, "test"))
}

func (w *world) crash() {
	w.Kill()
	w.Start()
}

func (w *world) threads(filter client.Filter) (list []client.Thread) {
	for thread, err := range w.admin.Threads(w.ctx, filter) {
		list = append(list, rig.Must(thread, err))
	}
	return list
}

// logged returns a thread's events of one type.
func logged[Body events.Body](w *world, id string) (bodies []Body) {
	for event, err := range w.admin.Events(w.ctx, id, 0) {
		if body, ok := rig.Must(event, err).Body.(Body); ok {
			bodies = append(bodies, body)
		}
	}
	return bodies
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%.3000s", part, text)
		}
	}
}
