package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Answer is one of a thread's answers, and how it was scored.
type Answer struct {
	// Run is the run that gave it, without its input and steps.
	Run  *Run
	Time time.Time
	// Score is the one that counts for the version, and UserScore the end user's. Either may be nil, but not its Value.
	Score, UserScore *events.AnswerScored
	// Expect is the latest expected answer that came with a score.
	Expect string
	// ScorerRan says that the agent's scorer has scored it, or has tried and failed.
	ScorerRan bool
}

// ShownScore returns the score that the thread shows, or nil.
func (a *Answer) ShownScore() *events.AnswerScored {
	if a.UserScore != nil && a.UserScore.Replaces(a.Score) {
		return a.UserScore
	}
	return a.Score
}

// ShownScore returns that of the latest answer, or nil.
func (s *State) ShownScore() *events.AnswerScored {
	if answer := s.LatestAnswer(); answer != nil {
		return answer.ShownScore()
	}
	return nil
}

// LatestAnswer returns nil if the thread has given no answer.
func (s *State) LatestAnswer() *Answer {
	if len(s.Answers) == 0 {
		return nil
	}
	return s.Answers[len(s.Answers)-1]
}

// AnswerAt returns the answer in the run_ended event with this seq, or nil.
func (s *State) AnswerAt(seq int) *Answer {
	i, found := slices.BinarySearchFunc(s.Answers, seq, func(a *Answer, seq int) int { return a.Run.EndedSeq - seq })
	if !found {
		return nil
	}
	return s.Answers[i]
}

// addAnswer keeps the answer of the run that has just ended, if it gave one.
func (s *State) addAnswer(at time.Time) {
	if run := s.Run; run.Ended.Status == host.StatusCompleted {
		outline := &Run{Seq: run.Seq, Started: run.Started, Ended: run.Ended, EndedSeq: run.EndedSeq, Counted: run.Counted}
		run.Answer = &Answer{Run: outline, Time: at}
		s.Answers = append(s.Answers, run.Answer)
	}
}

func (s *State) scored(body *events.AnswerScored) (fits bool) {
	answer := s.AnswerAt(body.Answer)
	if answer == nil {
		return false
	}
	// The scorer's cost is the thread's, but is not taken from its budget.
	s.Spending.Usage, s.Spending.ScorerUsage = s.Spending.Usage.Add(body.Usage), s.Spending.ScorerUsage.Add(body.Usage)
	answer.ScorerRan = answer.ScorerRan || body.Scorer
	if body.EndUser {
		answer.UserScore = body
	} else if body.Replaces(answer.Score) {
		answer.Score, answer.Expect = body, cmp.Or(body.Expect, answer.Expect)
	}
	return true
}

// disownAnswers leaves the scores of the answers that a fork copied to the original, so that none counts twice.
func (s *State) disownAnswers() {
	for _, answer := range s.Answers {
		answer.Score, answer.UserScore, answer.Run.Counted = nil, nil, false
	}
}

func (s *State) showScore(thread *protocol.Thread) {
	thread.ScorerUsage = s.Spending.ScorerUsage
	if score := s.ShownScore(); score != nil {
		answer := s.LatestAnswer()
		thread.Score = score.Value
		thread.Scored = &protocol.Scored{
			Answer: score.Answer, Version: answer.Run.Started.Version, Note: score.Note, Expect: answer.Expect, By: score.By, Scorer: score.Scorer,
		}
	}
}
