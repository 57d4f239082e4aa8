package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models/queue"
	"github.com/skein/skein/protocol"
)

const (
	longestBackOff = 30 * time.Second
	maxDetailBytes = 2000
)

// Complete asks the model of that name, waiting out outages and then turning
// to its fallback. A failure is classed in the event's Error, and the end of
// ctx is host.ModelStopped. Usage covers every try.
func (s *Set) Complete(ctx context.Context, name string, r Request) events.ModelReplied {
	return s.complete(ctx, name, call{request: r})
}

// errReplaced ends the retries on a model that a reload has changed.
var errReplaced = &Error{}

func (s *Set) complete(ctx context.Context, name string, c call) events.ModelReplied {
	m, err := s.find(name)
	if err == nil && c.request.NeedsPrice && m.problem() == nil {
		err = s.CheckPrice(name)
	}
	if err != nil {
		return events.ModelReplied{Usage: c.usage, Error: host.ModelUnavailable, Detail: s.detail(err.Error())}
	}
	c.set = s
	var details []string
	for {
		reply, failure := c.retry(ctx, m)
		if failure == errReplaced {
			c.request.PreviousTokens = 0
			return m.successor.complete(ctx, m.key, c)
		}
		if failure == nil {
			reply = s.sanitize(reply)
			replied := c.event(m)
			replied.Text, replied.Calls, replied.Opaque, replied.Finish = reply.Text, reply.Calls, reply.Opaque, reply.Finish
			replied.Reasoning = reply.Reasoning
			return replied
		}
		details = append(details, m.explain(failure))
		next := s.fallback(m)
		if next == nil || failure.Class != host.ModelUnavailable {
			replied := c.event(m)
			replied.ContextTokens = failure.window
			replied.Error, replied.Detail = failure.Class, s.detail(strings.Join(details, "; then "))
			return replied
		}
		c.retrying(0, m.explain(failure)+"; turning to "+next.table)
		// Another model counts tokens in its own way.
		m.fellBack.Store(true)
		m, c.request.PreviousTokens = next, 0
	}
}

// call is the state of one Complete.
type call struct {
	set     *Set
	request Request
	usage   protocol.Usage
	// promptTokens is the input of the last try that cost anything.
	promptTokens int
	// queued is how long the last try waited for its turn.
	queued time.Duration
}

func (c *call) event(m *model) events.ModelReplied {
	replied := events.ModelReplied{Model: m.Name, Usage: c.usage}
	if c.promptTokens != c.usage.InputTokens {
		replied.PromptTokens = c.promptTokens
	}
	return replied
}

// retry tries one model until it answers, fails for good or has been out for its retry_for.
func (c *call) retry(ctx context.Context, m *model) (Reply, *Error) {
	retryFor := time.Duration(*m.RetryFor)
	if last := m.gaveUp.Load(); last != nil && m.Fallback != "" && time.Since(*last) < retryFor {
		// The outage has been waited out once. Each turn need not wait again.
		retryFor = 0
	}
	waits := backoff.NewExponentialBackOff()
	waits.Multiplier, waits.MaxInterval = 2, longestBackOff
	var deadline time.Time
	for tries := 1; ; tries++ {
		reply, failure := c.try(ctx, m)
		if failure == nil {
			m.gaveUp.Store(nil)
			return reply, nil
		}
		if failure == errReplaced {
			return Reply{}, failure
		}
		// Time spent in the queue does not count towards retry_for.
		if deadline = deadline.Add(c.queued); tries == 1 {
			deadline = time.Now().Add(retryFor)
		}
		left := time.Until(deadline)
		if !failure.Passing || left <= 0 || failure.RetryAfter > left || tries == failure.mostTries {
			return Reply{}, m.giveUp(*failure, tries)
		}
		// The back-off's jitter keeps threads that got the same Retry-After from returning together.
		wait := waits.NextBackOff()
		wait = min(max(wait, failure.RetryAfter+wait/10), left)
		c.retrying(wait, m.explain(failure))
		select {
		case <-time.After(wait):
		case <-m.replaced:
			return Reply{}, errReplaced
		case <-ctx.Done():
			return Reply{}, stopped()
		}
	}
}

