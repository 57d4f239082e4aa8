package api

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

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

func (s *Service) serveThreads() {
	handleMessage(s, protocol.SubjectRun, s.submit(true))
	handleMessage(s, protocol.SubjectSubmit, s.submit(false))
	Handle(s, protocol.SubjectThread, func(ctx context.Context, r protocol.ThreadRequest) (protocol.Thread, error) {
		return s.thread(ctx, actors.Command{Op: actors.OpGet, Thread: r.ID})
	})
	handleMessage(s, protocol.SubjectWait, s.wait)
	Handle(s, protocol.SubjectEvents, s.events)
	Handle(s, protocol.SubjectBlob, s.blob)
	Handle(s, protocol.SubjectSignal, s.signal)
	Handle(s, protocol.SubjectFork, s.fork)
	Handle(s, protocol.SubjectApproval, s.decide(false))
	Handle(s, protocol.SubjectAdminApproval, s.decide(true))
}

func (s *Service) submit(wait bool) func(context.Context, *nats.Msg) (protocol.Thread, error) {
	return func(ctx context.Context, message *nats.Msg) (protocol.Thread, error) {
		goal, err := protocol.ParseGoal(message.Data)
		if err != nil {
			return protocol.Thread{}, err
		}
		patience, err := patienceOf(message)
		if err != nil {
			return protocol.Thread{}, err
		}
		if goal.ID == "" {
			goal.ID = protocol.NewID()
		}
		traceparent := cmp.Or(message.Header.Get("traceparent"), message.Header.Get("Traceparent"))
		reply, err := s.Engine.Do(ctx, actors.Command{
			Op: actors.OpSubmit, Thread: goal.ID, Goal: &goal, Wait: wait, Patience: patience,
			Traceparent: protocol.Cut(traceparent, traceparentBytes),
		})
		return reply.Thread, err
	}
}

func (s *Service) wait(ctx context.Context, message *nats.Msg) (protocol.Thread, error) {
	request, err := protocol.Parse[protocol.ThreadRequest]("request", message.Data)
	if err != nil {
		return protocol.Thread{}, err
	}
	patience, err := patienceOf(message)
	if err != nil {
		return protocol.Thread{}, err
	}
	return s.thread(ctx, actors.Command{Op: actors.OpWake, Thread: request.ID, Wait: true, Patience: patience})
}

func patienceOf(message *nats.Msg) (patience protocol.Duration, err error) {
	if text := message.Header.Get(protocol.HeaderTimeout); text != "" {
		if err := patience.UnmarshalText([]byte(text)); err != nil {
			return 0, protocol.ErrInvalid.Errorf("the header %s: %v", protocol.HeaderTimeout, err)
		}
	}
	return patience, nil
}

// ask sends a command to a thread that should exist. Its goal may have been
// acknowledged by the queue a moment ago, so "not found" waits for the queue.
func (s *Service) ask(ctx context.Context, c actors.Command) (actors.Reply, error) {
	if err := protocol.CheckID(c.Thread); err != nil {
		return actors.Reply{}, err
	}
	reply, err := s.Engine.Do(ctx, c)
	if !errors.Is(err, protocol.ErrNotFound) || !s.TakesGoals {
		return reply, err
	}
	taken, cancel := context.WithTimeout(ctx, queueTime)
	defer cancel()
	queued := s.Store.GoalsTaken(taken)
	if reply, err = s.Engine.Do(ctx, c); queued != nil && errors.Is(err, protocol.ErrNotFound) {
		err = protocol.ErrBusy.Errorf("there is no thread %s yet, but goals are still queued; ask again later", c.Thread)
	}
	return reply, err
}

func (s *Service) thread(ctx context.Context, c actors.Command) (protocol.Thread, error) {
	reply, err := s.ask(ctx, c)
	return reply.Thread, err
}

func (s *Service) events(ctx context.Context, r protocol.EventsRequest) (protocol.EventPage, error) {
	if r.After < 0 {
		return protocol.EventPage{}, protocol.ErrInvalid.Errorf("after is negative; use 0 for a thread's first events")
	}
	reply, err := s.ask(ctx, actors.Command{Op: actors.OpEvents, Thread: r.ID, After: r.After})
	return reply.Page, err
}

func (s *Service) blob(ctx context.Context, r protocol.BlobRequest) (protocol.BlobPart, error) {
	if protocol.CheckID(r.Hash) != nil || r.Thread != "" && protocol.CheckID(r.Thread) != nil {
		return protocol.BlobPart{}, protocol.ErrInvalid.Errorf("a blob is named by a hash from an event and, for an action's output, its thread's id")
	}
	data, err := s.Store.Blob(ctx, r.Thread, r.Hash)
	if err != nil {
		return protocol.BlobPart{}, err
	}
	if r.Offset < 0 || r.Offset > len(data) {
		return protocol.BlobPart{}, protocol.ErrInvalid.Errorf("the offset %d is outside the blob's %d bytes", r.Offset, len(data))
	}
	return protocol.BlobPart{Data: data[r.Offset:min(len(data), r.Offset+blobPartBytes)], Size: len(data)}, nil
}

func (s *Service) signal(ctx context.Context, signal protocol.Signal) (protocol.Thread, error) {
	if err := signal.Validate(); err != nil {
		return protocol.Thread{}, err
	}
	return s.thread(ctx, actors.Command{Op: actors.OpSignal, Thread: signal.ID, Signal: &signal})
}

func (s *Service) decide(admin bool) func(context.Context, protocol.Decision) (protocol.Thread, error) {
	return func(ctx context.Context, decision protocol.Decision) (protocol.Thread, error) {
		if err := decision.Validate(); err != nil {
			return protocol.Thread{}, err
		}
		thread, _ := protocol.ApprovalThread(decision.ID) // Validate has tried it
		reply, err := s.Engine.Do(ctx, actors.Command{Op: actors.OpDecide, Thread: thread, Decision: &decision, Admin: admin})
		return reply.Thread, err
	}
}

func (s *Service) fork(ctx context.Context, fork protocol.Fork) (protocol.Thread, error) {
	if fork.NewID == "" {
		fork.NewID = protocol.NewID()
	}
	if err := fork.Validate(); err != nil {
		return protocol.Thread{}, err
	}
	reply, err := s.Engine.Do(ctx, actors.Command{Op: actors.OpFork, Thread: fork.NewID, Fork: &fork})
	return reply.Thread, err
}
