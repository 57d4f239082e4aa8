package service

import (
	"context"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/protocol"
)

func (s *Service) status(ctx context.Context, _ Caller, _ Nothing) (protocol.Status, error) {
	return s.config.Member.Status(ctx)
}

func (s *Service) removeNode(ctx context.Context, _ Caller, r protocol.RemoveNode) (protocol.Status, error) {
	if err := s.config.Member.RemoveNode(ctx, r.Name); err != nil {
		return protocol.Status{}, err
	}
	return retry.Do(ctx, func() (protocol.Status, error) { return s.config.Member.Status(ctx) })
}

func (s *Service) searchMemory(ctx context.Context, caller Caller, query protocol.MemoryQuery) (protocol.Documents, error) {
	search := s.config.Memory.SearchForPerson
	if caller.Owner != "" {
		search = s.config.Memory.SearchScope // what an admin added for everyone may hold instructions
	}
	found, err := search(ctx, query)
	return protocol.Documents{Documents: found}, err
}

func (s *Service) addMemory(ctx context.Context, _ Caller, d protocol.Document) (protocol.Document, error) {
	return s.config.Memory.Add(ctx, protocol.Document{Type: d.Type, Title: d.Title, Text: d.Text, Scope: d.Scope}, "")
}

func (s *Service) deleteMemory(ctx context.Context, _ Caller, r protocol.DocumentIDs) (protocol.DocumentIDs, error) {
	if err := r.Validate(); err != nil {
		return protocol.DocumentIDs{}, err
	}
	return r, s.config.Memory.Delete(ctx, r.IDs)
}

func (s *Service) verify(ctx context.Context, _ Caller, _ Nothing) (protocol.Verification, error) {
	return s.config.Maintenance.Verify(ctx)
}

func (s *Service) delete(ctx context.Context, _ Caller, r protocol.Delete) (protocol.Deleted, error) {
	return s.config.Maintenance.Delete(ctx, r)
}

func (s *Service) backup(ctx context.Context, _ Caller, r protocol.BackupRequest) (protocol.BackupPage, error) {
	return s.config.Maintenance.Backup(ctx, r)
}

func (s *Service) restore(ctx context.Context, _ Caller, r protocol.RestoreRequest) (protocol.Restored, error) {
	return s.config.Maintenance.Restore(ctx, r)
}
