package actors

import (
	"context"
	"maps"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/projections"
)

// saveEvery bounds how many runs a new supervisor must read again.
const saveEvery = 5 * time.Second

// Messages to the supervisor.
type (
	runsEnded struct {
		position uint64
		runs     []events.RunRecord
	}
	reviewed struct{}
)

// supervisor counts how runs end, in the log's order, and has versions rolled
// back and canaries promoted. Two at once would do no harm: the versions' log is
// appended by compare-and-set.
type supervisor struct {
	engine    *Engine
	ctx       context.Context
	tally     *projections.Tally
	reviewing bool
	saved     time.Time
}

// Supervise runs the supervisor until ctx ends.
func (e *Engine) Supervise(ctx context.Context) error {
	tally, err := retry.Do(ctx, func() (*projections.Tally, error) { return e.config.Versions.Tally(ctx) })
	if err != nil {
		return err
	}
	position := tally.Position
	pid := e.system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return &supervisor{engine: e, ctx: ctx, tally: tally} }))
	defer e.system.Root.Stop(pid)
	return e.config.Store.Runs(ctx, position, func(position uint64, runs []events.RunRecord) {
		e.system.Root.Send(pid, runsEnded{position, runs})
	})
}

func (s *supervisor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Started:
	case runsEnded:
		s.tally.Add(m.position, m.runs, s.engine.config.Versions.Thresholds())
	case reviewed:
		s.reviewing = false
	default:
		return
	}
	s.review(ctx.Self())
}

func (s *supervisor) review(self *actor.PID) {
	versions := s.engine.config.Versions
	if s.reviewing || s.ctx.Err() != nil || time.Since(s.saved) < saveEvery && orchestrator.Sentence(versions.State(), s.tally, versions.Thresholds()) == nil {
		return
	}
	s.reviewing, s.saved = true, time.Now()
	tally := &projections.Tally{Position: s.tally.Position, Versions: maps.Clone(s.tally.Versions), Streaks: maps.Clone(s.tally.Streaks)}
	go func() {
		_, err := retry.Do(s.ctx, func() (struct{}, error) { return struct{}{}, s.engine.enforce(s.ctx, tally) })
		if err != nil && s.ctx.Err() == nil {
			s.engine.config.Logger.Error("the supervisor cannot append to the versions' log", "error", err)
		}
		s.engine.system.Root.Send(self, reviewed{})
	}()
}

// Review does once what the supervisor does all the time, for a node that is about to stop.
func (e *Engine) Review(ctx context.Context) error {
	tally, err := e.config.Versions.Tally(ctx)
	if err != nil {
		return err
	}
	return e.enforce(ctx, tally)
}

func (e *Engine) enforce(ctx context.Context, tally *projections.Tally) error {
	sentences, err := e.config.Versions.Enforce(ctx, tally)
	for _, sentence := range sentences {
		switch s := sentence.(type) {
		case *events.SelfImprovementRollback:
			e.config.Logger.Warn("rolled the orchestrator back", "from", s.From, "to", s.To, "failures", len(s.Failures))
		case *events.VersionPromoted:
			e.config.Logger.Info("promoted the canary", "version", s.Version)
		}
	}
	if err != nil {
		return err
	}
	return e.config.Versions.SaveTally(ctx, tally)
}
