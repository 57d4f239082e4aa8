// Package telemetry turns events, as a node appends them, into Prometheus
// metrics, OpenTelemetry spans and lines of the node's log. It sees each event
// once, when it is new, so replay and recovery emit nothing. No text or label of
// a thread leaves it, and it changes nothing that a thread does.
package telemetry

import (
	"context"
	"log/slog"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// trackedThreads bounds the open threads that are remembered. One that is forgotten is picked up as after a restart.
const trackedThreads = 1 << 16

// Config describes the node that is observed.
type Config struct {
	// Binary is the version of skein.
	Binary string
	// Data tells this data folder, or cluster, from others, whose threads may have the same ids.
	Data string
	// Model describes a name under [models], or "" for [model].
	Model func(name string) (provider, model string)
	// Levels is called at each scrape.
	Levels func() Levels
	Logger *slog.Logger
}

// Observer is safe for concurrent use, if each thread's entries come one at a time.
type Observer struct {
	metrics *metrics
	spans   *spans // nil with no exporter
	threads *lru.Cache[string, *thread]
	logger  *slog.Logger
}

// thread is what must be remembered between one entry and the next.
type thread struct {
	seq   int
	clock projections.Clock
	model *modelSeries
	trace *threadTrace // nil with no exporter
}

// New returns an Observer. It exports spans if the OTEL_ variables name an endpoint.
func New(ctx context.Context, config Config) (*Observer, error) {
	spans, err := newSpans(ctx, config)
	if err != nil {
		return nil, err
	}
	threads, err := lru.New[string, *thread](trackedThreads)
	return &Observer{metrics: newMetrics(config), spans: spans, threads: threads, logger: config.Logger}, err
}

// Close sends the spans that still wait.
func (o *Observer) Close() {
	if o.spans != nil {
		o.spans.close()
	}
}

// Observe takes an entry, with the thread's state after it. It does not block.
func (o *Observer) Observe(state *projections.State, entry events.Entry) {
	if state.Created == nil {
		o.threads.Remove(entry.Thread)
		return
	}
	own := entry.Events
	if fork := state.Forked; fork != nil && own[0].Seq <= fork.At {
		own = own[fork.At-own[0].Seq+1:]
	}
	if len(own) == 0 {
		return
	}
	t, known := o.threads.Get(entry.Thread)
	if !known || t.seq+1 != own[0].Seq {
		t = o.pickUp(state, own[0])
		o.threads.Add(entry.Thread, t)
	}
	for _, e := range own {
		t.clock.Tick(e)
		o.metrics.count(state, t, e)
		o.log(state, e)
		if t.trace != nil {
			t.trace.record(state, &t.clock, e)
		}
	}
	o.metrics.events.Add(float64(len(own)))
	t.seq = state.Seq
	// Of the many threads that may sleep, only open spans are worth remembering. The rest is picked up again.
	asleep := state.Status == host.StatusWaiting && t.trace == nil && state.Thread().WaitingFor != protocol.WaitApproval
	if asleep || state.Status.Final() {
		o.threads.Remove(entry.Thread)
	}
}

// pickUp begins to follow a thread at an event, which need not be its first.
func (o *Observer) pickUp(state *projections.State, next events.Event) *thread {
	t := &thread{model: o.metrics.models.get(state.Settings.Model)}
	if o.spans != nil {
		t.trace = o.spans.follow(state)
	}
	run := state.Run
	if run == nil || run.Seq >= next.Seq {
		return t
	}
	began := next.Time
	if len(run.Steps) > 0 {
		began = run.Steps[0].Event.Time
	}
	if t.trace != nil {
		t.trace.startRun(state, run.Seq, run.Started, notBefore(began, state.CreatedAt))
	}
	if step := stepBefore(run.Steps, next.Seq); step != nil {
		t.resume(state, step, next)
	}
	return t
}

// resume recalls the host call that may be in flight. The state does not say
// when each action began, so those are timed from their batch's request.
func (t *thread) resume(state *projections.State, step *projections.Step, next events.Event) {
	asked := step.Event
	asked.Time = notBefore(asked.Time, state.CreatedAt)
	t.clock.Tick(asked)
	if step.Batch == nil {
		return
	}
	if t.trace != nil {
		t.trace.record(state, &t.clock, asked)
	}
	for _, call := range step.Batch.Calls {
		if call.Started != nil && (call.Result == nil || call.Result.Seq >= next.Seq) {
			started := events.Event{Thread: asked.Thread, Seq: asked.Seq, Time: asked.Time, Body: call.Started}
			if t.clock.Tick(started); t.trace != nil {
				t.trace.record(state, &t.clock, started)
			}
		}
	}
}

// stepBefore returns the last host call that began before an event, or nil.
func stepBefore(steps []*projections.Step, seq int) *projections.Step {
	for i := len(steps) - 1; i >= 0; i-- {
		if step := steps[i]; step.Event.Seq < seq {
			if inner := stepBefore(step.Inner, seq); inner != nil {
				return inner
			}
			return step
		}
	}
	return nil
}

// notBefore keeps a fork from being charged with the original's time.
func notBefore(t, earliest time.Time) time.Time {
	if t.Before(earliest) {
		return earliest
	}
	return t
}
