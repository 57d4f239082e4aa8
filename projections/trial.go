package projections

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/stats/sequential"
	"github.com/skein/skein/protocol"
)

// correctable is how many of an agent's latest scores in a trial can still be replaced by a later score of the same answer.
const correctable = 1000

// Trial holds the scores of the runs that started while a version was a canary: its own and its parent's, for each agent.
type Trial map[string]AgentTrial

// AgentTrial is one agent's part of a trial.
type AgentTrial struct {
	// Earlier has seen the scores that came before Recent.
	Earlier sequential.Test `json:"earlier"`
	Recent  []TrialScore    `json:"recent,omitempty"`
	// Scored counts the canary's scored answers, and so leaves out its failures.
	Scored int `json:"scored"`
}

// TrialScore is one run's score. The names are short because thousands are stored in one message.
type TrialScore struct {
	// Run is a hash of the run's thread and seq.
	Run    uint64  `json:"r"`
	Canary bool    `json:"c,omitzero"`
	Value  float64 `json:"v"`
}

// add takes a record of a run in this trial. Where there is a scorer a failure scores 0, since
// otherwise a version could raise its mean by failing the hard goals.
func (t Trial) add(run events.RunRecord) {
	agent := t[run.Agent]
	id := fnv.New64a()
	_, _ = fmt.Fprint(id, run.Thread, " ", run.Seq) // a hash takes any write
	score := TrialScore{Run: id.Sum64(), Canary: run.Activation == run.Trial}
	switch {
	case run.Replaces != nil:
		if i := slices.IndexFunc(agent.Recent, func(s TrialScore) bool { return s.Run == score.Run }); i >= 0 {
			agent.Recent = slices.Clone(agent.Recent) // clones of the tally share it
			agent.Recent[i].Value = *run.Score
		}
	case run.Score != nil:
		if score.Value = *run.Score; score.Canary {
			agent.Scored++
		}
		agent.Recent = append(agent.Recent, score)
	case run.SampledFailure:
		agent.Recent = append(agent.Recent, score)
	}
	if len(agent.Recent) > correctable {
		agent.Earlier.Add(agent.Recent[0].Canary, agent.Recent[0].Value)
		agent.Recent = agent.Recent[1:]
	}
	t[run.Agent] = agent
}

// Comparisons returns what the scores show, for each agent that has any, by name.
func (t Trial) Comparisons() []protocol.Comparison {
	agents := slices.DeleteFunc(slices.Sorted(maps.Keys(t)), func(agent string) bool { return len(t[agent].Recent) == 0 })
	var comparisons []protocol.Comparison
	for _, agent := range agents {
		test := t[agent].Earlier.Clone()
		for _, score := range t[agent].Recent {
			test.Add(score.Canary, score.Value)
		}
		comparisons = append(comparisons, protocol.Comparison{
			Agent: agent, Verdict: string(test.Verdict(len(agents))), PValue: test.PValue(),
			Canary: protocol.MeanScore{Count: test.Candidate.Count, Mean: test.Candidate.Mean()},
			Parent: protocol.MeanScore{Count: test.Baseline.Count, Mean: test.Baseline.Mean()},
		})
	}
	return comparisons
}
