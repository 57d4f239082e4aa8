package actors

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/mission"
	"github.com/skein/skein/protocol"
)

const (
	// checkEvery is how often the actor checks for failures. The delay lets failures that come together form one
	// group.
	checkEvery = time.Second
	// recentRuns is how far back a new mission actor looks for failures.
	recentRuns = 1000
	// pauseAfterError is the wait after a mission could not be started, for example because no model is set up.
	pauseAfterError = 5 * time.Minute
)

// Messages to the mission actor.
type (
	check struct{}
	// checked reports a finished check: the group of failures that now has a mission, if any, and when the next
	// mission may start.
	checked struct {
		taken     string
		notBefore time.Time
		lessons   int
	}
)

// missionActor watches failures and starts missions, and saves the lessons of rollbacks.
type missionActor struct {
	engine   *Engine
	ctx      context.Context
	missions mission.Missions
	watch    mission.Watch
	checking bool
	last     checked
}

// WatchFailures runs the mission actor until ctx ends. Unless automatic is set, it starts no mission.
func (e *Engine) WatchFailures(ctx context.Context, missions mission.Missions, automatic bool) error {
	pid := e.system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return &missionActor{engine: e, ctx: ctx, missions: missions} }))
	defer e.system.Root.Stop(pid)
	ticking, stop := context.WithCancel(ctx)
	defer stop()
	go e.sendChecks(ticking, pid)
	if !automatic {
		<-ctx.Done()
		return nil
	}
	tally, err := e.config.Versions.Tally(ctx)
	if err != nil {
		return err
	}
	recent, err := e.config.Store.RecentRuns(ctx, recentRuns)
	if err != nil {
		return err
	}
	e.system.Root.Send(pid, runsEnded{runs: recent})
	return e.config.Store.Runs(ctx, tally.Position, func(position events.RunPosition, runs []events.RunRecord) {
		e.system.Root.Send(pid, runsEnded{position, runs})
	})
}

// sendChecks sends the actor a check message regularly, until ctx ends. Protoactor's scheduler is not used because
// stopping it is a data race.
func (e *Engine) sendChecks(ctx context.Context, pid *actor.PID) {
	for ticks := time.Tick(checkEvery); ; {
		select {
		case <-ticks:
			e.system.Root.Send(pid, check{})
		case <-ctx.Done():
			return
		}
	}
}

func (a *missionActor) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case runsEnded:
		a.watch.Add(m.runs)
	case check:
		a.check(ctx.Self())
	case checked:
		a.checking, a.last = false, m
		a.watch.Taken(m.taken)
	}
}

func (a *missionActor) check(self *actor.PID) {
	state, now := a.engine.config.Versions.State(), time.Now()
	id, failure, found := a.watch.Next(state, now)
	found = found && !now.Before(a.last.notBefore)
	if a.checking || !found && a.last.lessons == len(state.Log) {
		return
	}
	a.checking = true
	result := checked{notBefore: a.last.notBefore, lessons: a.last.lessons}
	go func() {
		err := a.missions.SaveLessons(a.ctx)
		if err == nil {
			result.lessons = len(state.Log)
		}
		if err == nil && found {
			if result.notBefore, err = a.start(id, failure); err != nil {
				result.notBefore = now.Add(pauseAfterError)
			} else if result.notBefore.IsZero() {
				result.taken = id
			}
		}
		if err != nil && a.ctx.Err() == nil {
			a.engine.config.Logger.Warn("the mission actor cannot do its work", "error", err)
		}
		a.engine.system.Root.Send(self, result)
	}()
}

// start starts a mission, or returns when to try again. It counts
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
	// A failure on probation is counted before its thread ends, and only a thread that has ended can be evaluated.
	directory, err := a.engine.config.Store.Directory(a.ctx)
	if err != nil {
		return time.Time{}, err
	}
	failure.Threads = slices.DeleteFunc(slices.Clone(failure.Threads), func(id string) bool { return directory.Summary(id).Status == host.StatusRunning })
	if len(failure.Threads) == 0 {
		return time.Now(), nil
	}
	if _, err = a.engine.StartMission(a.ctx, a.missions, id, failure); errors.Is(err, protocol.ErrConflict) {
		err = nil // the mission existed, and was deleted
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
