package maintenance

import (
	"context"
	"errors"
	"time"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/internal/store/backup"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// Restore does one step of a restore, and counts the threads that it suspended or made from goals.
func (m *Manager) Restore(ctx context.Context, request protocol.RestoreRequest) (protocol.Restored, error) {
	switch {
	case request.Format != events.Format:
		return protocol.Restored{}, protocol.ErrInvalid.Errorf("the restore is in format %d, and this node stores format %d; use the same skein for both", request.Format, events.Format)
	case request.Step == protocol.RestoreBegin:
		return protocol.Restored{}, m.beginRestore(ctx)
	case request.Step != protocol.RestorePage && request.Step != protocol.RestoreFinish:
		return protocol.Restored{}, protocol.ErrInvalid.Errorf("unknown step %.40q; use begin, page or finish", request.Step)
	}
	restorer, err := m.Store.Restorer(ctx)
	if err != nil {
		return protocol.Restored{}, err
	}
	if request.Step == protocol.RestoreFinish {
		return protocol.Restored{}, restorer.Finish(ctx)
	}
	records, err := backup.Records(request.Data)
	if err != nil {
		return protocol.Restored{}, err
	}
	r := &restoring{Restorer: restorer, manager: m, made: map[string][]events.Event{}}
	err = r.page(ctx, records)
	return r.counts, err
}

func (m *Manager) beginRestore(ctx context.Context) error {
	if m.Store.Restoring() == nil {
		if _, err := m.Engine.FlushAll(ctx); err != nil {
			return err
		}
	}
	return m.Store.BeginRestore(ctx)
}

// restoring is the work on one page.
type restoring struct {
	*store.Restorer
	manager *Manager
	// made holds the threads that the page's goals have made, which are not yet flushed.
	made   map[string][]events.Event
	counts protocol.Restored
}

// page stores what needs no reading first, since the rest reads threads' events.
func (r *restoring) page(ctx context.Context, records []backup.Record) error {
	var later []backup.Record
	for _, record := range records {
		var err error
		switch record.Kind {
		case backup.Unsure, backup.Goal:
			later = append(later, record)
		case backup.Cell:
			err = r.manager.restoreCell(ctx, record)
		case backup.Document:
			var document protocol.Document
			if document, err = protocol.Parse[protocol.Document]("a document of the backup", record.Data); err == nil {
				err = r.manager.Memory.Restore(ctx, document)
			}
		default:
			err = r.Put(ctx, record)
		}
		if err != nil {
			return err
		}
	}
	err := r.Flush(ctx)
	for i := 0; i < len(later) && err == nil; i++ {
		if later[i].Kind == backup.Goal {
			err = r.goal(ctx, later[i])
		} else {
			err = r.thread(ctx, later[i].Thread)
		}
	}
	if err != nil {
		return err
	}
	return r.Flush(ctx)
}

func (r *restoring) thread(ctx context.Context, id string) error {
	log, err := r.Load(ctx, id)
	if err != nil {
		return err
	}
	return r.settle(log, events.Entry{Thread: id})
}

// settle stores an entry, which may be empty and ends the log, and suspends the thread unless it has ended.
// The kernel is not asked, since a signal would wake the thread, and it its parent.
func (r *restoring) settle(log []events.Event, entry events.Entry) error {
	state, err := projections.Fold(log)
	if err != nil {
		return err
	}
	if state.Created == nil {
		return protocol.ErrInvalid.Errorf("the backup lists thread %s, but has none of its events", entry.Thread)
	}
	if ended := state.Status.Final() && state.Due == ""; !ended && (!state.Suspend || state.Status != host.StatusSuspended) {
		for _, body := range []events.Body{
			&events.SignalReceived{Signal: protocol.SignalSuspend, Text: "It was restored from a backup."},
			&events.StatusChanged{Status: host.StatusSuspended},
		} {
			// At the last event's time, so that the age of the backup is not charged to the budget.
			event := events.Event{Thread: state.ID, Seq: state.Seq + 1, Time: state.UpdatedAt, Body: body}
			if err := state.Apply(event); err != nil {
				return err
			}
			entry.Events = append(entry.Events, event)
		}
		if state.Settings.Evaluation == nil {
			entry.Results = append(entry.Results, state.Thread())
		}
	}
	thread := state.Thread()
	if thread.Status == host.StatusSuspended {
		r.counts.Suspended++
	}
	if entry.State = &thread; len(entry.Events) == 0 {
		r.List(thread)
	} else {
		r.Append(entry)
	}
	return nil
}

// goal does to a queued goal what the intake would have, but runs nothing.
func (r *restoring) goal(ctx context.Context, record backup.Record) error {
	queued, err := protocol.Parse[queuedGoal]("a goal of the backup", record.Data)
	if err != nil {
		return err
	}
	goal, err := protocol.ParseQueuedGoal(queued.Body)
	if err == nil {
		id := goal.ID
		if id == "" {
			id = record.Thread
		}
		err = r.create(ctx, id, func(k *kernel.Kernel) error {
			if err := k.SameGoal(goal, ""); !errors.Is(err, protocol.ErrNotFound) {
				return err
			}
			if queued.Settings == nil {
				return protocol.ErrInvalid.Errorf("%s", queued.Refused)
			}
			return k.Create(time.Now(), events.ThreadCreated{Goal: goal, Settings: *queued.Settings, Nonce: kernel.NonceFrom(record.Thread)})
		})
	}
	if err == nil || protocol.AsError(err).Code == protocol.ErrUnavailable {
		return err
	}
	return r.create(ctx, record.Thread, func(k *kernel.Kernel) error {
		if k.Exists() == nil {
			return nil
		}
		return k.Reject(time.Now(), events.ThreadCreated{Goal: actors.RefusedGoal(queued.Body), Nonce: kernel.NonceFrom(record.Thread)}, err.Error())
	})
}

// create stores the thread that begin makes, if it makes one. A deleted thread's goal is dropped.
func (r *restoring) create(ctx context.Context, id string, begin func(*kernel.Kernel) error) (err error) {
	log, made := r.made[id]
	if !made {
		if log, err = r.Load(ctx, id); err != nil {
			return err
		}
	}
	k, err := kernel.Load(nil, id, log, nil)
	if err != nil || k.State().Deleted {
		return err
	}
	if err := begin(k); err != nil || len(log) > 0 {
		return err
	}
	k.Flush()
	entry, _ := k.Ready()
	r.made[id] = entry.Events
	r.counts.Goals++
	return r.settle(entry.Events, entry)
}
