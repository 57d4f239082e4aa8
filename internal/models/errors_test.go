package models_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/protocol"
)

// firstWait stops a call at its first retry, and returns how long it would have waited and why.
func firstWait(t *testing.T, set *models.Set) (class host.ModelError, wait time.Duration, why string) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	replied := set.Complete(ctx, "", models.Request{Messages: hello(), Retrying: func(w time.Duration, reason string) {
		wait, why = w, reason
		cancel()
	}})
	if replied.Error == host.ModelStopped {
		return retried, wait, why
	}
	return replied.Error, 0, replied.Detail
}

const retried host.ModelError = "retried"

func TestClasses(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   host.ModelError
		says   string
	}{
		{401, `{"error":{"message":"Incorrect API key provided"}}`, host.ModelAuth, "api_key_env"},
		{403, `Forbidden`, host.ModelAuth, "403: Forbidden"},
		{400, `[{"error":{"code":400,"message":"Please pass a valid API key","status":"INVALID_ARGUMENT"}}]`, host.ModelAuth, "400: Please pass"},
		{429, `{"error":{"message":"You exceeded your current quota","type":"insufficient_quota"}}`, host.ModelUnavailable, "quota is spent"},
		{402, `{"error":{"message":"Insufficient Balance"}}`, host.ModelUnavailable, "quota is spent"},
		{400, `{"error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`, host.ModelUnavailable, "quota is spent"},
		{404, `{"error":"model 'm' not found"}`, host.ModelUnavailable, "model 'm' not found; check the model's name"},
		{200, `<!doctype html>`, host.ModelUnavailable, "check base_url"},
		{400, `{"error":{"message":"Too many.","code":"context_length_exceeded"}}`, host.ModelContextTooLong, "Too many"},
		{400, `{"error":{"message":"prompt is too long: 201000 tokens > 200000 maximum"}}`, host.ModelContextTooLong, "201000"},
		{400, `{"object":"error","message":"This model's maximum context length is 8192 tokens."}`, host.ModelContextTooLong, "400: This model's"},
		{500, `{"error":{"message":"the request exceeds the available context size"}}`, host.ModelContextTooLong, ""},
		{400, `{"error":{"message":"The input token count (5) exceeds the maximum number of tokens allowed (4)."}}`, host.ModelContextTooLong, ""},
		{429, `{"error":{"message":"Request too large for m on tokens per min (TPM)"}}`, host.ModelContextTooLong, ""},
		{400, `{"error":"This model's maximum prompt length is 5000 but the request contains 6000 tokens."}`, host.ModelContextTooLong, ""},
		{400, `{"error":{"message":"Please reduce the length of the messages or completion."}}`, host.ModelContextTooLong, ""},
		{400, `{"message":"too many tokens: total number of tokens in the prompt cannot exceed 4081"}`, host.ModelContextTooLong, ""},
		{400, `{"error":{"message":"Your request exceeded model token limit: 8192"}}`, host.ModelContextTooLong, ""},
		{400, `{"error":{"code":"tool_use_failed","message":"Failed to call a function.","failed_generation":"invalid_api_key"}}`, retried, "Failed to call"},
		{429, `{"error":{"type":"rate_limit_error","message":"You have reached your spend limit"}}`, host.ModelUnavailable, "quota is spent"},
		{500, `{"error":{"message":"Failed to parse grammar"}}`, host.ModelInvalid, ""},
		{413, ``, host.ModelContextTooLong, "Too Large"},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"bad tool"}}}`, host.ModelInvalid, "bad tool"},
		{422, `{"detail":"bad\u001b[2J\nfield"}`, host.ModelInvalid, "bad [2J field"},
		{200, `{"error":{"message":"No.","type":"invalid_request_error"}}`, host.ModelInvalid, "No."},
		{200, `{"error":{"message":"Busy","code":502}}`, retried, "Busy"},
		{429, `{"error":{"message":"You exceeded your current quota","status":"RESOURCE_EXHAUSTED"}}`, retried, ""},
		{408, ``, retried, ""},
		{502, `<html>nginx</html>`, retried, "502: Bad Gateway"},
		{529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, retried, "Overloaded"},
	} {
		for _, api := range apis {
			r := start(t, api, standin.InOrder(standin.Reply{Status: c.status, Body: c.body}))
			class, _, why := firstWait(t, r.set)
			equal(t, string(api)+" "+c.body, class, c.want)
			equal(t, "requests", len(r.Requests()), 1)
			contains(t, why, c.says)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	busy := standin.Error(http.StatusTooManyRequests, "rate_limit_error", "Slow down")
	for name, reply := range map[string]standin.Reply{
		"seconds":      withHeader(busy, "Retry-After", "200"),
		"milliseconds": withHeader(busy, "Retry-After-Ms", "200000"),
		"a date":       withHeader(busy, "Retry-After", time.Now().Add(230*time.Second).UTC().Format(http.TimeFormat)),
		"Gemini":       {Status: 429, Body: `[{"error":{"details":[{},{"retryDelay":"200s"}]}}]`},
	} {
		r := start(t, standin.OpenAI, standin.InOrder(reply), func(c *models.Config) { c.RetryFor = nil })
		if _, wait, _ := firstWait(t, r.set); wait < 200*time.Second || wait > 231*time.Second {
			t.Errorf("%s: waits %s", name, wait)
		}
	}
	class, _, why := firstWait(t, start(t, standin.OpenAI, standin.InOrder(withHeader(busy, "Retry-After", "1e30"))).set)
	equal(t, "a wait past retry_for", class, host.ModelUnavailable)
	contains(t, why, "retry_for")
}

func TestPartialTextIsNoAnswer(t *testing.T) {
	starts := map[standin.API][]string{
		standin.OpenAI:    standin.Data(`{"choices":[{"delta":{"content":"It is 4"}}]}`),
		standin.Responses: standin.Data(`{"type":"response.output_text.delta","delta":"It is 4"}`),
		standin.Anthropic: standin.Data(`{"type":"content_block_start","content_block":{"type":"text","text":"It is 4"}}`),
	}
	for name, c := range map[string]struct {
		end  standin.Reply
		says string
	}{
		"no finish reason": {standin.Reply{}, "no finish reason"},
		"error under 200":  {standin.Reply{Chunks: standin.Data(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`)}, "Overloaded"},
		"cut in an event":  {standin.Reply{Chunks: []string{`data: {"type":"mess`}}, "broke off"},
		"connection lost":  {standin.Reply{Break: true}, "broke off"},
		"stall":            {standin.Reply{Hold: make(chan struct{}), HoldAfter: 1}, "stall_timeout"},
	} {
		for _, api := range apis {
			t.Run(name+"/"+string(api), func(t *testing.T) {
				t.Parallel()
				failing := c.end
				failing.Chunks = append(starts[api][:1:1], failing.Chunks...)
				r := start(t, api, standin.InOrder(failing, standin.Reply{Text: "It is 42.", Usage: &standin.Usage{Input: 100, Output: 10}}), func(c *models.Config) {
					if failing.Hold != nil {
						c.StallTimeout = protocol.Duration(time.Second)
					}
				})
				var shown, why string
				replied := r.complete(models.Request{
					Text: func(piece string) { shown += piece }, Reset: func() { shown += "|" }, Retrying: func(_ time.Duration, reason string) { why += reason },
				})
				equal(t, "text", []string{replied.Text, shown}, []string{"It is 42.", "It is 4|It is 42."})
				equal(t, "usage of both tries", replied.Usage, protocol.Usage{InputTokens: 105, OutputTokens: 12, Estimated: true, Unpriced: true})
				equal(t, "the request's size", replied.PromptTokens, 100)
				contains(t, why, c.says)
			})
		}
	}
}

