package skein

import (
	"context"
	"time"

	"github.com/skein/skein/internal/scoring"
)

// ScorerConfig is one [agents.NAME.scorer].
type ScorerConfig = scoring.Config

// lastScoresTime bounds how long a command's own node waits for the scores of the answers that it gave.
const lastScoresTime = 30 * time.Second

// scoreAnswers is a singleton job. It reads nothing until some agent has a scorer.
func (n *Node) scoreAnswers(ctx context.Context) error {
	for s := n.live.Current(); n.temporary || len(s.Config.Scorers()) == 0; s = n.live.Current() {
		select {
		case <-s.Replaced:
		case <-ctx.Done():
			return nil
		}
	}
	return n.engine.ScoreAnswers(ctx, n.live.Scorers)
}

// scoreBeforeStop has a command's own node score its answers as it stops. What it leaves, `skein node` scores later.
func (n *Node) scoreBeforeStop(context.Context) error {
	if !n.temporary {
		return nil
	}
	started := time.Now()
	n.onStop(func(ctx context.Context) error {
		scorers := n.live.Scorers()
		for agent, config := range scorers.Configs {
			if config.Subject != "" { // no service knows a temporary node's port
				delete(scorers.Configs, agent)
			}
		}
		if len(scorers.Configs) > 0 {
			ctx, cancel := context.WithTimeout(ctx, lastScoresTime)
			defer cancel()
			_ = n.engine.ScoreSince(ctx, scorers, started) // the answers are safe, and stay queued for the scorer
		}
		return nil
	})
	return nil
}
