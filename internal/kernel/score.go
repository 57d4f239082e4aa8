package kernel

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"reflect"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// Score records a score, for the latest answer unless it names one. It does not wake the thread.
// It is idempotent: the score that stands is not recorded again, and the scorer is heard once for each answer.
func (k *Kernel) Score(now time.Time, score events.AnswerScored) error {
	answer, err := k.answerToScore(score.Answer)
	if err != nil {
		return err
	}
	score.Answer, score.Note, score.Expect, score.By = answer.Run.EndedSeq, valid(score.Note), valid(score.Expect), valid(score.By)
	earlier := answer.Score
	if score.Scorer && answer.ScorerRan || reflect.DeepEqual(earlier, &score) || reflect.DeepEqual(answer.UserScore, &score) {
		return nil
	}
	if k.state.Seq >= protocol.MaxEvents {
		return protocol.ErrTooLarge.Errorf("thread %s has reached the limit of %d events, so it takes no more scores", k.id, protocol.MaxEvents)
	}
	k.setTime(now)
	k.emit(&score)
	if answer.Score != earlier {
		record := k.runRecord(answer.Run, answer.Time)
		if record.Score, record.ScoredAt = score.Value, k.now; earlier != nil {
			record.Replaces = earlier.Value
		}
		k.entry.Runs = append(k.entry.Runs, record)
	}
	k.Flush()
	return nil
}

func (k *Kernel) answerToScore(seq int) (*projections.Answer, error) {
	if err := k.Exists(); err != nil {
		return nil, err
	}
	answer := k.state.LatestAnswer()
	if answer == nil {
		return nil, protocol.ErrConflict.Errorf("thread %s is %s and has given no answer, so there is nothing to score", k.id, k.state.Status)
	}
	if seq != 0 {
		if answer = k.state.AnswerAt(seq); answer == nil {
			return nil, protocol.ErrNotFound.Errorf("event %d of thread %s holds no answer; name the run_ended event of a completed run", seq, k.id)
		}
	}
	return answer, nil
}

// sample returns the share of the agent's answers that its scorer rates.
func (k *Kernel) sample() float64 {
	if agent := k.world.Agent(k.state.Settings.Agent); agent != nil {
		return agent.Sample
	}
	return 0
}

// sampled decides whether the scorer rates the run that has just ended. The draw depends on nothing that a loop controls.
func (k *Kernel) sampled() bool {
	share := k.sample()
	if share == 0 {
		return false
	}
	draw := sha256.Sum256(fmt.Appendf(nil, "sample %s %d", k.state.Nonce, len(k.state.Answers)))
	return float64(binary.BigEndian.Uint32(draw[:])) < share*(1<<32)
}
