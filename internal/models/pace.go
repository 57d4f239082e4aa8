package models

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/skein/skein/internal/models/queue"
	"github.com/skein/skein/protocol"
)

func (c Config) limits() queue.Limits {
	return queue.Limits{
		Concurrent: c.MaxConcurrent, RequestsPerMinute: c.RequestsPerMinute, TokensPerMinute: c.TokensPerMinute,
		SlowStart: c.Provider == ProviderOpenAI || c.Provider == ProviderAnthropic, Patience: time.Duration(*c.RetryFor),
	}
}

// enter waits for a request's turn.
func (m *model) enter(ctx context.Context, r Request) (queue.Ticket, *Error) {
	call := queue.Call{Batch: r.Priority == protocol.PriorityBatch, Fresh: r.Fresh, Delayed: r.Queued}
	if m.TokensPerMinute > 0 {
		call.Tokens = tokens(m.requestBytes(r))
	}
	ticket, admitted := m.queue.Enter(ctx, m.replaced, call)
	switch {
	case admitted:
		return ticket, nil
	case ctx.Err() != nil:
		return ticket, stopped()
	}
	return ticket, errReplaced
}

// outcome describes a try to the queue.
func (m *model) outcome(reply Reply, usage protocol.Usage, failure *Error) queue.Outcome {
	outcome := queue.Outcome{Tokens: usage.Tokens(), Continues: len(reply.Calls) > 0}
	if m.Provider == ProviderAnthropic { // its limits leave out what is read from the cache
		outcome.Tokens -= usage.CachedTokens
	}
	if failure != nil && failure.Passing && failure.status == http.StatusTooManyRequests {
		outcome.Refused, outcome.RetryAfter = true, failure.RetryAfter
	}
	return outcome
}

// modelNote is a queue's note, with its model's key in the Set and its name at the provider.
type modelNote struct {
	Key  string     `json:"key"`
	Name string     `json:"name"`
	Note queue.Note `json:"note"`
}

// Share makes the rate limits hold across nodes, for this Set and those that follow it. Whatever is given to tell,
// which must not block, should reach the other nodes' Hear. Call it before the first Next.
func (s *Set) Share(tell func(note []byte)) {
	s.tell = tell
	for _, m := range s.models {
		s.share(m)
	}
}

func (s *Set) share(m *model) {
	if tell := s.tell; tell != nil {
		m.queue.Share(func(note queue.Note) {
			if data, err := json.Marshal(modelNote{m.key, m.Name, note}); err == nil {
				tell(data)
			}
		})
	}
}

// Hear takes a note from another node. It ignores one that it cannot read, or whose model it lacks.
func (s *Set) Hear(data []byte) {
	var heard modelNote
	if json.Unmarshal(data, &heard) != nil {
		return
	}
	// An evaluation's candidate may have another model under the same key.
	if m := s.models[heard.Key]; m != nil && m.Name == heard.Name {
		m.queue.Hear(heard.Note)
	}
}
