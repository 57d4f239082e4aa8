package actors

import (
	"context"
	"errors"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// unattendedTime bounds each of Unattended's calls, so that one partition with no owner holds up little else.
const unattendedTime = 5 * time.Second

// Unattended starts threads for a caller that has nobody to report an invalid goal to, such as a schedule.
type Unattended struct{ engine *Engine }

// Unattended returns the engine as such a caller uses it.
func (e *Engine) Unattended() Unattended { return Unattended{e} }

// Start returns nil once the goal's id is taken. A goal that cannot be run becomes a failed thread.
func (u Unattended) Start(ctx context.Context, goal protocol.Goal) error {
	ctx, cancel := context.WithTimeout(ctx, unattendedTime)
	defer cancel()
	_, err := u.engine.Do(ctx, Command{Op: OpSubmit, Thread: goal.ID, Goal: &goal})
	if errors.Is(err, protocol.ErrInvalid) || errors.Is(err, protocol.ErrTooLarge) {
		_, err = u.engine.Do(ctx, Command{Op: OpReject, Thread: goal.ID, Goal: &goal, Detail: err.Error()})
	}
	if errors.Is(err, protocol.ErrConflict) { // it was started with another text, or has been deleted
		return nil
	}
	return err
}

// Status returns "" if there is no such thread, or its events are lost.
func (u Unattended) Status(ctx context.Context, id string) (host.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, unattendedTime)
	defer cancel()
	reply, err := u.engine.Do(ctx, Command{Op: OpGet, Thread: id})
	if errors.Is(err, protocol.ErrNotFound) || errors.Is(err, protocol.ErrDamaged) {
		return "", nil
	}
	return reply.Thread.Status, err
}
