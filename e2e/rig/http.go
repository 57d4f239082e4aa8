package rig

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/skein/skein/protocol"
)

// API is a client of a node's HTTP API.
type API struct {
	TB       testing.TB
	URL, Key string
	// Context, if set, bounds each request in place of Patience.
	Context context.Context
}

// API returns a client with a key. The node must be ready, and serve a console.
func (n *Node) API(key string) API {
	addresses := regexp.MustCompile(`console at (https?://[^/\s]+)`).FindAllStringSubmatch(n.Log(), -1)
	return API{TB: n.TB, URL: addresses[len(addresses)-1][1], Key: key}
}

// Key creates a key with a role, which is also its name.
func (n *Node) Key(role string) string {
	return strings.TrimSpace(n.Skein("keys", "create", role, "--role", role, "--context", n.Admin))
}

// Send makes a request such as "GET /v1/threads", with headers such as "Origin: null". The body is closed when the test ends.
func (a API) Send(line, body string, headers ...string) *http.Response {
	a.TB.Helper()
	method, path, _ := strings.Cut(line, " ")
	if a.Context == nil {
		a.Context = Patient(a.TB)
	}
	request := Must(http.NewRequestWithContext(a.Context, method, a.URL+path, strings.NewReader(body)))
	if a.Key != "" {
		request.Header.Set("Authorization", "Bearer "+a.Key)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	Check(a.TB, err)
	a.TB.Cleanup(func() { response.Body.Close() })
	return response
}

// Do is Send, and reads the reply.
func (a API) Do(line, body string, headers ...string) (status int, header http.Header, reply string) {
	a.TB.Helper()
	response := a.Send(line, body, headers...)
	defer response.Body.Close()
	return response.StatusCode, response.Header, string(Must(io.ReadAll(response.Body)))
}

// Ask makes a request that must succeed, and decodes the reply.
func Ask[Reply any](a API, line, body string, headers ...string) (reply Reply) {
	a.TB.Helper()
	status, _, text := a.Do(line, body, headers...)
	Check(a.TB, Unless(status == http.StatusOK, "%s: %d %s", line, status, text))
	Check(a.TB, protocol.Unmarshal([]byte(text), &reply))
	return reply
}

// AsOwner returns a client with a new token.
func (a API) AsOwner(owner string) API {
	a.Key = Ask[protocol.Token](a, "POST /v1/tokens", `{"owner": "`+owner+`"}`).Token
	return a
}

// Stream is an open stream of a thread.
type Stream struct {
	tb    testing.TB
	body  io.Closer
	lines *bufio.Reader
	// LastID is what a browser would send as Last-Event-ID.
	LastID string
}

// Stream opens a thread's stream after an event's id, which may be empty.
func (a API) Stream(thread, query, lastID string) *Stream {
	a.TB.Helper()
	response := a.Send("GET /v1/threads/"+thread+"/stream"+query, "", "Last-Event-ID: "+lastID) //nolint:bodyclose // Close does, or the test's end
	if response.StatusCode != http.StatusOK || response.Header.Get("Content-Type") != "text/event-stream" {
		a.TB.Fatalf("the stream of %s: %s %s", thread, response.Status, Must(io.ReadAll(response.Body)))
	}
	return &Stream{tb: a.TB, body: response.Body, lines: bufio.NewReader(response.Body), LastID: lastID}
}

// Next returns the next event, or false once the connection has ended.
func (s *Stream) Next() (event protocol.StreamEvent, open bool) {
	for id := s.LastID; ; {
		line, err := s.lines.ReadString('\n')
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case err != nil:
			return protocol.StreamEvent{}, false
		case field == "id":
			id = value
		case field == "data":
			Check(s.tb, protocol.Unmarshal([]byte(value), &event))
		case line == "\n" && event.Type != "":
			s.LastID = id
			return event, true
		}
	}
}

// Until returns the events up to and with the first of a type, which must come.
func (s *Stream) Until(kind protocol.StreamEventType) (events []protocol.StreamEvent) {
	s.tb.Helper()
	for len(events) == 0 || events[len(events)-1].Type != kind {
		event, open := s.Next()
		Check(s.tb, Unless(open, "the stream ended with no %s event, after %s", kind, protocol.Marshal(events)))
		events = append(events, event)
	}
	return events
}

// Close drops the connection.
func (s *Stream) Close() { _ = s.body.Close() }

// Show writes events as a reader would see them. Neighbouring pieces of a reply are joined.
func Show(events []protocol.StreamEvent) string {
	var shown []string
	for i, event := range events {
		if event.Reply != 0 && i > 0 && events[i-1].Type == event.Type && events[i-1].Reply == event.Reply {
			shown[len(shown)-1] += event.Text
			continue
		}
		detail := event.Text
		switch {
		case event.Type == protocol.StreamNotice:
			continue
		case event.Message != nil:
			detail = event.Message.Text
		case event.Call != nil:
			detail = event.Call.Action
		case event.Result != nil:
			detail = event.Result.Output
		case event.Wait != nil:
			detail = string(event.Wait.WaitingFor)
		case event.Thread != nil:
			detail = string(event.Thread.Status)
		}
		shown = append(shown, string(event.Type)+":"+detail)
	}
	return strings.Join(shown, " | ")
}
