package telemetry

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
)

// Levels are what a node is doing at one moment.
type Levels struct {
	// ActiveThreads have an actor. Partitions are those that the node owns, and Lag is summed over them.
	ActiveThreads, Partitions, Lag int
	// Version is the active orchestrator. Rollbacks counts the supervisor's, ever.
	Version, Rollbacks int
}

type metrics struct {
	registry  *prometheus.Registry
	events    prometheus.Counter
	approvals *prometheus.CounterVec
	agents    *bounded[agentSeries]
	versions  *bounded[prometheus.CounterVec]
	models    *bounded[modelSeries]
	actions   *bounded[callSeries]
	scores    *bounded[scoreSeries]
}

type agentSeries struct {
	started prometheus.Counter
	ended   *prometheus.CounterVec
}

// callSeries holds the series of the usual outcome, so that counting it looks nothing up.
type callSeries struct {
	ok       prometheus.Counter
	outcomes *prometheus.CounterVec
	seconds  prometheus.Observer
}

type modelSeries struct {
	callSeries
	input, cached, output, usd prometheus.Counter
}

// Metrics serves the Prometheus page.
func (o *Observer) Metrics() http.Handler {
	return promhttp.HandlerFor(o.metrics.registry, promhttp.HandlerOpts{})
}

func newMetrics(config Config) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: "skein_" + name + "_total", Help: help}, labels)
	}
	calls := func(kind string) func(string) *callSeries {
		outcomes := counter(kind+"_calls", "Finished "+kind+" calls.", kind, "outcome")
		seconds := with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "skein_" + kind + "_call_seconds", Help: "How long " + kind + " calls took.",
			Buckets: []float64{.01, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 180, 600},
		}, []string{kind})
		return func(name string) *callSeries {
			return &callSeries{outcomes.WithLabelValues(name, "ok"), outcomes.MustCurryWith(prometheus.Labels{kind: name}), seconds.WithLabelValues(name)}
		}
	}
	m.events = counter("events", "Events appended.").WithLabelValues()
	m.approvals = counter("approvals", "Approvals asked for and decided.", "outcome")
	m.actions = newBounded(calls("action"))

	started := counter("threads_started", "Threads created or forked.", "agent")
	ended := counter("threads_ended", "Times that a thread ended.", "agent", "status", "reason")
	m.agents = newBounded(func(name string) *agentSeries {
		return &agentSeries{started.WithLabelValues(name), ended.MustCurryWith(prometheus.Labels{"agent": name})}
	})
	runs := counter("runs_ended", "Runs that ended, by what that says of their version.", "version", "verdict")
	m.versions = newBounded(func(version string) *prometheus.CounterVec {
		return runs.MustCurryWith(prometheus.Labels{"version": version})
	})
	modelCalls := calls("model")
	tokens := counter("model_tokens", "Tokens used. Input includes cached.", "model", "type")
	usd := counter("model_usd", "What model calls cost, where the price is known.", "model")
	m.models = newBounded(func(name string) *modelSeries {
		name = cmp.Or(name, "default")
		return &modelSeries{
			*modelCalls(name), tokens.WithLabelValues(name, "input"), tokens.WithLabelValues(name, "cached"),
			tokens.WithLabelValues(name, "output"), usd.WithLabelValues(name),
		}
	})
	m.scores = newScoreSeries(with, counter)
	addLevels(with, config)
	return m
}

func addLevels(with promauto.Factory, config Config) {
	gauge := func(name, help string, pick func(Levels) int) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: "skein_" + name, Help: help}, func() float64 { return float64(pick(config.Levels())) })
	}
	gauge("active_threads", "Threads that have an actor on this node.", func(l Levels) int { return l.ActiveThreads })
	gauge("partitions", "Partitions that this node owns.", func(l Levels) int { return l.Partitions })
	gauge("journal_lag", "Journal messages that are not yet flushed to the threads' log.", func(l Levels) int { return l.Lag })
	gauge("active_version", "The orchestrator that new runs get.", func(l Levels) int { return l.Version })
	with.NewCounterFunc(prometheus.CounterOpts{Name: "skein_rollbacks_total", Help: "The supervisor's rollbacks. Every node reports the same."},
		func() float64 { return float64(config.Levels().Rollbacks) })
	with.NewGauge(prometheus.GaugeOpts{Name: "skein_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": config.Binary}}).Set(1)
}

// count takes an event that the thread's clock has seen.
func (m *metrics) count(state *projections.State, t *thread, e events.Event) {
	switch body := e.Body.(type) {
	case *events.ThreadCreated, *events.ThreadForked:
		m.agents.get(state.Settings.Agent).started.Inc()
	case *events.StatusChanged:
		m.threadMoved(state, body.Status, body.Reason)
	case *events.RunEnded:
		m.versions.get(strconv.Itoa(body.Version)).WithLabelValues(string(body.Verdict)).Inc()
		if body.Next == "" {
			m.threadMoved(state, body.Status, body.Reason)
		}
	case *events.AnswerScored:
		m.scores.get(state.Settings.Agent).scored(state, body)
	case *events.ModelReplied:
		t.model.replied(&t.clock, body)
	case *events.ApprovalRequested:
		m.actions.get(body.Action)
		m.approvals.WithLabelValues("requested").Inc()
	case *events.ApprovalDecided:
		outcome := "denied"
		if body.Approved {
			outcome = "approved"
		}
		m.approvals.WithLabelValues(outcome).Inc()
	case *events.ActionFinished:
		m.actionFinished(&t.clock, body)
	}
}

func (m *metrics) threadMoved(state *projections.State, status host.Status, reason host.Reason) {
	if status.Final() {
		m.agents.get(state.Settings.Agent).ended.WithLabelValues(string(status), string(reason)).Inc()
	}
}

// actionFinished names only an action that exists, as one does that has started
// or needed approval. Any other name is the model's own text.
func (m *metrics) actionFinished(clock *projections.Clock, body *events.ActionFinished) {
	began, started := clock.Started(body.Index)
	if !started {
		m.actions.known(body.Action).finished(string(body.Error))
		return
	}
	series := m.actions.get(body.Action)
	series.finished(string(body.Error))
	series.seconds.Observe(clock.Last.Sub(began).Seconds())
}

func (s *callSeries) finished(failure string) {
	if failure == "" {
		s.ok.Inc()
	} else {
		s.outcomes.WithLabelValues(failure).Inc()
	}
}

func (s *modelSeries) replied(clock *projections.Clock, reply *events.ModelReplied) {
	if reply.Error == host.ModelStaleSurface {
		return // no model was called
	}
	s.finished(string(reply.Error))
	if !clock.Asked.IsZero() {
		s.seconds.Observe(clock.Last.Sub(clock.Asked).Seconds())
	}
	add(s.input, float64(reply.Usage.InputTokens))
	add(s.cached, float64(reply.Usage.CachedTokens))
	add(s.output, float64(reply.Usage.OutputTokens))
	add(s.usd, reply.Usage.USD)
}

// add ignores what is negative: a server may report anything, and a counter would panic.
func add(counter prometheus.Counter, amount float64) {
	if amount > 0 {
		counter.Add(amount)
	}
}
