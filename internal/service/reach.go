package service

import (
	"context"
	"errors"
	"slices"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// Limited reports whether the caller reaches only some threads: those of an owner, or of certain agents.
func (c Caller) Limited() bool { return c.Owner != "" || c.Agents != nil }

func (c Caller) mayUse(agent string) bool { return c.Agents == nil || slices.Contains(c.Agents, agent) }

// reaches reports whether a thread exists for a limited caller. An evaluation's run has the owner of its case, but is the admin's.
func (c Caller) reaches(t protocol.Thread) bool {
	return (c.Owner == "" || t.Owner == c.Owner) && c.mayUse(t.Agent) && t.Evaluation == nil
}

// ownID returns the id under which a thread is stored if an owner chose its id. Each owner thus has ids of
// their own, and cannot find out from a conflict that someone else has a thread.
func ownID(owner, chosen string) string {
	return protocol.Cut(chosen, 64) + "-" + store.Digest(chosen+" "+owner)
}

// reach returns the thread that a limited caller means by an id. A thread that is out of reach gives the same
// error as one that never existed, after the same steps.
func (s *Service) reach(ctx context.Context, caller Caller, id string) (thread protocol.Thread, err error) {
	if err := protocol.CheckID(id); err != nil {
		return thread, err
	}
	err = s.orQueued(ctx, id, func() (err error) {
		thread, err = s.find(ctx, caller, id)
		return err
	})
	return thread, err
}

// find is reach without the wait for queued goals.
func (s *Service) find(ctx context.Context, caller Caller, id string) (protocol.Thread, error) {
	candidates := []string{id}
	if caller.Owner != "" {
		candidates = append(candidates, ownID(caller.Owner, id))
	}
	for _, candidate := range candidates {
		reply, err := s.config.Engine.Do(ctx, actors.Command{Op: actors.OpGet, Thread: candidate})
		switch {
		case err == nil && caller.reaches(reply.Thread):
			return reply.Thread, nil
		// Nobody can tell whose a damaged thread is, so it is not found either.
		case err != nil && !errors.Is(err, protocol.ErrNotFound) && !errors.Is(err, protocol.ErrDamaged):
			return protocol.Thread{}, err
		}
	}
	return protocol.Thread{}, protocol.ErrNotFound.Errorf("there is no thread %s", id)
}

// resolve replaces an id with that of the thread that the caller means by it.
func (s *Service) resolve(ctx context.Context, caller Caller, id *string) error {
	thread, err := s.reach(ctx, caller, *id)
	if err == nil {
		*id = thread.ID
	}
	return err
}

// resolveNew replaces the id that an owner chose for a new thread. If it already names a thread of theirs, the request is a repeat.
func (s *Service) resolveNew(ctx context.Context, caller Caller, id *string) error {
	if caller.Owner == "" || *id == "" {
		return nil
	}
	if err := protocol.CheckID(*id); err != nil {
		return err
	}
	thread, err := s.find(ctx, caller, *id)
	if errors.Is(err, protocol.ErrNotFound) {
		thread.ID, err = ownID(caller.Owner, *id), nil
	}
	*id = thread.ID
	return err
}
