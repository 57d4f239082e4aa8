package schedules

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const (
	// longestSleep bounds how long a step of the system's clock, or a suspended machine, can delay a tick.
	longestSleep = 10 * time.Second
	// retryPause is the wait before a tick is tried again, while its thread's node is full or unavailable.
	retryPause = 100 * time.Millisecond
)

// CellName names the cell that holds the schedules' records.
const CellName = "schedules"

// Cell holds one value for the whole cluster. Set returns protocol.ErrConflict if the revision is not the current one.
type Cell interface {
	Get(context.Context) (value []byte, revision uint64, err error)
	Set(ctx context.Context, revision uint64, value []byte) (uint64, error)
}

// Threads starts and reads threads. After an error, the call is made again later.
type Threads interface {
	// Start is idempotent by the goal's id.
	Start(context.Context, protocol.Goal) error
	// Status returns "" if there is no such thread.
	Status(ctx context.Context, id string) (host.Status, error)
}

// Scheduler runs and lists schedules.
type Scheduler struct {
	Cell    Cell
	Threads Threads
	// Current returns the valid schedules in use, and a channel that is closed when a reload replaces them.
	Current func() ([]Config, <-chan struct{})
	Logger  *slog.Logger
}

// record is what is stored of a schedule.
type record struct {
	// Timing is Config.timing. If it changes, the schedule begins anew.
	Timing string `json:"timing"`
	// Through is the time up to which ticks have been dealt with.
	Through time.Time `json:"through"`
	// Last is the latest tick that was not skipped. It is stored as Pending before its thread is started,
	// so that whoever runs the schedules next knows of that thread, and starts it if need be.
	Last    time.Time `json:"last,omitzero"`
	Pending bool      `json:"pending,omitzero"`
	Skipped int       `json:"skipped,omitzero"`
}

// state is the cell's value: a record for each schedule's name.
type state struct {
	records  map[string]record
	revision uint64
}

// Restored returns the cell's value for data that is restored now, from its value in the backup. Each schedule keeps
// its last thread. It does not catch up, since the ticks after the backup may have run on the data that was lost.
func Restored(value []byte, now time.Time) ([]byte, error) {
	records, err := protocol.Parse[map[string]record]("the schedules of the backup", value)
	for name, r := range records {
		r.Through, r.Pending = now.UTC(), false
		records[name] = r
	}
	return protocol.Marshal(records), err
}

func (s Scheduler) load(ctx context.Context) (loaded state, err error) {
	data, revision, err := s.Cell.Get(ctx)
	if err == nil && data != nil {
		err = protocol.Unmarshal(data, &loaded.records)
	}
	loaded.revision = revision
	return loaded, err
}

func (s Scheduler) save(ctx context.Context, stored *state, records map[string]record) (err error) {
	if !maps.Equal(records, stored.records) {
		stored.records = maps.Clone(records)
		stored.revision, err = s.Cell.Set(ctx, stored.revision, protocol.Marshal(records))
	}
	return err
}

// Run starts threads as their ticks fall due, until ctx ends. One node at a time should run it, but two do no harm.
func (s Scheduler) Run(ctx context.Context) error {
	stored, err := s.load(ctx)
	for err == nil {
		configs, replaced := s.Current()
		var wake time.Time
		if wake, err = s.pass(ctx, &stored, configs); errors.Is(err, protocol.ErrConflict) {
			stored, err = s.load(ctx)
		} else if err == nil {
			select {
			case <-time.After(time.Until(wake)):
			case <-replaced:
			case <-ctx.Done():
				return nil
			}
		}
	}
	return err
}

// pass deals with the ticks that are due, and returns when the next pass is needed.
func (s Scheduler) pass(ctx context.Context, stored *state, configs []Config) (wake time.Time, err error) {
	now := time.Now().UTC()
	wake = now.Add(longestSleep)
	records := make(map[string]record, len(configs))
	for _, c := range configs {
		r, next := s.advance(ctx, c, stored.records[c.Name], now)
		if records[c.Name] = r; next.Before(wake) {
			wake = next
		}
	}
	if err := s.save(ctx, stored, records); err != nil {
		return wake, err
	}
	for _, c := range configs {
		if r := records[c.Name]; r.Pending {
			if r.Pending = s.Threads.Start(ctx, c.goal(r.Last)) != nil; r.Pending {
				wake = now.Add(retryPause)
			}
			records[c.Name] = r
		}
	}
	return wake, s.save(ctx, stored, records)
}

// advance returns a record with the tick that is due either pending or skipped, and when to look at it again.
// Of several ticks that are due, only the last counts.
func (s Scheduler) advance(ctx context.Context, c Config, r record, now time.Time) (_ record, next time.Time) {
	times, _ := c.timetable() // it has been validated
	r = r.under(c, now)
	tick := times.due(r.Through, now)
	switch {
	case tick.IsZero():
		return r, times.next(r.Through)
	case r.Pending:
		return r, now.Add(retryPause)
	}
	var status host.Status
	if c.Overlap != OverlapAllow && !r.Last.IsZero() {
		var err error
		if status, err = s.Threads.Status(ctx, threadID(c.Name, r.Last)); err != nil {
			return r, now.Add(retryPause)
		}
	}
	if r.Through = tick.UTC(); !atWork(status) {
		r.Last, r.Pending, r.Skipped = r.Through, true, 0
	} else if r.Skipped++; r.Skipped == 1 {
		s.Logger.Info("skipping a schedule's ticks until its last thread has ended", "schedule", c.Name, "thread", threadID(c.Name, r.Last), "status", status)
	}
	return r, times.next(tick)
}

// under returns the record for a schedule as it is now. One that is new, or has new times, does not tick for the past.
func (r record) under(c Config, now time.Time) record {
	if r.Timing != c.timing() {
		r.Timing, r.Through = c.timing(), now
	}
	return r
}

func atWork(status host.Status) bool {
	return status != "" && status != host.StatusCompleted && status != host.StatusFailed && status != host.StatusStopped
}

// List describes the schedules. Any node may call it.
func (s Scheduler) List(ctx context.Context) (protocol.Schedules, error) {
	stored, err := s.load(ctx)
	if err != nil {
		return protocol.Schedules{}, err
	}
	configs, _ := s.Current()
	list, now := make([]protocol.Schedule, len(configs)), time.Now()
	for i, c := range configs {
		times, _ := c.timetable() // it has been validated
		r := stored.records[c.Name].under(c, now)
		next := times.due(r.Through, now)
		if next.IsZero() {
			next = times.next(r.Through)
		}
		list[i] = protocol.Schedule{
			Name: c.Name, Cron: c.Cron, Every: c.Every, Zone: times.zone.String(), Agent: cmp.Or(c.Agent, protocol.DefaultAgent),
			Skipped: r.Skipped, Next: next.In(times.zone),
		}
		if !r.Last.IsZero() {
			list[i].Last, list[i].Thread = r.Last.In(times.zone), threadID(c.Name, r.Last)
			if list[i].Status, err = s.Threads.Status(ctx, list[i].Thread); err != nil {
				return protocol.Schedules{}, err
			}
		}
	}
	return protocol.Schedules{Schedules: list}, nil
}
