package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/protocol"
)

const (
	approvalsPerPage  = 100
	approvalPageBytes = 8 << 20
	readsAtOnce       = 16
)

func (s *Service) approvals(ctx context.Context, _ Caller, filter protocol.ApprovalFilter) (protocol.ApprovalPage, error) {
	filter.Status, filter.Limit = "", min(cmp.Or(filter.Limit, approvalsPerPage), approvalsPerPage)
	list := s.newestApprovals
	if filter.OldestFirst {
		list = s.oldestApprovals
	}
	for {
		page, err := list(ctx, filter)
		if err == nil {
			page.Approvals, err = s.withArguments(ctx, page.Approvals)
		}
		bytes := 0
		for _, approval := range page.Approvals {
			bytes += len(approval.Arguments) + len(approval.Preview)
		}
		if err != nil || bytes <= approvalPageBytes || filter.Limit == 1 {
			return page, err
		}
		filter.Limit /= 2
	}
}

// newestApprovals returns the approvals of one page of threads, as the index holds them.
func (s *Service) newestApprovals(ctx context.Context, filter protocol.ApprovalFilter) (protocol.ApprovalPage, error) {
	waiting, err := s.config.Store.ThreadsWithApprovals(ctx, filter.Filter)
	page := protocol.ApprovalPage{Cursor: waiting.Cursor}
	for _, thread := range waiting.Threads {
		for _, approval := range thread.Approvals {
			// A child's are listed with the child.
			if approval.Thread == thread.ID && (filter.Action == "" || approval.Action == filter.Action) {
				approval.Goal, approval.Agent, approval.Owner = thread.Goal, thread.Agent, thread.Owner
				approval.RequestedAt = cmp.Or(approval.RequestedAt, thread.UpdatedAt) // format 1 lacks it
				page.Approvals = append(page.Approvals, approval)
			}
		}
	}
	return page, err
}

// oldestApprovals sorts all that match, since a thread's age says nothing of its calls'.
func (s *Service) oldestApprovals(ctx context.Context, filter protocol.ApprovalFilter) (protocol.ApprovalPage, error) {
	if err := filter.Validate(); err != nil {
		return protocol.ApprovalPage{}, err
	}
	var after protocol.Approval
	if filter.Cursor != "" {
		number, id, _ := strings.Cut(filter.Cursor, ".")
		micros, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			return protocol.ApprovalPage{}, protocol.ErrInvalid.Errorf("the cursor %.80q is not valid; pass that of the page before, unchanged", filter.Cursor)
		}
		after = protocol.Approval{ID: id, RequestedAt: time.UnixMicro(micros)}
	}
	var queue []protocol.Approval
	every := filter
	every.Cursor, every.Limit = "", protocol.MaxPage
	for more := true; more; more = every.Cursor != "" {
		page, err := s.newestApprovals(ctx, every)
		if err != nil {
			return protocol.ApprovalPage{}, err
		}
		queue, every.Cursor = append(queue, page.Approvals...), page.Cursor
	}
	page := protocol.ApprovalPage{Total: len(queue)}
	queue = slices.DeleteFunc(queue, func(a protocol.Approval) bool { return byAge(a, after) <= 0 })
	slices.SortFunc(queue, byAge)
	if page.Approvals = queue[:min(len(queue), filter.Limit)]; len(queue) > filter.Limit {
		last := queue[filter.Limit-1]
		page.Cursor = strconv.FormatInt(last.RequestedAt.UnixMicro(), 10) + "." + last.ID
	}
	return page, nil
}

// byAge keeps the calls of one batch in the order of their events.
func byAge(a, b protocol.Approval) int {
	return cmp.Or(a.RequestedAt.Compare(b.RequestedAt), cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
}

// withArguments asks each thread, since the index holds no arguments. It leaves out what no longer waits.
func (s *Service) withArguments(ctx context.Context, listed []protocol.Approval) ([]protocol.Approval, error) {
	threads := map[string]*protocol.Thread{}
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for _, approval := range listed {
		if threads[approval.Thread] != nil {
			continue
		}
		thread := new(protocol.Thread)
		threads[approval.Thread] = thread
		reads.Go(func() error {
			reply, err := s.config.Engine.Do(ctx, actors.Command{Op: actors.OpGet, Thread: approval.Thread})
			if *thread = reply.Thread; errors.Is(err, protocol.ErrNotFound) {
				return nil
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	var whole []protocol.Approval
	for _, brief := range listed {
		for _, approval := range threads[brief.Thread].Approvals {
			if approval.ID == brief.ID {
				approval.Goal, approval.Agent, approval.Owner = brief.Goal, brief.Agent, brief.Owner
				whole = append(whole, approval)
			}
		}
	}
	return whole, nil
}
