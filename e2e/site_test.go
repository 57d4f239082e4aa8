package e2e

import (
	"context"
	"flag"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/internal/testsupport/testport"
)

func TestMain(m *testing.M) {
	// These tests wait more than they compute. The command line is parsed later, and wins.
	_ = flag.Set("test.parallel", "6")
	rig.Main(m)
}

func TestScripts(t *testing.T) {
	t.Parallel()
	rig.Scripts(t, "testdata/scripts", nil)
}

// site is one node, with the model and the tools that it reaches.
type site struct {
	*rig.Node
	t     *testing.T
	ctx   context.Context
	api   standin.API
	model *standin.Server
	lab   *lab
	// c is an admin's client while the node runs, and nil otherwise.
	c *client.Client
	// threads holds the *thread of each id whose model the test plays.
	threads sync.Map
}

func eachAPI(t *testing.T, test func(*testing.T, standin.API)) {
	t.Parallel()
	for _, api := range []standin.API{standin.OpenAI, standin.Anthropic} {
		t.Run(string(api), func(t *testing.T) {
			t.Parallel()
			test(t, api)
		})
	}
}

// start runs a node for a parallel test. See configure.
func start(t *testing.T, config string) *site {
	t.Parallel()
	s := newSite(t, standin.OpenAI, config)
	s.up()
	return s
}

func newSite(t *testing.T, api standin.API, config string) *site {
	s := &site{t: t, ctx: rig.Patient(t), api: api, lab: startLab(t)}
	s.model = standin.Start(t, s.reply)
	s.Node = rig.NewNode(t, "the node", "")
	s.Write("work/README.md", "This folder counts sheep.\n")
	s.configure(config)
	return s
}

// configure writes skein.toml. Config carries on from within [model].
func (s *site) configure(config string) {
	s.Configure(fmt.Sprintf("workspace = 'work'\n%s[model]\n%s%s\n", s.lab.config(), s.modelKeys("standin"), config))
}

// atTop adds keys that belong above the first table of skein.toml.
func (s *site) atTop(keys string) { s.Write("skein.toml", keys+"\n"+s.Read("skein.toml")) }

// keepPort has the node listen on one port, so that connections outlast its restarts.
func (s *site) keepPort() {
	s.Write("skein.toml", strings.Replace(s.Read("skein.toml"), "127.0.0.1:0", testport.Address(), 1))
}

func (s *site) modelKeys(name string) string {
	if s.api == standin.Responses {
		return fmt.Sprintf("api = 'responses'\nname = %q\nbase_url = %q\n", name, s.model.BaseURL(s.api))
	}
	return fmt.Sprintf("provider = %q\nname = %q\nbase_url = %q\n", s.api, name, s.model.BaseURL(s.api))
}

func (s *site) up() {
	s.t.Helper()
	s.Start()
	s.c = s.Client()
}

func (s *site) down() {
	s.Kill()
	s.c.Close()
	s.c = nil
}

// crash sends SIGKILL and starts the node again.
func (s *site) crash() {
	s.t.Helper()
	s.down()
	s.up()
}

// task is the text of a goal by which the model knows its thread.
func task(id string) string { return "Do task " + id + "." }

// summaries stands for a thread in the requests of compaction, which do not begin with a goal.
const summaries = "summaries"

var taskPattern = regexp.MustCompile(`^Do task ([\w-]+)\.`)

func taskOf(r standin.Request) string {
	first := r.Messages[slices.IndexFunc(r.Messages, func(m standin.Message) bool { return m.Role == "user" })]
	if match := taskPattern.FindStringSubmatch(first.Text); match != nil {
		return match[1]
	}
	return summaries
}

// reply hands a request to the test, if that plays the thread's model. Any other task
// is one write, which is asked for until it has or may have run, and an answer.
func (s *site) reply(r standin.Request) standin.Reply {
	id := taskOf(r)
	if played, ok := s.threads.Load(id); ok {
		return played.(*thread).model(r)
	}
	if last := r.Last().Text; !strings.Contains(last, "did "+id) && !strings.Contains(last, "unknown") {
		return standin.Reply{Calls: []standin.Call{tool("write", id)}}
	}
	return standin.Reply{Text: "Done."}
}

// requests counts those that the model has had for a task.
func (s *site) requests(id string) int {
	return len(slices.DeleteFunc(s.model.Requests(), func(r standin.Request) bool { return taskOf(r) != id }))
}

// run runs a task whose model the test does not play.
func (s *site) run(id string) client.Thread {
	s.t.Helper()
	ended, err := s.c.Run(s.ctx, client.Goal{ID: id, Text: task(id)})
	rig.Check(s.t, err)
	return ended
}

func (s *site) log(id string) []client.Event {
	s.t.Helper()
	log := collect(s.t, s.c.Events(s.ctx, id, 0))
	for i, e := range log {
		if e.Seq != i+1 {
			s.t.Fatalf("thread %s has event %d in the place of %d", id, e.Seq, i+1)
		}
	}
	return log
}

// replays checks that every thread replays as it was recorded, and that doing so calls nothing.
func (s *site) replays() {
	s.t.Helper()
	requests, calls := len(s.model.Requests()), len(s.lab.record())
	s.Skein("replay", "--all", "--context", s.Admin)
	equal(s.t, "requests after a replay", len(s.model.Requests()), requests)
	equal(s.t, "calls after a replay", len(s.lab.record()), calls)
}

// source reads one of testdata/orchestrators.
func source(name string) map[string]string {
	return map[string]string{name + ".go": string(rig.Must(os.ReadFile(filepath.Join("testdata", "orchestrators", name+".go"))))}
}

// deploy goes round the gate, which would refuse most of what these tests deploy.
func (s *site) deploy(name string) {
	s.t.Helper()
	_, err := s.c.Deploy(s.ctx, client.Deploy{Files: source(name), Force: true})
	rig.Check(s.t, err)
}

// ok ends the test if a request about a thread was refused.
func (s *site) ok(_ client.Thread, err error) {
	s.t.Helper()
	rig.Check(s.t, err)
}

// background starts a command, and returns a function that waits for its stdout.
func (s *site) background(args ...string) (wait func() string) {
	var stdout, stderr strings.Builder
	command := s.Command(s.ctx, append([]string{s.Binary}, args...)...)
	command.Stdout, command.Stderr = &stdout, &stderr
	rig.Check(s.t, command.Start())
	return func() string {
		s.t.Helper()
		if err := command.Wait(); err != nil {
			s.t.Fatalf("skein %q: %v\n%s", args, err, &stderr)
		}
		return stdout.String()
	}
}

func collect[T any](t *testing.T, all iter.Seq2[T, error]) (list []T) {
	t.Helper()
	for item, err := range all {
		rig.Check(t, err)
		list = append(list, item)
	}
	return list
}

// bodies returns the events of one type.
func bodies[T any](log []client.Event) (list []*T) {
	for _, e := range log {
		if body, ok := any(e.Body).(*T); ok {
			list = append(list, body)
		}
	}
	return list
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.2000q", part, text)
		}
	}
}
