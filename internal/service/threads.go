package service

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/protocol"
)

const (
	// queueTime is how long a request waits for a goal that may still be in the queue.
	queueTime = 3 * time.Second
	// traceparentBytes is well above the 55 of version 00.
	traceparentBytes = 256
	blobPartBytes    = 4 << 20
)

func (s *Service) run(ctx context.Context, caller Caller, goal protocol.Goal) (protocol.Thread, error) {
	return s.start(ctx, caller, goal, true)
}

func (s *Service) submit(ctx context.Context, caller Caller, goal protocol.Goal) (protocol.Thread, error) {
	return s.start(ctx, caller, goal, false)
}

func (s *Service) start(ctx context.Context, caller Caller, goal protocol.Goal, wait bool) (protocol.Thread, error) {
	if err := goal.Validate(); err != nil {
		return protocol.Thread{}, err
	}
	if goal.ID == "" {
		goal.ID = protocol.NewID()
	}
	if err := s.checkSpending(ctx, goal.Owner, goal.ID); err != nil {
		return protocol.Thread{}, err
	}
	return threadOf(s.config.Engine.Do(ctx, actors.Command{
		Op: actors.OpSubmit, Thread: goal.ID, Goal: &goal, Wait: wait, Patience: caller.Timeout, By: caller.Name,
		Traceparent: protocol.Cut(caller.Traceparent, traceparentBytes),
	}))
}

func (s *Service) wait(ctx context.Context, caller Caller, r protocol.ThreadRequest) (protocol.Thread, error) {
	return threadOf(s.ask(ctx, actors.Command{Op: actors.OpWake, Thread: r.ID, Wait: true, Patience: caller.Timeout}))
}

func (s *Service) thread(ctx context.Context, _ Caller, r protocol.ThreadRequest) (protocol.Thread, error) {
	return threadOf(s.ask(ctx, actors.Command{Op: actors.OpGet, Thread: r.ID}))
}

// Draft is the reply that a thread's model is writing, or why a call is late.
type Draft = actors.Draft

// Draft returns a thread, and its call in flight. Whoever may read the thread may call it.
func (s *Service) Draft(ctx context.Context, caller Caller, id string) (protocol.Thread, Draft, error) {
	thread, err := Thread.Call(ctx, s, caller, protocol.ThreadRequest{ID: id})
	if err != nil || thread.Status.Final() {
		return thread, Draft{}, err
	}
	reply, err := s.config.Engine.Do(ctx, actors.Command{Op: actors.OpGet, Thread: thread.ID, Draft: true})
	return caller.Redact(reply.Thread), reply.Draft, err
}

// ask sends a command to a thread that should exist.
func (s *Service) ask(ctx context.Context, c actors.Command) (reply actors.Reply, err error) {
	if err := protocol.CheckID(c.Thread); err != nil {
		return reply, err
	}
	err = s.orQueued(ctx, c.Thread, func() (err error) {
		reply, err = s.config.Engine.Do(ctx, c)
		return err
	})
	return reply, err
}

// orQueued tries again after "not found", once the queue has been read: it may have acknowledged the thread's goal a moment ago.
func (s *Service) orQueued(ctx context.Context, id string, try func() error) error {
	err := try()
	if !errors.Is(err, protocol.ErrNotFound) || !s.config.TakesGoals {
		return err
	}
	taken, cancel := context.WithTimeout(ctx, queueTime)
	defer cancel()
	queued := s.config.Store.GoalsTaken(taken)
	if err = try(); queued != nil && errors.Is(err, protocol.ErrNotFound) {
		err = protocol.ErrBusy.Errorf("there is no thread %s yet, but goals are still queued; ask again later", id)
	}
	return err
}

func threadOf(reply actors.Reply, err error) (protocol.Thread, error) { return reply.Thread, err }

func (s *Service) events(ctx context.Context, _ Caller, r protocol.EventsRequest) (protocol.EventPage, error) {
	if r.After < 0 {
		return protocol.EventPage{}, protocol.ErrInvalid.Errorf("after is negative; use 0 for a thread's first events")
	}
	reply, err := s.ask(ctx, actors.Command{Op: actors.OpEvents, Thread: r.ID, After: r.After})
	return reply.Page, err
}

func (s *Service) blob(ctx context.Context, _ Caller, r protocol.BlobRequest) (protocol.BlobPart, error) {
	if protocol.CheckID(r.Hash) != nil || r.Thread != "" && protocol.CheckID(r.Thread) != nil {
		return protocol.BlobPart{}, protocol.ErrInvalid.Errorf("a blob is named by a hash from an event and, for an action's output, its thread's id")
	}
	data, err := s.config.Store.Blob(ctx, r.Thread, r.Hash)
	if err != nil {
		return protocol.BlobPart{}, err
	}
	if r.Offset < 0 || r.Offset > len(data) {
		return protocol.BlobPart{}, protocol.ErrInvalid.Errorf("the offset %d is outside the blob's %d bytes", r.Offset, len(data))
	}
	return protocol.BlobPart{Data: data[r.Offset:min(len(data), r.Offset+blobPartBytes)], Size: len(data)}, nil
}

func (s *Service) signal(ctx context.Context, caller Caller, signal protocol.Signal) (protocol.Thread, error) {
	if err := signal.Validate(); err != nil {
		return protocol.Thread{}, err
	}
	return threadOf(s.ask(ctx, actors.Command{Op: actors.OpSignal, Thread: signal.ID, Signal: &signal, By: caller.Name, EndUser: caller.Owner != ""}))
}

func (s *Service) decide(ctx context.Context, caller Caller, decision protocol.Decision) (protocol.Thread, error) {
	decision.By = cmp.Or(caller.Name, decision.By)
	if err := decision.Validate(); err != nil {
		return protocol.Thread{}, err
	}
	thread, _ := protocol.ApprovalThread(decision.ID) // Validate has checked it
	return threadOf(s.config.Engine.Do(ctx, actors.Command{Op: actors.OpDecide, Thread: thread, Decision: &decision, Admin: caller.Role == protocol.RoleAdmin}))
}

func (s *Service) fork(ctx context.Context, caller Caller, fork protocol.Fork) (protocol.Thread, error) {
	if fork.NewID == "" {
		fork.NewID = protocol.NewID()
	}
	if err := fork.Validate(); err != nil {
		return protocol.Thread{}, err
	}
	return threadOf(s.config.Engine.Do(ctx, actors.Command{Op: actors.OpFork, Thread: fork.NewID, Fork: &fork, By: caller.Name}))
}
