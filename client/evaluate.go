package client

import (
	"context"
	"time"

	"github.com/skein/skein/protocol"
)

type (
	// Evaluate names a candidate and the cases to try it on.
	Evaluate = protocol.Evaluate
	// Case is a goal, and optionally what its answer should contain.
	Case = protocol.Case
	// ConfigFile is a candidate's configuration.
	ConfigFile = protocol.ConfigFile
	// Evaluation is the report on a candidate.
	Evaluation = protocol.Evaluation
)

// A step may take as long as its slowest case. A repeat of the request joins the step that is under way.
var evaluationStep = sendOptions{timeout: time.Minute, repeatable: true, waits: true, held: true}

// Evaluate compares a candidate with what is in service, on the same cases. It runs no write. It carries on through
// a restart of the node, and asking again pays for nothing twice. Progress, which may be nil, gets the report after
// each step; the first has only the plan and the likely cost. It needs an admin.
func (c *Client) Evaluate(ctx context.Context, request Evaluate, progress func(Evaluation)) (Evaluation, error) {
	if err := request.Validate(); err != nil {
		return Evaluation{}, err
	}
	return request.Run(func(step Evaluate) (Evaluation, error) {
		if err := ctx.Err(); err != nil {
			return Evaluation{}, err
		}
		return ask[Evaluation](ctx, c, protocol.SubjectEvaluate, evaluationStep, step)
	}, progress)
}
