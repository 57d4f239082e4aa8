package client

import (
	"context"

	"github.com/skein/skein/protocol"
)

// Schedule is one [[schedule]], with its last and next times.
type Schedule = protocol.Schedule

// The priorities of a Goal.
const (
	PriorityInteractive = protocol.PriorityInteractive
	PriorityBatch       = protocol.PriorityBatch
)

// Schedules lists the schedules, in the order of the configuration.
func (c *Client) Schedules(ctx context.Context) ([]Schedule, error) {
	list, err := ask[protocol.Schedules](ctx, c, protocol.SubjectSchedules, slow, nothing{})
	return list.Schedules, err
}