func (m *model) giveUp(failure Error, tries int) *Error {
	if failure.Class == host.ModelUnavailable {
		m.gaveUp.Store(new(time.Now()))
	}
	switch {
	case failure.mostTries > 0:
		failure.Detail += fmt.Sprintf(" (tried %d times)", tries)
	case failure.Passing && failure.RetryAfter > 0:
		failure.Detail += fmt.Sprintf(" (it asks for a wait of %s, which goes past retry_for)", failure.RetryAfter.Round(time.Second))
	case failure.Passing && tries > 1:
		failure.Detail += fmt.Sprintf(" (tried %d times in %s, the model's retry_for)", tries, m.RetryFor)
	}
	return &failure
}

// try queues for the model and asks it once.
func (c *call) try(ctx context.Context, m *model) (Reply, *Error) {
	switch {
	case ctx.Err() != nil:
		return Reply{}, stopped()
	case m.problem() != nil:
		return Reply{}, classOf(m.unusable)
	}
	if failure := m.checkFits(c.request); failure != nil {
		return Reply{}, failure
	}
	ticket, failure := m.enter(ctx, c.request)
	if failure != nil {
		return Reply{}, failure
	}
	c.queued, c.request.Fresh = ticket.Waited, false // a retry does not wait behind the backlog again
	var outcome queue.Outcome
	defer func() { m.queue.Leave(ticket, outcome) }()
	limit, idle := m.timeout()
	timed, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(time.Duration(limit), cancel)
	defer timer.Stop()

	live := newLiveReply(c.set, &c.request, m.unopenedThinking.Load(), func() {
		if idle {
			timer.Reset(time.Duration(limit))
		}
	})
	r, err := m.attach(timed, c.request)
	r.Text, r.Reasoning, r.Reset, r.Retrying, r.Queued = live.text, live.reasoning, nil, nil, nil
	var reply Reply
	if err == nil {
		reply, err = m.ask(timed, r)
	}
	live.close()

	var usage protocol.Usage
	if err == nil || reply.Usage != usage || reply.size() > 0 || reply.Reasoning != "" {
		usage = m.account(r, reply)
		c.usage, c.promptTokens = c.usage.Add(usage), usage.InputTokens
	}
	switch {
	case err == nil:
		failure = m.checkOverflow(r, reply.Finish, usage)
	case ctx.Err() != nil:
		failure = stopped()
	case timed.Err() != nil:
		failure = transient("no whole reply came within %s, the model's timeout", limit)
	default:
		failure = classOf(err)
	}
	outcome = m.outcome(reply, usage, failure)
	if failure != nil {
		live.reset()
		m.sawWindow(failure.window)
		return reply, failure
	}
	parsed := m.parseText(r, reply)
	live.correct(parsed, parsed.Text != reply.Text)
	return parsed, nil
}

// parseText takes out of a reply's text the reasoning and the calls that the server left in it.
func (m *model) parseText(r Request, reply Reply) Reply {
	if unopened := splitReasoning(&reply); unopened != m.unopenedThinking.Load() {
		m.unopenedThinking.Store(unopened)
	}
	if len(reply.Calls) == 0 && reply.Finish != host.FinishLength && reply.Finish != host.FinishRefusal {
		if reply.Calls = callsInText(r, reply.Text); len(reply.Calls) > 0 {
			reply.Text = ""
		}
	}
	return reply
}

func (c *call) retrying(wait time.Duration, why string) {
	if c.request.Retrying != nil {
		c.request.Retrying(wait, c.set.detail(why))
	}
}

func (m *model) explain(failure *Error) string {
	if m.problem() != nil || failure.Class == host.ModelStopped {
		return failure.Detail
	}
	return "model " + m.Name + ": " + failure.Detail
}

func stopped() *Error { return &Error{Class: host.ModelStopped, Detail: "the model call was stopped"} }

func transient(format string, args ...any) *Error {
	return &Error{Class: host.ModelUnavailable, Passing: true, Detail: fmt.Sprintf(format, args...)}
}

// classOf returns err with its class. A Func cannot give the classes that are reserved for the kernel.
func classOf(err error) *Error {
	failure := Error{Class: host.ModelUnavailable}
	if classed, ok := errors.AsType[*Error](err); ok && classed != nil {
		failure.Passing, failure.RetryAfter, failure.mostTries, failure.window = classed.Passing, classed.RetryAfter, classed.mostTries, classed.window
		failure.status = classed.status
		if isProviderClass(classed.Class) {
			failure.Class = classed.Class
		}
	}
	failure.Detail = cmp.Or(fmt.Sprint(err), string(failure.Class))
	return &failure
}

func isProviderClass(class host.ModelError) bool {
	return class == host.ModelUnavailable || class == host.ModelAuth || class == host.ModelContextTooLong || class == host.ModelInvalid
}
