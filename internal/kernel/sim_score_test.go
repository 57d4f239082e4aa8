package kernel_test

import (
	"cmp"
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/protocol"
)

type sentScore struct {
	thread string
	events.AnswerScored
}

// score plays operators, end users and the agent's scorer, which may fail. Any of them may send a score twice.
func (s *sim) score() {
	answers := slices.DeleteFunc(slices.Clone(s.records), func(r events.RunRecord) bool { return r.Verdict != events.VerdictAnswer })
	if len(answers) == 0 {
		return
	}
	answer := pick(s, answers...)
	score := events.AnswerScored{Answer: answer.Seq, Value: new(s.Float64()), Note: s.token()}
	switch s.IntN(3) {
	case 0:
		score.Scorer, score.Usage, score.Value = true, protocol.Usage{InputTokens: 3}, pick(s, score.Value, score.Value, nil)
	case 1:
		score.EndUser = true
	}
	send := func() {
		s.node.command(answer.Thread, func(k *kernel.Kernel) error { return k.Score(s.now, score) },
			func() { s.scores = append(s.scores, sentScore{answer.Thread, score}) })
	}
	send()
	if s.chance(30) {
		s.node.later(send)
	}
}

func (s *sim) checkAcknowledgedScores() {
	for _, sent := range s.scores {
		stored := count(s.log(sent.thread), func(e *events.AnswerScored) bool {
			return e.Answer == sent.Answer && (e.Note == sent.Note || e.Scorer && sent.Scorer)
		})
		if stored == 0 || sent.Scorer && stored > 1 {
			s.failf(sent.thread, "the score %s was acknowledged, and is stored %d times", sent.Note, stored)
		}
	}
}

// checkScores holds the index, and the records that the supervisor counts, against the log.
func (s *sim) checkScores(id string) {
	type scores struct{ operator, endUser, scorer *float64 }
	byAnswer, latest := map[int]scores{}, 0
	for _, e := range ownEvents(s.log(id)) {
		switch body := e.Body.(type) {
		case *events.RunEnded:
			if body.Status == host.StatusCompleted {
				latest = e.Seq
			}
		case *events.AnswerScored:
			given := byAnswer[body.Answer]
			switch {
			case body.Scorer:
				given.scorer = body.Value
			case body.EndUser:
				given.endUser = body.Value
			default:
				given.operator = body.Value
			}
			byAnswer[body.Answer] = given
		}
	}
	given := byAnswer[latest]
	if shown, want := orNone(s.disk[id].thread.Score), orNone(cmp.Or(given.operator, given.endUser, given.scorer)); shown != want && s.disk[id].thread.Status == host.StatusCompleted {
		s.failf(id, "its answer has the score %v, but the index shows %v", want, shown)
	}
	for _, e := range ownEvents(s.log(id)) {
		if _, ended := e.Body.(*events.RunEnded); ended {
			s.checkCounted(id, e.Seq, cmp.Or(byAnswer[e.Seq].operator, byAnswer[e.Seq].scorer))
		}
	}
}

// checkCounted holds that a run counts once for its version, and with the one score that stands. An end user's never counts.
func (s *sim) checkCounted(id string, seq int, want *float64) {
	runs := 0
	var counted *float64
	for _, record := range s.records {
		switch {
		case record.Thread != id || record.Seq != seq:
		case record.Score == nil:
			runs++
		case orNone(record.Replaces) != orNone(counted):
			s.failf(id, "the answer at event %d counts with two scores", seq)
		default:
			counted = record.Score
		}
	}
	if runs != 1 || orNone(counted) != orNone(want) {
		s.failf(id, "the run that ended at event %d has the score %v, and counts %d times with %v", seq, orNone(want), runs, orNone(counted))
	}
}

func orNone(score *float64) float64 { return *cmp.Or(score, new(-1.0)) }
