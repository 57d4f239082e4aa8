package skein

import (
	"context"

	"github.com/skein/skein/internal/evaluation"
	"github.com/skein/skein/protocol"
)

func (n *Node) openEvaluator(context.Context) error {
	lifetime, end := context.WithCancel(context.Background())
	n.closeOnStop(end)
	n.evaluator = &evaluation.Evaluator{
		Engine: n.engine, Store: n.store, Versions: n.versions, Lifetime: lifetime,
		Candidate: n.candidates.Store, InService: n.candidates.InService, UnusedParts: n.live.UnusedParts,
	}
	return nil
}

// evaluate runs an evaluation to its end.
func (n *Node) evaluate(ctx context.Context, request protocol.Evaluate) (protocol.Evaluation, error) {
	return request.Run(func(step protocol.Evaluate) (protocol.Evaluation, error) { return n.evaluator.Step(ctx, step) }, nil)
}
