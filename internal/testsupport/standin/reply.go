package standin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Reply is what the server sends, in the form of whichever API was asked.
type Reply struct {
	// Text is streamed a word at a time.
	Text  string
	Calls []Call
	// Reasoning is sent as reasoning_content, or as a thinking block or reasoning item signed by Sign.
	Reasoning string
	// Finish is "stop", "length" or "refusal". The default is the usual reason for the reply.
	Finish string
	// Usage defaults to a token for every four bytes.
	Usage *Usage

	// Status defaults to 200. With another, or with a Body, no stream is sent.
	Status int
	Header http.Header
	Body   string
	// Chunks are sent in place of the stream, each flushed as it is. See Data.
	Chunks []string

	// Delay is waited before anything is sent.
	Delay time.Duration
	// Hold keeps back all after the first HoldAfter chunks until it is closed or the client leaves.
	Hold      <-chan struct{}
	HoldAfter int
	// Break drops the connection after the last chunk, instead of ending the response.
	Break bool
}

// Usage is a reply's counts. Input includes Cached and CacheWritten.
type Usage struct{ Input, Output, Cached, CacheWritten int }

// Error returns a failure in the shape that all the APIs share.
func Error(status int, kind, message string) Reply {
	return Reply{Status: status, Body: encode(object{"type": "error", "error": object{"type": kind, "code": kind, "message": message}})}
}

// Data wraps each payload as an event of a stream.
func Data(payloads ...string) (chunks []string) {
	for _, payload := range payloads {
		chunks = append(chunks, "data: "+payload+"\n\n")
	}
	return chunks
}

// Sign returns the only signature that the server accepts for that thinking.
func Sign(thinking string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(thinking))) }

type object = map[string]any

func encode(value object) string {
	data, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	return string(data)
}

func (reply Reply) write(w http.ResponseWriter, r *http.Request, request Request, done <-chan struct{}) {
	reply.Status = cmp.Or(reply.Status, http.StatusOK)
	chunks, contentType := reply.Chunks, "text/event-stream"
	switch {
	case chunks != nil:
	case reply.Status != http.StatusOK || reply.Body != "":
		chunks, contentType = []string{reply.Body}, "application/json"
	case request.API == OpenAI && !request.Stream:
		chunks, contentType = []string{reply.filled(request).chatWhole(request)}, "application/json"
	case request.API == OpenAI:
		chunks = reply.filled(request).chatChunks(request)
	case request.API == Responses:
		chunks = reply.filled(request).responsesChunks(request)
	default:
		chunks = reply.filled(request).messagesChunks(request)
	}
	if reply.Delay > 0 && !await(time.After(reply.Delay), r, done) {
		return
	}
	w.Header().Set("Content-Type", contentType)
	maps.Copy(w.Header(), reply.Header)
	for i := range len(chunks) + 1 {
		if reply.Hold != nil && i == reply.HoldAfter && !await(reply.Hold, r, done) {
			panic(http.ErrAbortHandler)
		}
		if i == 0 {
			w.WriteHeader(reply.Status)
		}
		if i < len(chunks) {
			_, _ = io.WriteString(w, chunks[i])
			_ = http.NewResponseController(w).Flush()
		}
	}
	if reply.Break {
		panic(http.ErrAbortHandler)
	}
}

func await[T any](event <-chan T, r *http.Request, done <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-r.Context().Done():
	case <-done:
	}
	return false
}

// filled returns the reply with its defaults.
func (reply Reply) filled(request Request) Reply {
	size := len(reply.Text) + len(reply.Reasoning)
	reply.Calls = slices.Clone(reply.Calls)
	for i, call := range reply.Calls {
		reply.Calls[i].ID = cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", request.Turn(), i))
		size += len(call.Name) + len(call.Arguments)
	}
	reply.Usage = cmp.Or(reply.Usage, &Usage{Input: len(request.Body) / 4, Output: size/4 + 1})
	if reply.Finish == "" && len(reply.Calls) > 0 {
		reply.Finish = "calls"
	}
	reply.Finish = cmp.Or(reply.Finish, "stop")
	return reply
}

