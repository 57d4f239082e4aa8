package telemetry

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/skein/skein/events"
	"github.com/skein/skein/projections"
)

// scoreSeries are one agent's.
type scoreSeries struct {
	byVersion             *bounded[prometheus.Observer]
	failures, tokens, usd prometheus.Counter
}

func newScoreSeries(with promauto.Factory, counter func(name, help string, labels ...string) *prometheus.CounterVec) *bounded[scoreSeries] {
	scores := with.NewHistogramVec(prometheus.HistogramOpts{
		Name: "skein_scores", Help: "Scores given to answers, by the version that answered.", Buckets: []float64{0, .25, .5, .75, 1},
	}, []string{"agent", "version"})
	failures := counter("scorer_failures", "Answers that a scorer could not score.", "agent")
	tokens := counter("scorer_tokens", "Tokens that judge models used.", "agent")
	usd := counter("scorer_usd", "What judge models cost, where the price is known.", "agent")
	return newBounded(func(agent string) *scoreSeries {
		return &scoreSeries{
			newBounded(func(version string) *prometheus.Observer { return new(scores.WithLabelValues(agent, version)) }),
			failures.WithLabelValues(agent), tokens.WithLabelValues(agent), usd.WithLabelValues(agent),
		}
	})
}

func (s *scoreSeries) scored(state *projections.State, score *events.AnswerScored) {
	add(s.tokens, float64(score.Usage.Tokens()))
	add(s.usd, score.Usage.USD)
	if score.Value == nil {
		s.failures.Inc()
		return
	}
	version := state.AnswerAt(score.Answer).Run.Started.Version
	(*s.byVersion.get(strconv.Itoa(version))).Observe(*score.Value)
}
