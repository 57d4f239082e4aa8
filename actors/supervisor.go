package actors

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// saveEvery bounds how many runs a new supervisor must read again.
const saveEvery = 5 * time.Second

const (
	reviewEvery   = 500 * time.Millisecond
	rescuesAtOnce = 16
)

// Messages to the supervisor.
type (
	runsEnded struct {
		position events.RunPosition
		runs     []events.RunRecord
	}
	// reviewDue comes regularly, so that a rollback by a person is noticed.
	reviewDue struct{}
	reviewed  struct{}
)

// supervisor counts how runs end and are scored, in the log's order, and has versions rolled
// back and canaries promoted. Two at once would do no harm: the versions' log is
// appended by compare-and-set.
type supervisor struct {
	engine *Engine
	ctx    context.Context
	// restart ends ctx, for a supervisor with the stored tally.
	restart   context.CancelFunc
	tally     *projections.Tally
	reviewing bool
	saved     time.Time
	savedAt   events.RunCursor // the tally's position then
}

// Supervise runs the supervisor until ctx ends.
func (e *Engine) Supervise(ctx context.Context) (err error) {
	for err == nil && ctx.Err() == nil {
		err = e.supervise(ctx)
	}
	return err
}

// supervise also returns nil once a restore has replaced the tally.
func (e *Engine) supervise(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tally, err := retry.Do(ctx, func() (*projections.Tally, error) { return e.config.Versions.Tally(ctx) })
	if err != nil {
		return err
	}
	position := tally.Position
	pid := e.system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return &supervisor{engine: e, ctx: ctx, restart: cancel, tally: tally} }))
	defer e.system.Root.Stop(pid)
	go func() {
		for ticks := time.Tick(reviewEvery); ; {
			select {
			case <-ticks:
				e.system.Root.Send(pid, reviewDue{})
			case <-ctx.Done():
				return
			}
		}
	}()
	return e.config.Store.Runs(ctx, position, func(position events.RunPosition, runs []events.RunRecord) {
		e.system.Root.Send(pid, runsEnded{position, runs})
	})
}

func (s *supervisor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Started, reviewDue:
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
	if s.reviewing || s.ctx.Err() != nil {
		return
	}
	// The stored tally keeps these failures until their threads are rescued, so a crash loses none.
	var toRescue []projections.RunRef
	for version, failed := range s.tally.Failed {
		if versions.RolledBack(version) {
			toRescue = append(toRescue, failed...)
			delete(s.tally.Failed, version)
		}
	}
	maps.DeleteFunc(s.tally.Trials, func(activation int, _ projections.Trial) bool { return !versions.State().OnTrial(activation) })
	saveDue := !s.savedAt.Covers(s.tally.Position) && time.Since(s.saved) >= saveEvery
	if len(toRescue) == 0 && !saveDue && orchestrator.Decision(versions.State(), s.tally, versions.Thresholds()) == nil {
		return
	}
	s.reviewing, s.saved, s.savedAt = true, time.Now(), s.tally.Position
	tally := s.tally.Clone()
	go func() {
		s.engine.rescue(s.ctx, toRescue)
		_, err := retry.Do(s.ctx, func() (struct{}, error) { return struct{}{}, s.engine.enforce(s.ctx, tally) })
		if errors.Is(err, orchestrator.ErrTallyReplaced) {
			s.restart()
		} else if err != nil && s.ctx.Err() == nil {
			s.engine.config.Logger.Error("the supervisor cannot append to the versions' log", "error", err)
		}
		s.engine.system.Root.Send(self, reviewed{})
	}()
}

// rescue carries on the threads that a rolled-back version has failed. Asking twice does no harm.
func (e *Engine) rescue(ctx context.Context, failed []projections.RunRef) {
	var group errgroup.Group
	group.SetLimit(rescuesAtOnce)
	for _, run := range failed {
		group.Go(func() error {
			_, err := e.DoWithRetry(ctx, Command{Op: OpRescue, Thread: run.Thread, After: run.Seq})
			if err != nil && ctx.Err() == nil && !errors.Is(err, protocol.ErrNotFound) {
				e.config.Logger.Warn("cannot rescue a thread after a rollback; `skein retry` carries it on", "thread", run.Thread, "error", err)
			}
			return nil
		})
	}
	_ = group.Wait() // every error has been logged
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
	decisions, err := e.config.Versions.Enforce(ctx, tally)
	for _, decision := range decisions {
		switch s := decision.(type) {
		case *events.SelfImprovementRollback:
			e.config.Logger.Warn("rolled the orchestrator back", "from", s.From, "to", s.To, "failures", len(s.Failures), "scores", s.Scores)
		case *events.VersionPromoted:
			e.config.Logger.Info("promoted the canary", "version", s.Version, "scores", s.Scores)
		}
	}
	if err != nil {
		return err
	}
	return e.config.Versions.SaveTally(ctx, tally)
}