// words splits text into the pieces of a stream.
func words(text string) []string {
	return slices.DeleteFunc(strings.SplitAfter(text, " "), func(word string) bool { return word == "" })
}

// halves splits arguments into the pieces of a stream.
func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

func (reply Reply) chatEnd() (reason string, usage object) {
	u := reply.Usage
	return cmp.Or(map[string]string{"calls": "tool_calls", "refusal": "content_filter"}[reply.Finish], reply.Finish), object{
		"prompt_tokens": u.Input, "completion_tokens": u.Output, "total_tokens": u.Input + u.Output,
		"prompt_tokens_details": object{"cached_tokens": u.Cached, "cache_write_tokens": u.CacheWritten},
	}
}

func (reply Reply) chatWhole(request Request) string {
	var calls []object
	for _, call := range reply.Calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
	}
	reason, usage := reply.chatEnd()
	return encode(object{"id": "chatcmpl-1", "object": "chat.completion", "model": request.Model, "usage": usage, "choices": []object{
		{"index": 0, "finish_reason": reason, "message": object{"role": "assistant", "content": reply.Text, "tool_calls": calls}},
	}})
}

func (reply Reply) chatChunks(request Request) []string {
	var payloads []string
	add := func(usage any, choices ...object) {
		payloads = append(payloads, encode(object{"id": "chatcmpl-1", "object": "chat.completion.chunk", "model": request.Model, "choices": choices, "usage": usage}))
	}
	delta := func(d object) { add(nil, object{"index": 0, "delta": d, "finish_reason": nil}) }
	delta(object{"role": "assistant", "content": ""})
	for _, word := range words(reply.Reasoning) {
		delta(object{"content": nil, "reasoning_content": word})
	}
	for _, word := range words(reply.Text) {
		delta(object{"content": word})
	}
	for i, call := range reply.Calls {
		delta(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}}})
		for _, half := range halves(call.Arguments) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": half}}}})
		}
	}
	reason, usage := reply.chatEnd()
	add(nil, object{"index": 0, "delta": object{}, "finish_reason": reason})
	if request.wantsUsage {
		add(usage)
	}
	return Data(append(payloads, "[DONE]")...)
}

func (reply Reply) messagesChunks(request Request) (chunks []string) {
	event := func(kind string, fields object) {
		fields["type"] = kind
		chunks = append(chunks, "event: "+kind+"\n"+Data(encode(fields))[0])
	}
	index := 0
	block := func(start object, deltaType, field string, pieces []string, more ...object) {
		event("content_block_start", object{"index": index, "content_block": start})
		for _, piece := range pieces {
			event("content_block_delta", object{"index": index, "delta": object{"type": deltaType, field: piece}})
		}
		for _, delta := range more {
			event("content_block_delta", object{"index": index, "delta": delta})
		}
		event("content_block_stop", object{"index": index})
		index++
	}
	u := reply.Usage
	event("message_start", object{"message": object{
		"id": "msg_1", "type": "message", "role": "assistant", "model": request.Model, "content": []object{}, "stop_reason": nil,
		"usage": object{
			"input_tokens": u.Input - u.Cached - u.CacheWritten, "output_tokens": 1,
			"cache_read_input_tokens": u.Cached, "cache_creation_input_tokens": u.CacheWritten,
		},
	}})
	event("ping", object{})
	if reply.Reasoning != "" {
		block(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", words(reply.Reasoning),
			object{"type": "signature_delta", "signature": Sign(reply.Reasoning)})
	}
	if reply.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", words(reply.Text))
	}
	for _, call := range reply.Calls {
		block(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}}, "input_json_delta", "partial_json", halves(call.Arguments))
	}
	reason := cmp.Or(map[string]string{"stop": "end_turn", "calls": "tool_use", "length": "max_tokens"}[reply.Finish], reply.Finish)
	event("message_delta", object{"delta": object{"stop_reason": reason, "stop_sequence": nil}, "usage": object{"output_tokens": u.Output}})
	event("message_stop", object{})
	return chunks
}
