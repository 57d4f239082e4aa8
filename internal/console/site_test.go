package console_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/console"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// markup would run, or load an image, if a page took it for more than text.
const markup = `<script>window.broken=1</script><img src="/x" onerror="window.broken=1">![a](/y.png)` + "\u202e\x1b[2J"

// model is the stand-in. A goal is a list of steps, with ";" between them: "NAME ARGUMENTS"
// calls an action, "loop N" calls echo N times, "fail" is refused, and the last is the answer.
func model(_ context.Context, r skein.ModelRequest) (skein.ModelReply, error) {
	var steps []string
	turn := 0
	for _, m := range r.Messages {
		if m.Role == host.RoleUser && steps == nil {
			steps = strings.Split(m.Text, ";")
		}
		if m.Role == host.RoleTool {
			turn, _ = strconv.Atoi(strings.TrimPrefix(m.CallID, "c"))
		}
	}
	if strings.HasPrefix(r.Thread, "mission-") {
		steps = []string{`memory_write {"title":"orchestrator:main","file":"extra.go","content":"package orchestrator\n"}`, "Proposed."}
	}
	reply := skein.ModelReply{Usage: protocol.Usage{InputTokens: 100, OutputTokens: 10, USD: 0.002}}
	name, arguments, _ := strings.Cut(steps[min(turn, len(steps)-1)], " ")
	if times, err := strconv.Atoi(strings.TrimPrefix(steps[0], "loop ")); err == nil && turn < times {
		name, arguments = "echo", fmt.Sprintf(`{"text":"step %d"}`, turn+1)
	} else if name == "fail" {
		return reply, &skein.ModelError{Class: host.ModelAuth, Detail: "the key was refused"}
	} else if turn >= len(steps)-1 {
		reply.Text = steps[len(steps)-1]
		return reply, nil
	}
	reply.Calls = []host.Call{{ID: fmt.Sprint("c", turn+1), Name: name, Arguments: arguments}}
	return reply, nil
}

type echoed struct {
	Text string `json:"text"`
}

// site is a node with a console.
type site struct {
	testing.TB
	*client.Client
	node    *skein.Node
	address string
}

func newConfig(t testing.TB) skein.Config {
	return skein.Config{
		Dir: t.TempDir(), Data: t.TempDir(), Workspace: t.TempDir(), Listen: "127.0.0.1:0", Console: new("127.0.0.1:0"),
		Model: skein.ModelConfig{Func: model, ContextTokens: 10_000_000}, Budget: protocol.Budget{Iterations: new(10_000)},
	}
}

func start(t testing.TB, config skein.Config, actions ...skein.Action) *site {
	echo := skein.NewAction("echo", "Say it back.", host.EffectRead, func(_ context.Context, _ skein.Invocation, in echoed) (string, error) {
		if in.Text == "" {
			return "", errors.New("nothing to say")
		}
		return in.Text, nil
	})
	node := must(skein.Start(t.Context(), config, skein.WithActions(append(actions, echo)...), skein.WithLogger(slog.New(slog.DiscardHandler))))
	t.Cleanup(func() { _ = node.Stop(context.Background()) })
	s := &site{TB: t, node: node}
	s.address, _, _ = strings.Cut(node.ConsoleURL(), "/?")
	if config.NATS == nil {
		s.Client = must(node.Client(t.Context()))
	} else {
		s.Client = must(client.Dial(t.Context(), func(context.Context) (*nats.Conn, error) { return nats.Connect(config.NATS.URL) }))
	}
	t.Cleanup(s.Close)
	return s
}

func (s *site) run(id, goal string) client.Thread {
	return must(s.Run(s.Context(), client.Goal{ID: id, Text: goal}))
}

func (s *site) link(role natsconf.Role) string {
	return console.KeysOf(s.node.Context(role).Password).Link(s.address, time.Hour)
}

// visitor is a browser with no script.
type visitor struct {
	*site
	http *http.Client
}

type page struct {
	testing.TB
	status  int
	header  http.Header
	address *url.URL
	body    string
}

func (s *site) stranger() visitor {
	return visitor{s, &http.Client{Jar: must(cookiejar.New(nil))}}
}

func (s *site) open(link string) visitor {
	v := s.stranger()
	v.get(strings.TrimPrefix(link, s.address)).is(http.StatusOK)
	return v
}

func (s *site) as(role natsconf.Role) visitor { return s.open(s.link(role)) }

// do sends a request. Headers are names and values by turns.
func (v visitor) do(method, path, form string, headers ...string) page {
	request := must(http.NewRequestWithContext(v.Context(), method, v.address+path, strings.NewReader(form)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := v.http.Do(request)
	if err != nil {
		v.Fatal(err)
	}
	defer response.Body.Close()
	return page{v.TB, response.StatusCode, response.Header, response.Request.URL, string(must(io.ReadAll(response.Body)))}
}

func (v visitor) get(path string, headers ...string) page {
	return v.do(http.MethodGet, path, "", headers...)
}

func (v visitor) post(path, form string, headers ...string) page {
	return v.do(http.MethodPost, path, form, headers...)
}

func (p page) is(status int, holds ...string) page {
	p.Helper()
	if p.status != status {
		p.Fatalf("%s: status %d, want %d: %.3000s", p.address, p.status, status, p.body)
	}
	for _, text := range holds {
		if !strings.Contains(p.body, text) {
			p.Errorf("%s lacks %q", p.address, text)
		}
	}
	return p
}

func (p page) lacks(texts ...string) page {
	p.Helper()
	for _, text := range texts {
		if strings.Contains(p.body, text) {
			p.Errorf("%s holds %q", p.address, text)
		}
	}
	return p
}

func (p page) thread() string { return strings.TrimPrefix(p.address.Path, "/threads/") }

const writeGoal = `write_file {"path":"a.txt","content":"one\n"};Written.`

// loop returns the source of an orchestrator whose Run is this statement.
func loop(statement string) string {
	return "package orchestrator\n\nimport \"github.com/skein/skein/host\"\n\nfunc Run(h *host.Host, in host.Input) host.Outcome {\n\t" + statement + "\n}\n"
}

func (s *site) deploy(note, statement string) {
	must(s.Deploy(s.Context(), client.Deploy{Files: map[string]string{"run.go": loop(statement)}, Note: note, Force: true}))
}

// propose has a mission propose a patch for the thread "poor", and returns the mission once it waits.
func (s *site) propose() client.Thread {
	must(s.Score(s.Context(), client.Score{ID: s.run("poor", "Wrong.").ID, Value: new(0.0)}))
	return must(s.Wait(s.Context(), must(s.Improve(s.Context(), "poor")).ID))
}
