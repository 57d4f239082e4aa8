package actors

import (
	"context"
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/protocol"
)

const (
	// lookEvery also gives failures that come together the time to form one group.
	lookEvery = time.Second
	// recalledRuns is how far back a new mission actor looks for failures.
	recalledRuns = 1000
	// troublePause follows a mission that could not be started, as for want of a model.
	troublePause = 5 * time.Minute
)

// Messages to the mission actor.
type (
	look struct{}
	// looked ends a look: the group that now has its mission, if any, and when the next may start.
	looked struct {
		taken    string
		notUntil time.Time
		lessons  int
	}
)

// missionActor watches failures and starts missions, and saves the lessons of rollbacks.
type missionActor struct {
	engine   *Engine
	ctx      context.Context
	missions mission.Missions
	watch    mission.Watch
	looking  bool
	last     looked
}

// WatchFailures runs the mission actor until ctx ends. Unless byItself is set, it starts no mission.
func (e *Engine) WatchFailures(ctx context.Context, missions mission.Missions, byItself bool) error {
	pid := e.system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return &missionActor{engine: e, ctx: ctx, missions: missions} }))
	defer e.system.Root.Stop(pid)
	ticking, stop := context.WithCancel(ctx)
	defer stop()
	go e.prompt(ticking, pid)
	if !byItself {
		<-ctx.Done()
		return nil
	}
	tally, err := e.config.Versions.Tally(ctx)
	if err != nil {
		return err
	}
	recent, err := e.config.Store.RecentRuns(ctx, recalledRuns)
	if err != nil {
		return err
	}
	e.system.Root.Send(pid, runsEnded{runs: recent})
	return e.config.Store.Runs(ctx, tally.Position, func(position uint64, runs []events.RunRecord) {
		e.system.Root.Send(pid, runsEnded{position, runs})
	})
}

// prompt has the actor look until ctx ends. Protoactor's scheduler would, but stopping it is a data race.
func (e *Engine) prompt(ctx context.Context, pid *actor.PID) {
	for ticks := time.Tick(lookEvery); ; {
		select {
		case <-ticks:
			e.system.Root.Send(pid, look{})
		case <-ctx.Done():
			return
		}
	}
}

func (a *missionActor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case runsEnded:
		a.watch.Add(m.runs)
	case look:
		a.look(ctx.Self())
	case looked:
		a.looking, a.last = false, m
		a.watch.Taken(m.taken)
	}
}

func (a *missionActor) look(self *actor.PID) {
	state, now := a.engine.config.Versions.State(), time.Now()
	id, failure, found := a.watch.Next(state, now)
	found = found && !now.Before(a.last.notUntil)
	if a.looking || !found && a.last.lessons == len(state.Log) {
		return
	}
	a.looking = true
	result := looked{notUntil: a.last.notUntil, lessons: a.last.lessons}
	go func() {
		err := a.missions.SaveLessons(a.ctx)
		if err == nil {
			result.lessons = len(state.Log)
		}
		if err == nil && found {
			if result.notUntil, err = a.start(id, failure); err != nil {
				result.notUntil = now.Add(troublePause)
			} else if result.notUntil.IsZero() {
				result.taken = id
			}
		}
		if err != nil && a.ctx.Err() == nil {
			a.engine.config.Logger.Warn("the mission actor cannot do its work", "error", err)
		}
		a.engine.system.Root.Send(self, result)
	}()
}

// start starts a mission, or returns when the limits will allow one. It counts
// the missions in the index, so that the limits outlast this actor.
func (a *missionActor) start(id string, failure mission.Failure) (time.Time, error) {
	var started []time.Time
	exists := false
	err := a.engine.config.Store.Each(a.ctx, protocol.Filter{Agent: mission.Agent, Since: (2 * mission.Day).String()}, func(thread protocol.Thread) bool {
		started, exists = append(started, thread.CreatedAt), exists || thread.ID == id
		return true
	})
	if err != nil || exists {
		return time.Time{}, err
	}
	if earliest := mission.Earliest(started); time.Now().Before(earliest) {
		a.engine.config.Logger.Info("the limits on missions hold one back", "thread", id, "until", earliest)
		return earliest, nil
	}
	if _, err = a.engine.StartMission(a.ctx, a.missions, id, failure); errors.Is(err, protocol.ErrConflict) {
		err = nil // it has been, and was deleted
	}
	return time.Time{}, err
}

// StartMission starts the mission for a failure, and returns its thread once that is on disk.
func (e *Engine) StartMission(ctx context.Context, missions mission.Missions, id string, failure mission.Failure) (protocol.Thread, error) {
	created, err := missions.Thread(ctx, failure)
	if err != nil {
		return protocol.Thread{}, err
	}
	reply, err := e.DoWithRetry(ctx, Command{Op: OpSubmit, Thread: id, Created: created})
	if err == nil {
		e.config.Logger.Info("started a mission", "thread", id, "version", failure.Version, "reason", failure.Reason)
	}
	return reply.Thread, err
}
