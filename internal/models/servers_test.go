package models_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

func afterACall(more ...host.Message) []host.Message {
	call := host.Message{Role: host.RoleAssistant, Calls: []host.Call{{ID: "a", Name: "f", Arguments: "{}"}}}
	return append([]host.Message{host.System("Be brief."), host.User("Hi"), call, host.Result{CallID: "a", Output: "ok"}.Message()}, more...)
}

func TestMistralsOrderOfRoles(t *testing.T) {
	r := start(t, standin.OpenAI, func(request standin.Request) standin.Reply {
		if request.Messages[len(request.Messages)-2].Role == "tool" {
			return standin.Reply{Status: 400, Body: `{"object":"error","message":"Unexpected role 'user' after role 'tool'","type":"invalid_request_message_order"}`}
		}
		return fine
	})
	r.ask(afterACall(host.User("Warning"))...)
	equal(t, "roles", r.sent("messages.#.role"), `["system","user","assistant","tool","assistant","user"]`)
}

func TestAProxyIsAskedThroughResponsesWhenOpenAISaysSo(t *testing.T) {
	r := start(t, standin.OpenAI, func(request standin.Request) standin.Reply {
		if request.API == standin.OpenAI {
			return standin.Error(400, "invalid_request_error", "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. Please use /v1/responses instead.")
		}
		return fine
	}, func(c *models.Config) { c.Thinking = "high" })
	for range 2 {
		equal(t, "text", r.complete(models.Request{Thread: strings.Repeat("t", 100), Actions: surface(1)}).Text, "Fine.")
	}
	equal(t, "requests", len(r.Requests()), 3)
	equal(t, "settings", r.sent("[reasoning.effort,store]"), `["high",false]`)
	equal(t, "the cache key's length", len(r.sent("prompt_cache_key")), 34)
}

func TestClaudeBehindARouterIsCached(t *testing.T) {
	r := start(t, standin.OpenAI, standin.InOrder(fine), func(c *models.Config) { c.Name = "anthropic/claude-sonnet-5.5" })
	if replied := r.ask(afterACall()...); replied.Usage.USD == 0 {
		t.Errorf("usage %+v", replied.Usage)
	}
	equal(t, "marks", r.sent("messages.#.content.0.cache_control.type"), `["ephemeral","ephemeral","ephemeral"]`)
}

func TestAzure(t *testing.T) {
	t.Setenv("AZURE_KEY", key)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		equal(t, "request", r.URL.String()+" "+r.Header.Get("Api-Key"), "/openai/deployments/d/chat/completions?api-version=2024-10-21 "+key)
		r.URL.Path = "/v1/chat/completions"
		standin.InOrder(fine).ServeHTTP(w, r)
	}))
	defer server.Close()
	for _, path := range []string{"", "/chat/completions"} {
		set := newSet(t, models.Config{Name: "d", APIKeyEnv: "AZURE_KEY", BaseURL: server.URL + "/openai/deployments/d" + path + "?api-version=2024-10-21"})
		equal(t, "text", set.Complete(t.Context(), "", models.Request{Messages: hello()}).Text, "Fine.")
	}
}

func TestAKeyFileIsReadAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	contains(t, fmt.Sprint(newSet(t, models.Config{APIKeyFile: path}).Warnings()), "needs a key", path)
	write(key + "\n")
	r := start(t, standin.OpenAI, func(request standin.Request) standin.Reply { return standin.Reply{Text: keySent(request)} },
		func(c *models.Config) { c.APIKeyFile = path })
	for _, c := range [][2]string{{key + "\n", key}, {"", key}, {"sk-9876543210fedcba", "sk-9876543210fedcba"}} {
		write(c[0])
		equal(t, "the echo", r.ask().Text, "[redacted]")
		equal(t, "key", keySent(r.last()), c[1])
	}
}

func TestAPlaceholderKeyIsOrdinaryText(t *testing.T) {
	for _, placeholder := range []string{"lm-studio", "sk-no-key-required", "not-needed", "my-own-word"} {
		t.Setenv("KEY", placeholder)
		r := start(t, standin.OpenAI, standin.InOrder(standin.Reply{Text: "cd ~/.cache/" + placeholder}), func(c *models.Config) { c.APIKeyEnv = "KEY" })
		equal(t, "text", r.ask().Text, "cd ~/.cache/"+placeholder)
	}
}

func TestWarningsAtStart(t *testing.T) {
	contains(t, fmt.Sprint(newSet(t, models.Config{Name: "gpt-6-astra"}).Warnings()), "OPENAI_API_KEY is not set")
	t.Setenv("ANTHROPIC_API_KEY", key)
	equal(t, "none", newSet(t, models.Config{}).Warnings(), nil)
	contains(t, fmt.Sprint(newSet(t, models.Config{Name: "claude-opus-5-5", Thinking: "off", Extra: map[string]any{"temperature": 0.2}}).Warnings()),
		"rejects temperature", "cannot turn thinking off")
}