func TestServerThatGivesUpIsRetried(t *testing.T) {
	for _, reason := range []string{"error", "insufficient_system_resource", "abort"} {
		class, _, _ := firstWait(t, start(t, standin.OpenAI, standin.InOrder(deltas(reason, `{"content":"It is"}`))).set)
		equal(t, reason, class, retried)
	}
}

func TestStopEndsAStreamAtOnce(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		r := start(t, api, standin.InOrder(standin.Reply{Text: "a b c d e f", Hold: make(chan struct{}), HoldAfter: 4}))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		replied := r.set.Complete(ctx, "", models.Request{Messages: hello(), Text: func(string) { cancel() }})
		equal(t, "class", replied.Error, host.ModelStopped)
		if replied.Text != "" || replied.Usage.OutputTokens == 0 {
			t.Errorf("text %q, usage %+v", replied.Text, replied.Usage)
		}
	})
}

func TestUnreachedServerIsNamedAtOnce(t *testing.T) {
	address := "http://" + testport.Address() + "/v1"
	class, _, why := firstWait(t, newSet(t, models.Config{Name: "m", BaseURL: address}))
	equal(t, "class", class, retried)
	contains(t, why, "cannot reach "+address, "refused", "base_url")
}

func TestWrongSchemeOrCertificateIsNotRetried(t *testing.T) {
	untrusted := httptest.NewTLSServer(standin.InOrder(fine))
	defer untrusted.Close()
	plain := standin.Start(t, standin.InOrder(fine))
	for _, address := range []string{untrusted.URL, strings.Replace(plain.URL, "http", "https", 1)} {
		class, _, why := firstWait(t, newSet(t, models.Config{Name: "m", BaseURL: address + "/v1"}))
		equal(t, why, class, host.ModelUnavailable)
	}
}
