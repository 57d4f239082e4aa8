package service

import (
	"context"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/protocol"
)

func (s *Service) attachment(ctx context.Context, _ Caller, r protocol.AttachmentRequest) (protocol.Attachment, error) {
	// A deleted thread's files may outlive it for a moment.
	if _, err := s.ask(ctx, actors.Command{Op: actors.OpGet, Thread: r.ID}); err != nil {
		return protocol.Attachment{}, err
	}
	data, err := s.config.Store.Blob(ctx, r.ID, r.Hash)
	if err != nil {
		return protocol.Attachment{}, err
	}
	mediaType := protocol.DetectMediaType(data)
	if mediaType == "" || len(data) > protocol.MaxAttachmentBytes {
		return protocol.Attachment{}, protocol.ErrNotFound.Errorf("thread %s has no attachment %s", r.ID, r.Hash)
	}
	return protocol.Attachment{MediaType: mediaType, Data: data, Hash: r.Hash, Size: len(data)}, nil
}