func TestARequestThatCannotFitIsNotSent(t *testing.T) {
	r := start(t, standin.OpenAI, standin.InOrder(fine), func(c *models.Config) { c.ContextTokens = 2048 })
	replied := r.complete(models.Request{Messages: []host.Message{host.User(strings.Repeat("word ", 14_000))}})
	equal(t, "class", replied.Error, host.ModelContextTooLong)
	contains(t, replied.Detail, "17504", "2048")
	equal(t, "requests", len(r.Requests()), 0)
}

func TestOverflowShowsTheRealWindow(t *testing.T) {
	long := []host.Message{host.User(strings.Repeat("word ", 9000))}
	for name, reply := range map[string]standin.Reply{
		"llama.cpp":    standin.Error(400, "exceed_context_size_error", "request (11126 tokens) exceeds the available context size (8192 tokens)"),
		"vLLM":         standin.Error(400, "BadRequestError", "This model's maximum context length is 8192 tokens."),
		"a silent cut": {Text: "What?", Usage: &standin.Usage{Input: 8192, Output: 2}},
	} {
		r := start(t, standin.OpenAI, standin.InOrder(reply))
		replied := r.complete(models.Request{Messages: long})
		info, _ := r.set.Info("")
		equal(t, name, fmt.Sprint(replied.Error, " ", replied.ContextTokens, " ", info.ContextTokens), "context_too_long 8192 8192")
	}
	full := start(t, standin.Anthropic, standin.InOrder(standin.Reply{Text: "It is", Finish: "model_context_window_exceeded"}))
	equal(t, "a full window", full.complete(models.Request{}).Error, host.ModelContextTooLong)
}

func TestOllamaIsAskedForItsWindow(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/ps", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"models":[{"name":"other:latest","context_length":1},{"name":"m:latest","context_length":3000}]}`)
	})
	mux.Handle("/", standin.Handler(func(r standin.Request) standin.Reply {
		return standin.Reply{Chunks: standin.Data(fmt.Sprintf(`{"system_fingerprint":"fp_ollama","choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":%d,"completion_tokens":1}}`, min(len(r.Body)/4, 3000)))}
	}))
	server := httptest.NewServer(mux)
	defer server.Close()
	set := newSet(t, models.Config{Name: "m", BaseURL: server.URL + "/v1"})
	for words, want := range map[int]host.ModelError{2000: "", 2500: host.ModelContextTooLong} {
		equal(t, "class", set.Complete(t.Context(), "", models.Request{Messages: []host.Message{host.User(strings.Repeat("word ", words))}}).Error, want)
	}
}

func TestTheServersAdviceOnRetries(t *testing.T) {
	for advice, c := range map[string]struct {
		status int
		want   host.ModelError
	}{"false": {429, host.ModelUnavailable}, "true": {400, retried}} {
		class, _, _ := firstWait(t, start(t, standin.Anthropic, standin.InOrder(withHeader(standin.Error(c.status, "error", "No"), "X-Should-Retry", advice))).set)
		equal(t, advice, class, c.want)
	}
}

func TestARefusalKeepsItsDetails(t *testing.T) {
	replied := start(t, standin.Anthropic, standin.InOrder(standin.Reply{Chunks: standin.Data(
		`{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":{"type":"refusal","category":"cyber","explanation":"Too risky."}}}`,
	)})).ask()
	equal(t, "reply", string(replied.Finish)+" "+replied.Text, "refusal (cyber) Too risky.")
}

func TestLongThinkingGoesOnUnlessATimeoutIsSet(t *testing.T) {
	for timeout, want := range map[time.Duration]host.ModelError{0: "", 30 * time.Minute: host.ModelUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			set := newSet(t, models.Config{Timeout: protocol.Duration(timeout), RetryFor: duration(0), Func: func(ctx context.Context, r models.Request) (models.Reply, error) {
				for minute := 0; minute < 180 && ctx.Err() == nil; minute++ {
					r.Reasoning("Hm. ")
					select {
					case <-time.After(time.Minute):
					case <-ctx.Done():
					}
				}
				return models.Reply{Text: "42"}, ctx.Err()
			}})
			equal(t, "class", set.Complete(t.Context(), "", models.Request{}).Error, want)
		})
	}
}

func TestTheBudgetLimitsTheOutput(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		r := start(t, api, standin.InOrder(fine))
		r.complete(models.Request{MaxOutputTokens: 3})
		equal(t, "limit", r.sent("[max_tokens,max_output_tokens]"), "[16]")
	})
}

func TestAnUnknownPriceIsNotZero(t *testing.T) {
	usage := start(t, standin.OpenAI, standin.InOrder(fine)).ask().Usage
	contains(t, string(protocol.Marshal(usage)), `"usd":null`, `"unpriced":true`)
	contains(t, string(protocol.Marshal(protocol.Usage{})), `"usd":0`)
	var read protocol.Usage
	if err := protocol.Unmarshal(protocol.Marshal(usage), &read); err != nil || read != usage {
		t.Errorf("read back as %+v, %v", read, err)
	}
}
