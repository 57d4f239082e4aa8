package models_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

// A developer's own keys must not turn a test into a call to a real model.
func TestMain(m *testing.M) {
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"} {
		_ = os.Unsetenv(name)
	}
	m.Run()
}

var apis = []standin.API{standin.OpenAI, standin.Anthropic, standin.Responses}

func eachAPI(t *testing.T, test func(*testing.T, standin.API)) {
	for _, api := range apis {
		t.Run(string(api), func(t *testing.T) { test(t, api) })
	}
}

func newSet(t testing.TB, config models.Config) *models.Set {
	t.Helper()
	set, err := models.New(map[string]models.Config{"": config})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// rig is a stand-in and a model that points at it.
type rig struct {
	*standin.Server
	t      *testing.T
	config models.Config
	set    *models.Set
}

func configFor(api standin.API, baseURL string) models.Config {
	config := models.Config{Provider: string(api), Name: "m", BaseURL: baseURL}
	if api == standin.Responses {
		config.Provider, config.API = models.ProviderOpenAI, models.APIResponses
	}
	return config
}

func start(t *testing.T, api standin.API, handler standin.Handler, changes ...func(*models.Config)) *rig {
	server := standin.Start(t, handler)
	config := configFor(api, server.BaseURL(api))
	config.RetryFor = duration(20 * time.Second)
	for _, change := range changes {
		change(&config)
	}
	return &rig{Server: server, t: t, config: config, set: newSet(t, config)}
}

func duration(d time.Duration) *protocol.Duration { return new(protocol.Duration(d)) }

func oneTry(c *models.Config) { c.RetryFor = duration(0) }

func (r *rig) complete(request models.Request) events.ModelReplied {
	if request.Messages == nil {
		request.Messages = hello()
	}
	return r.set.Complete(r.t.Context(), "", request)
}

// ask fails the test unless the model answers.
func (r *rig) ask(messages ...host.Message) events.ModelReplied {
	r.t.Helper()
	replied := r.complete(models.Request{Messages: messages})
	if replied.Error != "" {
		r.t.Fatalf("%s: %s", replied.Error, replied.Detail)
	}
	return replied
}

// restart forgets all but the log, as a new process would.
func (r *rig) restart() { r.set = newSet(r.t, r.config) }

func (r *rig) last() standin.Request {
	requests := r.Requests()
	return requests[len(requests)-1]
}

// sent returns the JSON at a path in the last request.
func (r *rig) sent(path string) string { return gjson.GetBytes(r.last().Body, path).Raw }

func hello() []host.Message { return []host.Message{host.User("Hi")} }

// extend adds a reply, as it comes back from the log, and a result for each call or else a follow-up.
func extend(messages []host.Message, replied events.ModelReplied) []host.Message {
	var logged events.ModelReplied
	if err := protocol.Unmarshal(protocol.Marshal(replied), &logged); err != nil {
		panic(err)
	}
	messages = append(messages, host.Message{Role: host.RoleAssistant, Text: logged.Text, Calls: logged.Calls, Opaque: logged.Opaque})
	for _, call := range logged.Calls {
		messages = append(messages, host.Result{CallID: call.ID, Output: "ok"}.Message())
	}
	if len(logged.Calls) == 0 {
		messages = append(messages, host.User("Go on"))
	}
	return messages
}

// deltas returns a Chat Completions stream.
func deltas(finish string, parts ...string) standin.Reply {
	var payloads []string
	for _, part := range parts {
		payloads = append(payloads, `{"choices":[{"delta":`+part+`}]}`)
	}
	return standin.Reply{Chunks: standin.Data(append(payloads, fmt.Sprintf(`{"choices":[{"delta":{},"finish_reason":%q}]}`, finish), "[DONE]")...)}
}

func withHeader(reply standin.Reply, name, value string) standin.Reply {
	reply.Header = http.Header{name: {value}}
	return reply
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}
