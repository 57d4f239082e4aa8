// Package playback finds the recorded reply to a model request, and the recorded result of a call,
// for a run of an evaluation. It only reads the logs that it is given.
package playback

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// Key identifies a model request, or a call, by all that its answer depends on.
type Key [sha256.Size]byte

// RequestKey returns the key of a thread's latest request to the model with that fingerprint.
func RequestKey(state *projections.State, fingerprint string) Key {
	request, _ := state.Run.Request()
	data := make([]byte, 0, 4<<10)
	// Each text is preceded by its length, so that no two requests give the same bytes.
	write := func(texts ...string) {
		for _, text := range texts {
			data = append(binary.AppendUvarint(data, uint64(len(text))), text...)
		}
	}
	write(fingerprint, request.Surface, state.Settings.OutputSchema, fmt.Sprint(request.Only, request.Aside, state.Settings.CodeSteps))
	for _, m := range request.Messages {
		write(string(m.Role), m.Text, m.CallID, m.Opaque, strconv.FormatBool(m.IsError), strconv.Itoa(len(m.Calls)))
		for _, call := range m.Calls {
			write(call.ID, call.Name, call.Arguments, call.Opaque)
		}
	}
	return sha256.Sum256(data)
}

// CallKey returns the key of a call of the open batch. A code step gets whole outputs, so its calls have keys of their own.
func CallKey(state *projections.State, call host.Call) Key {
	return sha256.Sum256(fmt.Append(nil, projections.ContentOf(call), state.Run.Code() != nil))
}

// Result is a call's recorded result. Its long output, if it has one, is a blob of Thread.
type Result struct {
	events.ActionFinished
	Thread string
}

// Playback serves one thread. It is safe for concurrent use.
type Playback struct {
	mutex   sync.Mutex
	replies map[Key][]events.ModelReplied
	results map[Key][]Result
	docs    map[string]events.DocsRetrieved
	// used holds the origins that the thread has been given.
	used map[string]bool
}

// New returns a Playback with no recordings, for a thread that has these events so far.
func New(own []events.Event) *Playback {
	p := &Playback{
		replies: map[Key][]events.ModelReplied{}, results: map[Key][]Result{}, docs: map[string]events.DocsRetrieved{}, used: map[string]bool{},
	}
	for _, e := range own {
		if reuse := ReuseOf(e); reuse != nil {
			p.used[reuse.Origin] = true
		}
	}
	return p
}

// ReuseOf returns where an event was copied from, or nil.
func ReuseOf(e events.Event) *events.Reuse {
	switch body := e.Body.(type) {
	case *events.ModelReplied:
		return body.Recorded
	case *events.ActionFinished:
		return body.Recorded
	}
	return nil
}

// Add takes in a recording's results, and optionally its replies.
func (p *Playback) Add(log []events.Event, replies bool) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var (
		state       projections.State
		fingerprint string
		query       string
		asked       time.Time
		started     = map[int]time.Time{}
	)
	for _, e := range log {
		reuse := func(since time.Time) *events.Reuse {
			return cmp.Or(ReuseOf(e), &events.Reuse{Origin: fmt.Sprint(e.Thread, ".", e.Seq), Seconds: e.Time.Sub(since).Seconds()})
		}
		switch body := e.Body.(type) {
		case *events.ModelRequested:
			asked = e.Time
		case *events.DocsRequested:
			query = body.Query
		case *events.DocsRetrieved:
			if _, known := p.docs[query]; !known && body.Error == "" {
				p.docs[query] = *body
			}
		case *events.ActionsRequested:
			clear(started)
		case *events.ActionStarted:
			started[body.Index] = e.Time
		case *events.ModelReplied:
			fingerprint = cmp.Or(body.Fingerprint, fingerprint)
			// Other errors say nothing about the request, so it is asked again.
			if replies && fingerprint != "" && state.Running() && (body.Error == "" || body.Error == host.ModelContextTooLong) {
				key, reply := RequestKey(&state, fingerprint), *body
				reply.Recorded = reuse(asked)
				p.replies[key] = append(p.replies[key], reply)
			}
		case *events.ActionFinished:
			if call := reusable(&state, body); call != nil {
				key, result := CallKey(&state, call.Call), Result{*body, e.Thread}
				result.Recorded = reuse(cmp.Or(started[body.Index], e.Time))
				if !slices.ContainsFunc(p.results[key], func(r Result) bool { return *r.Recorded == *result.Recorded }) {
					p.results[key] = append(p.results[key], result)
				}
			}
		}
		if err := state.Apply(e); err != nil {
			return err
		}
	}
	return nil
}

// reusable returns the call that a result ends, if the action or a person gave the result. A child is run again
// instead, since the candidate may change what it does.
func reusable(state *projections.State, result *events.ActionFinished) *projections.Call {
	if !state.Running() || state.Run.Batch() == nil || result.Simulated || result.Error == host.ActionSkipped {
		return nil
	}
	call := &state.Run.Batch().Calls[result.Index]
	if call.Started != nil && call.Started.Child == "" || call.Decision != nil && !call.Decision.Approved {
		return call
	}
	return nil
}

// Reply returns a recorded reply. Each is given once, so a loop that repeats a request to get another reply gets one.
func (p *Playback) Reply(key Key) (events.ModelReplied, bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, reply := range p.replies[key] {
		if p.take(reply.Recorded) {
			return reply, true
		}
	}
	return events.ModelReplied{}, false
}

// Result returns a call's recorded results in turn, so that a read after a write sees the write. Then it repeats the last.
func (p *Playback) Result(key Key) (Result, bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	results := p.results[key]
	if len(results) == 0 {
		return Result{}, false
	}
	for _, result := range results {
		if p.take(result.Recorded) {
			return result, true
		}
	}
	return results[len(results)-1], true
}

// Docs returns what a recorded search of memory found.
func (p *Playback) Docs(query string) (events.DocsRetrieved, bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	found, recorded := p.docs[query]
	return found, recorded
}

func (p *Playback) take(reuse *events.Reuse) (unused bool) {
	unused = !p.used[reuse.Origin]
	p.used[reuse.Origin] = true
	return unused
}

// Paid returns what a thread's own model calls cost, without the replies that were reused.
func Paid(log []events.Event) (paid protocol.Usage) {
	for _, e := range log {
		if reply, ok := e.Body.(*events.ModelReplied); ok && reply.Recorded == nil {
			paid = paid.Add(reply.Usage)
		}
	}
	return paid
}
