package client

import (
	"context"
	"iter"

	"github.com/skein/skein/protocol"
)

// ThreadPage returns one page of the threads that match, for a caller that keeps the cursor itself.
func (c *Client) ThreadPage(ctx context.Context, filter Filter) (ThreadPage, error) {
	return ask[ThreadPage](ctx, c, protocol.SubjectThreads, quick, filter)
}

// Threads yields the threads that match, newest first and with their texts cut
// as in a ThreadPage. It yields all of them unless the filter has a Limit. An error ends it.
func (c *Client) Threads(ctx context.Context, filter Filter) iter.Seq2[Thread, error] {
	return paged(filter, func(filter Filter) ([]Thread, string, error) {
		page, err := c.ThreadPage(ctx, filter)
		return page.Threads, page.Cursor, err
	})
}

// Approvals yields the approvals that the threads which match wait for, newest thread first.
func (c *Client) Approvals(ctx context.Context, filter Filter) iter.Seq2[Approval, error] {
	return paged(filter, func(filter Filter) ([]Approval, string, error) {
		page, err := ask[protocol.ApprovalPage](ctx, c, protocol.SubjectApprovals, quick, filter)
		return page.Approvals, page.Cursor, err
	})
}

func paged[T any](filter Filter, fetch func(Filter) (items []T, cursor string, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		page, count := filter, 0
		for {
			page.Limit = protocol.MaxPage
			if filter.Limit != 0 {
				page.Limit = min(filter.Limit-count, protocol.MaxPage)
			}
			items, cursor, err := fetch(page)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if count++; !yield(item, nil) || count == filter.Limit {
					return
				}
			}
			if page.Cursor = cursor; cursor == "" {
				return
			}
		}
	}
}
