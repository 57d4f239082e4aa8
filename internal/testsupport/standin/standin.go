// Package standin stands in for a model's server in tests and benchmarks. One
// server on loopback speaks OpenAI's Chat Completions and Responses, and
// Anthropic's Messages, and answers 400 to what the hosted services would. It
// shares no code with package models, which it checks, and the product never imports it.
//
//	server := standin.Start(t, func(r standin.Request) standin.Reply {
//		if r.Turn() == 0 {
//			return standin.Reply{Calls: []standin.Call{{Name: "read_file", Arguments: `{"path":"a"}`}}}
//		}
//		return standin.Reply{Text: "It says: " + r.Last().Text}
//	})
//	// provider "openai":    base_url = server.URL + "/v1"
//	// provider "anthropic": base_url = server.URL
//	// ... run a thread, then look at server.Requests().
//
// The test fails if the server had to reject a request. A Reply can also be an
// error with headers, odd chunks, a broken connection, or held until released.
package standin

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// API names a wire format by the provider that speaks it.
type API string

// The APIs.
const (
	OpenAI    API = "openai"
	Anthropic API = "anthropic"
	// Responses is provider "openai" with api = "responses".
	Responses API = "responses"
)

// Request is a valid request of any API.
type Request struct {
	API   API
	Model string
	// Messages has the system prompt too, and one message for each tool result or user's text block.
	Messages []Message
	// Tools are the names of the tools that the model may call.
	Tools  []string
	Stream bool
	Header http.Header
	Body   []byte

	wantsUsage, wantsEncrypted bool
}

// Message is one message of a request.
type Message struct {
	// Role is "system", "user", "assistant" or "tool".
	Role   string
	Text   string
	Calls  []Call
	CallID string
	Files  []File
	// Reasoning is an assistant's reasoning_content, or the text of its thinking blocks or reasoning items.
	Reasoning string
}

// Call is a tool call.
type Call struct {
	// ID defaults, in a reply, to one that is unique in the conversation.
	ID   string
	Name string
	// Arguments are sent as they are.
	Arguments string
}

// Turn returns the number of assistant messages.
func (r Request) Turn() (n int) {
	for _, m := range r.Messages {
		if m.Role == "assistant" {
			n++
		}
	}
	return n
}

// Last returns the last message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// Handler decides the reply to each valid request. It is called from many goroutines at once.
type Handler func(Request) Reply

// InOrder gives the replies one after another, whatever is asked, and then repeats the last.
func InOrder(replies ...Reply) Handler {
	var asked atomic.Int64
	return func(Request) Reply { return replies[min(int(asked.Add(1)), len(replies))-1] }
}

// ServeHTTP serves all the APIs and records nothing, for benchmarks.
func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.serve(w, r, nil, func(error) {})
}

// serve calls rejected before it answers 400. Closing done ends a reply that is held.
func (h Handler) serve(w http.ResponseWriter, r *http.Request, done <-chan struct{}, rejected func(error)) {
	var parse func([]byte) (Request, error)
	switch r.Method + " " + r.URL.Path {
	case "POST /v1/chat/completions":
		parse = ParseOpenAI
	case "POST /v1/responses":
		parse = ParseResponses
	case "POST /v1/messages":
		parse = ParseAnthropic
	default:
		http.NotFound(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client went away, as a killed one does
	}
	request, err := parse(body)
	if err == nil {
		err = checkHeader(request.API, r.Header)
	}
	if err != nil {
		rejected(err)
		Error(http.StatusBadRequest, "invalid_request_error", err.Error()).write(w, r, request, done)
		return
	}
	request.Header = r.Header
	h(request).write(w, r, request, done)
}

// Server is a stand-in that records its requests.
type Server struct {
	// URL has no path.
	URL string

	mu       sync.Mutex
	requests []Request
	rejected []error
}

// Start serves until the test ends. It fails the test for each rejection that Rejected has not taken.
func Start(t testing.TB, handler Handler) *Server {
	s := &Server{}
	recording := Handler(func(r Request) Reply {
		s.mu.Lock()
		s.requests = append(s.requests, r)
		s.mu.Unlock()
		return handler(r)
	})
	done := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		recording.serve(w, r, done, func(err error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.rejected = append(s.rejected, err)
		})
	}))
	s.URL = server.URL
	t.Cleanup(func() {
		close(done)
		server.Close()
		for _, err := range s.Rejected() {
			t.Errorf("the stand-in model rejected a request: %v", err)
		}
	})
	return s
}

// BaseURL returns the base_url for the provider of that API.
func (s *Server) BaseURL(api API) string {
	if api != Anthropic {
		return s.URL + "/v1"
	}
	return s.URL
}

// Requests returns the valid requests so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Rejected takes the reasons for the rejections since it was last called.
func (s *Server) Rejected() []error {
	s.mu.Lock()
	defer s.mu.Unlock()
	rejected := s.rejected
	s.rejected = nil
	return rejected
}
