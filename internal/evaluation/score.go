package evaluation

import (
	"cmp"
	"context"
	"strings"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/scoring"
	"github.com/skein/skein/protocol"
)

// scorer scores both runs of one case, with the scorer in service.
type scorer struct {
	*comparison
	testCase  *testCase
	pair      *pair
	allowance protocol.Budget
	// known holds ratings by the conversation that they are of, so that a judge's whim cannot tell two equal ones apart.
	known map[string]rating
}

// rating is a score, or with no value why there is none.
type rating struct {
	value *float64
	note  string
}

// score gives a run the mean score of the answers that something was expected of. An agent's
// scorer also rates the last answer in any case. A failure in place of an answer scores 0.
func (s *scorer) score(ctx context.Context, run *recording, result *protocol.CaseRun) error {
	agent := cmp.Or(s.testCase.goal.Agent, protocol.DefaultAgent)
	var values []float64
	for turn, expect := range s.testCase.expects {
		if expect == "" && (turn < len(s.testCase.followUps) || !s.scorers.Has(agent)) {
			continue
		}
		seq, ended := run.endOf(turn)
		if ended.Status != host.StatusCompleted {
			values = append(values, 0)
			continue
		}
		rated, err := s.rate(ctx, agent, run, seq, expect)
		if result.Note = cmp.Or(shown(rated.note), result.Note); err != nil || rated.value == nil {
			return err
		}
		values = append(values, *rated.value)
	}
	if len(values) > 0 {
		result.Score = new(mean(values))
		return nil
	}
	rated := s.byStoredScore(run)
	result.Score, result.Note = rated.value, cmp.Or(result.Note, rated.note)
	return nil
}

// byStoredScore rates a run when there is neither a scorer nor an expected answer. If the stored
// thread's last answer was scored, the same answer has that score, and a failure has 0.
func (s *scorer) byStoredScore(run *recording) rating {
	if stored, last := s.testCase.stored, len(s.testCase.followUps); stored != nil {
		if scored := stored.state.AnswerAt(stored.ends[last]); scored != nil && scored.ShownScore() != nil {
			switch _, ended := run.endOf(last); {
			case ended.Status != host.StatusCompleted:
				return rating{value: new(0.0)}
			case ended.Answer == scored.Run.Ended.Answer:
				return rating{scored.ShownScore().Value, shown(scored.ShownScore().Note)}
			}
		}
	}
	return rating{note: "The agent has no scorer, and no answer was expected."}
}

func (s *scorer) rate(ctx context.Context, agent string, run *recording, seq int, expect string) (rating, error) {
	config := s.scorers.Configs[agent]
	if config == nil {
		scored, err := s.scorers.Score(ctx, agent, scoring.Answer{Answer: run.state.AnswerAt(seq).Run.Ended.Answer, Expect: expect})
		return rating{&scored.Value, scored.Note}, err
	}
	answer, err := scoring.AnswerOf(run.log, seq)
	if err != nil {
		return rating{}, err
	}
	answer.Expect = expect
	conversation := conversationKey(answer)
	if known, found := s.known[conversation]; found {
		return known, nil
	}

	// A score is stored in its run's thread, and stands for as long as the scorer and the expected answer do.
	payer, scorer := "evaluation "+s.Report.ID+", ", "scorer "+digest(config, s.scorers.Models.Fingerprint(config.Model))[:8]
	stored := run.state.AnswerAt(seq).Score
	if stored == nil || stored.Expect != expect || !strings.HasSuffix(stored.By, scorer) {
		if config.Rubric != "" && s.allowance.Less(s.pair.paid).UsedUp() {
			s.pair.overBudget = true
			return rating{}, nil
		}
		scored, failure := s.scorers.Score(ctx, agent, answer)
		if failure != nil {
			s.pair.paid = s.pair.paid.Add(scored.Usage)
			return rating{note: "The scorer failed: " + failure.Error()}, ctx.Err()
		}
		stored = &events.AnswerScored{Answer: seq, Value: &scored.Value, Note: scored.Note, Expect: expect, By: payer + scorer, Usage: scored.Usage}
		if _, err := s.Engine.DoWithRetry(ctx, actors.Command{Op: actors.OpScore, Thread: run.state.ID, Score: stored}); err != nil {
			return rating{}, err
		}
	}
	if strings.HasPrefix(stored.By, payer) {
		s.pair.paid = s.pair.paid.Add(stored.Usage)
	}
	s.known[conversation] = rating{stored.Value, stored.Note}
	return s.known[conversation], nil
}

// conversationKey is the same for answers that a scorer could not tell apart.
func conversationKey(answer scoring.Answer) string {
	messages := make([]host.Message, len(answer.Messages))
	for i, m := range answer.Messages {
		messages[i] = host.Message{Role: m.Role, Text: m.Text, IsError: m.IsError}
		for _, call := range m.Calls {
			messages[i].Calls = append(messages[i].Calls, host.Call{Name: call.Name, Arguments: call.Arguments})
		}
	}
	return digest(answer.Answer, answer.Expect, messages)
}
