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

// scorers returns those of the present configuration.
func (n *Node) scorers() scoring.Scorers {
	s := n.current()
	return scoring.Scorers{Configs: s.config.Scorers(), Models: s.models, Conn: n.conn, ReconnectedBy: n.reconnectedBy}
}

// scoreAnswers is a singleton job. It reads nothing until some agent has a scorer.
func (n *Node) scoreAnswers(ctx context.Context) error {
	for s := n.current(); n.temporary || len(s.config.Scorers()) == 0; s = n.current() {
		select {
		case <-s.replaced:
		case <-ctx.Done():
			return nil
		}
	}
	return n.engine.ScoreAnswers(ctx, n.scorers)
}

// scoreBeforeStop has a command's own node score its answers as it stops. What it leaves, `skein node` scores later.
func (n *Node) scoreBeforeStop(context.Context) error {
	if !n.temporary {
		return nil
	}
	started := time.Now()
	n.onStop(func(ctx context.Context) error {
		scorers := n.scorers()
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
