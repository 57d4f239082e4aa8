package client

import (
	"context"

	"github.com/skein/skein/protocol"
)

// Score rates one of a thread's answers.
type Score = protocol.Score

// Score rates a thread's latest answer from 0 to 1, and returns the thread once that is on disk.
func (c *Client) Score(ctx context.Context, score Score) (Thread, error) {
	if err := score.Validate(); err != nil {
		return Thread{}, err
	}
	return ask[Thread](ctx, c, protocol.SubjectScore, quick, score)
}
