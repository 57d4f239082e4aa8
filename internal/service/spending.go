package service

import (
	"context"
	"errors"
	"time"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/internal/ownerlimit"
	"github.com/skein/skein/protocol"
)

// OverLimit is the error for an owner who has reached a limit. It says when to ask again.
type OverLimit = ownerlimit.Exceeded

// checkSpending refuses a new thread of an owner who has spent all that the day allows. A thread that exists is
// not new: repeating its request must still return it. Threads under way are checked before each model call.
func (s *Service) checkSpending(ctx context.Context, owner, thread string) error {
	err := s.config.Owners.CheckSpending(ctx, owner, time.Now())
	if errors.Is(err, protocol.ErrOverLimit) {
		if _, missing := s.config.Engine.Do(ctx, actors.Command{Op: actors.OpGet, Thread: thread}); !errors.Is(missing, protocol.ErrNotFound) {
			return missing
		}
	}
	return err
}
