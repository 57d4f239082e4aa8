package service

import (
	"context"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/protocol"
)

func (s *Service) complete(ctx context.Context, _ Caller, completion protocol.Completion) (protocol.Completed, error) {
	thread, err := completion.Thread()
	if err == nil {
		_, err = s.config.Engine.Do(ctx, actors.Command{Op: actors.OpComplete, Thread: thread, Completion: &completion})
	}
	return protocol.Completed{Thread: thread}, err
}
