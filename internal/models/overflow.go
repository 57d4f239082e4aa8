package models

import (
	"context"
	"fmt"
	"io"
	"math/bits"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const raiseContext = "raise the server's context size (for Ollama, OLLAMA_CONTEXT_LENGTH) and set context_tokens to it"

func tooLong(format string, args ...any) *Error {
	return &Error{Class: host.ModelContextTooLong, Detail: fmt.Sprintf(format, args...)}
}

// overflow matches the ways in which servers say that a prompt does not fit.
var overflow = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		`context[ _](length|size|limit|window)`,
		`(prompt|input|messages?|conversation)( is| was| are)? too (long|large)`,
		`max(imum)? (allowed )?(prompt|model|input|sequence) (length|tokens)|max_(model|seq)_len`,
		`(prompt|input)( token count| tokens| length)[^.]* exceed|input token count|exceeds max length|exceed\w* [^.]*token limit`,
		`too many (input |prompt )?tokens|reduce the length of|range of input length|inputs.? tokens \+`,
	}, "|"))
})

// windowIn returns the size of the context window that an error names, or 0.
func windowIn(message string) int {
	match := regexp.MustCompile(`(?:context (?:size|length|window)|(?:prompt|model) length)(?: is| of)?(?: only)? \(?(\d{3,8})|> (\d{3,8}) maximum`).FindStringSubmatch(message)
	if match == nil {
		return 0
	}
	window, _ := strconv.Atoi(match[1] + match[2]) // the pattern allows only digits
	return window
}

// seenWindow is a context window that a server has shown.
type seenWindow struct {
	tokens int
	at     time.Time
}

func (m *model) sawWindow(tokens int) {
	if tokens > 0 {
		m.window.Store(&seenWindow{tokens, time.Now()})
	}
}

// contextTokens returns the window for new threads. A smaller one that the server
// has shown holds only for a while, since the server may be restarted with more.
func (m *model) contextTokens() int {
	if seen := m.window.Load(); seen != nil && time.Since(seen.at) < 10*time.Minute {
		return min(seen.tokens, m.profile().contextTokens)
	}
	return m.profile().contextTokens
}

// checkFits refuses a request that is clearly larger than the context_tokens in
// the settings. Some servers would cut it without saying so.
func (m *model) checkFits(r Request) *Error {
	if m.ContextTokens == 0 {
		return nil
	}
	// The margin allows for tokenizers that do better than the estimate.
	if size := tokens(m.requestBytes(r)); size > m.ContextTokens+m.ContextTokens/8 {
		return tooLong("the request has about %d tokens, but the model's context_tokens is %d; shorten it, or use a larger context", size, m.ContextTokens)
	}
	return nil
}

// checkOverflow fails a reply whose counts show that the context overflowed although the server gave no error.
func (m *model) checkOverflow(r Request, finish host.Finish, u protocol.Usage) *Error {
	if u.Estimated || m.Provider == ProviderScript {
		return nil
	}
	if window := m.ContextTokens; finish == host.FinishLength && window > 0 && u.Tokens() >= window-1 && u.InputTokens > window/2 {
		return tooLong("the reply was cut because the context was full: %d tokens in and %d out, of %d", u.InputTokens, u.OutputTokens, window)
	}
	// Hosted services refuse a long prompt instead of cutting it, and those that
	// route between back ends do not always count alike. Nor does a fallback.
	if m.profile().hosted || m.fellBack.Load() {
		return nil
	}
	if factor := cutFactor(u.InputTokens); factor > 0 {
		if size := tokens(m.requestBytes(r)); float64(size) > factor*float64(u.InputTokens) {
			return promptCut(size, u.InputTokens)
		}
	}
	if u.InputTokens >= r.PreviousTokens || len(r.Attachments) > 0 { // the server may have rejected a file that it took before
		return nil
	}
	// Servers rightly leave out the reasoning of earlier turns, which is at most a token for two bytes.
	reasoning := 0
	for i := range r.Messages {
		reasoning += len(r.Messages[i].Opaque) / 2
	}
	if u.InputTokens+reasoning >= r.PreviousTokens {
		return nil
	}
	return tooLong("the prompt grew, but the server's count of it fell from %d to %d tokens, so it silently dropped part of the context; "+raiseContext,
		r.PreviousTokens, u.InputTokens)
}

// cutSlack is how far a cut prompt's count may be from the server's window.
const cutSlack = 4

// cutFactor tells from a server's count whether it may have cut the prompt to
// its window, which is a round number. It returns how many times larger the
// estimate must be to confirm that, or 0 for a count that is not round.
func cutFactor(count int) float64 {
	const unit = 1024
	switch units := (count + cutSlack) / unit; {
	case units == 0 || (count+cutSlack)%unit > 2*cutSlack:
		return 0
	case bits.OnesCount(uint(units)) == 1:
		return 1.25
	}
	return 2
}

func promptCut(size, window int) *Error {
	failure := tooLong("the request has about %d tokens, but the server read only %d; "+raiseContext, size, window)
	failure.window = window
	return failure
}

// checkOllama asks Ollama for the window of the model that has just answered,
// and fails a reply whose prompt did not fit. Ollama cuts such a prompt, or drops
// its oldest messages, and reports no error.
func (s *server) checkOllama(ctx context.Context, r Request, count int) error {
	window := s.ollamaWindow(ctx)
	s.sawWindow(window)
	if size := tokens(s.requestBytes(r)); window > 0 && (count >= window-cutSlack || size > window && size > count*3/2) {
		return promptCut(max(size, window+1), window)
	}
	return nil
}

// ollamaWindow returns 0 if the server does not say.
func (s *server) ollamaWindow(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(s.BaseURL, "/v1")+"/api/ps", nil)
	if err != nil {
		return 0
	}
	s.addHeaders(request.Header)
	response, err := s.client.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // a cut list names no window
	for _, loaded := range gjson.GetBytes(data, "models").Array() {
		if name := loaded.Get("name").Str; strings.EqualFold(name, s.Name) || strings.EqualFold(name, s.Name+":latest") {
			return int(loaded.Get("context_length").Int())
		}
	}
	return 0
}

// windowFull is the error for a reply that the server says it cut at the end of the context window.
func windowFull() *Error { return tooLong("the context window filled up while the model was replying") }
