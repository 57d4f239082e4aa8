package service

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/protocol"
)

const (
	approvalsPerPage  = 100
	approvalPageBytes = 8 << 20
	readsAtOnce       = 16
)

func (s *Service) threads(ctx context.Context, _ Caller, filter protocol.Filter) (protocol.ThreadPage, error) {
	return s.config.Store.Threads(ctx, filter)
}

func (s *Service) stats(ctx context.Context, _ Caller, r protocol.StatsRequest) (protocol.Stats, error) {
	return s.config.Store.Stats(ctx, r)
}

func (s *Service) approvals(ctx context.Context, _ Caller, filter protocol.Filter) (protocol.ApprovalPage, error) {
	filter.Status, filter.Limit = "", min(cmp.Or(filter.Limit, approvalsPerPage), approvalsPerPage)
	for {
		page, bytes, err := s.approvalPage(ctx, filter)
		if err != nil || bytes <= approvalPageBytes || filter.Limit == 1 {
			return page, err
		}
		filter.Limit /= 2
	}
}

// approvalPage asks each thread, since the index holds no arguments.
func (s *Service) approvalPage(ctx context.Context, filter protocol.Filter) (page protocol.ApprovalPage, bytes int, err error) {
	waiting, err := s.config.Store.ThreadsWithApprovals(ctx, filter)
	if err != nil {
		return page, 0, err
	}
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for i := range waiting.Threads {
		reads.Go(func() error {
			reply, err := s.config.Engine.Do(ctx, actors.Command{Op: actors.OpGet, Thread: waiting.Threads[i].ID})
			if waiting.Threads[i] = reply.Thread; errors.Is(err, protocol.ErrNotFound) {
				return nil
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return page, 0, err
	}
	page.Cursor = waiting.Cursor
	for _, thread := range waiting.Threads {
		for _, approval := range thread.Approvals {
			if approval.Thread == thread.ID { // a child's are listed with the child
				page.Approvals = append(page.Approvals, approval)
				bytes += len(approval.Arguments) + len(approval.Preview)
			}
		}
	}
	return page, bytes, nil
}
