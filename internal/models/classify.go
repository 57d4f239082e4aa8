package models

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/host"
)

// refused classes a response whose status is not 2xx, and adds the next step.
func (s *server) refused(response *http.Response, data []byte) *Error {
	failure := classify(response.StatusCode, data)
	if advice, err := strconv.ParseBool(response.Header.Get("X-Should-Retry")); err == nil && failure.mostTries == 0 {
		failure.Passing = advice && (failure.Class == host.ModelUnavailable || failure.Class == host.ModelInvalid)
	}
	failure.RetryAfter = cmp.Or(retryAfter(response.Header), failure.RetryAfter)
	switch {
	case failure.Class == host.ModelAuth && s.key.current() == "":
		failure.Detail += "; no key was sent to " + s.BaseURL + ", so name the variable that holds one in api_key_env"
	case failure.Class == host.ModelAuth:
		failure.Detail += "; check the key in " + s.key.String()
	case response.StatusCode/100 == 3:
		target, _, _ := strings.Cut(response.Header.Get("Location"), "?")
		failure.Detail += "; redirects are not followed, so if " + target + " is right, change base_url"
	case response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusMethodNotAllowed:
		failure.Detail += "; check the model's name, and base_url (" + s.BaseURL + ")"
		if s.Provider == ProviderOpenAI {
			failure.Detail += ", which on most servers ends in /v1"
		}
	}
	return failure
}

// classify is the one place where a server's error gets its class. Status is
// 0 for an error inside a stream. Servers agree on neither codes nor shapes,
// so their words count too.
func classify(status int, data []byte) *Error {
	root := gjson.ParseBytes(data)
	if root.IsArray() { // Gemini
		root = root.Get("0")
	}
	message := strings.TrimSpace(cmp.Or(
		root.Get("error.message").String(), root.Get("message").String(), root.Get("error").String(), root.Get("detail").String(), string(data),
	) + " " + root.Get("error.metadata.raw").String()) // OpenRouter passes on its upstream's error there
	failure := &Error{Class: host.ModelUnavailable, Detail: "the server reported an error: " + message, status: status}
	if status != 0 {
		if message == "" || message[0] == '<' {
			message = http.StatusText(status)
		}
		failure.Detail = fmt.Sprintf("the server answered %d: %s", status, strings.TrimSuffix(message, "."))
	} else if code := int(root.Get("error.code").Int()); code >= 400 && code < 600 {
		status = code
	}

	text := strings.ToLower(string(data))
	// The model's own words, which Groq quotes, must not decide the class.
	if generated := root.Get("error.failed_generation"); generated.Exists() {
		text = strings.Replace(text, strings.ToLower(generated.Raw), "", 1)
	}
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
	}
	switch {
	case status == http.StatusPaymentRequired,
		says("insufficient_quota", "billing_error", "credit balance is too low", "api usage limits", "spend_limit", "spend limit", "spending limit", "usage_limit_reached",
			"billing_hard_limit", "budget_exceeded", "requestsperday", "tokenspermodelperday"):
		failure.Detail += "; the quota is spent, so add credit or set a fallback"
	case says("tool_use_failed", "output_parse_failed", "json_validate_failed", "error parsing tool call", "failed to parse tool call",
		"failed to parse input at", "output that does not match"):
		// The server could not read what the model wrote. Another sample may do, but waiting does not help.
		failure.Passing, failure.mostTries = true, 4
	case status == http.StatusUnauthorized, status == http.StatusForbidden,
		says("authentication_error", "invalid_api_key", "api_key_invalid", "api key not valid", "pass a valid api key"):
		failure.Class = host.ModelAuth
	case status == http.StatusRequestEntityTooLarge, says("request too large"), // OpenAI's 429 for more than a minute's tokens
		status != http.StatusTooManyRequests && overflow().MatchString(text):
		failure.Class, failure.window = host.ModelContextTooLong, windowIn(text)
	case says("failed to parse grammar", "json schema conversion failed", "roles must alternate", "jinja exception", "invalid_prompt", "bio_policy", "policy_violation"):
		// llama.cpp answers 500 to some requests that can never succeed.
		failure.Class = host.ModelInvalid
	case status/100 == 3, status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status == http.StatusNotImplemented:
		// A wrong setting is not the request's fault.
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooEarly, status == http.StatusTooManyRequests,
		status >= 500, status == 0 && !says("invalid_request_error"):
		failure.Passing = true
		for _, detail := range root.Get("error.details").Array() { // Gemini
			if wait, err := time.ParseDuration(detail.Get("retryDelay").String()); err == nil {
				failure.RetryAfter = max(wait, 0)
			}
		}
	default:
		failure.Class = host.ModelInvalid
	}
	return failure
}

func retryAfter(header http.Header) time.Duration {
	const longest = 365 * 24 * time.Hour
	for _, form := range []struct {
		name string
		unit time.Duration
	}{{"Retry-After-Ms", time.Millisecond}, {"Retry-After", time.Second}} {
		if n, err := strconv.ParseFloat(header.Get(form.name), 64); err == nil && n >= 0 {
			return time.Duration(min(n*float64(form.unit), float64(longest)))
		}
	}
	if when, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return min(max(time.Until(when), 0), longest)
	}
	return 0
}
