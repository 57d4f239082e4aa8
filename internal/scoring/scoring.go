// Package scoring rates one answer: with a judge model, with a service, or by whether it contains what was
// expected. Scorers come from the configuration, so no orchestrator version can change them. The package stores nothing.
package scoring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/text/unicode/norm"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// ErrNoScorer means that the agent has no scorer, and that nothing was expected of the answer.
var ErrNoScorer = errors.New("there is no scorer and no expected answer")

// Answer is what a scorer is shown. Its JSON is the request to a service.
type Answer struct {
	Thread string `json:"thread"`
	Goal   string `json:"goal"`
	Answer string `json:"answer"`
	Expect string `json:"expect"`
	// Messages is the conversation up to the answer, with its calls and their results.
	Messages []host.Message `json:"messages"`
	// files are the attachments that Messages refer to, for a judge.
	files []models.Attachment
}

// AnswerOf returns the answer in a thread's run_ended event with this seq, and the latest Expect that it was given.
func AnswerOf(log []events.Event, seq int) (Answer, error) {
	state, err := projections.Fold(log)
	if err != nil {
		return Answer{}, err
	}
	given := state.AnswerAt(seq)
	if given == nil {
		return Answer{}, protocol.ErrNotFound.Errorf("event %d of thread %s holds no answer", seq, state.ID)
	}
	if seq < state.Seq {
		if state, err = projections.Fold(log[:seq]); err != nil {
			return Answer{}, err
		}
	}
	return Answer{
		Thread: state.ID, Goal: state.Created.Goal.Text, Answer: given.Run.Ended.Answer, Expect: given.Expect, Messages: state.History.Messages,
		files: state.Shown(state.History.Messages),
	}, nil
}

// Result is a score from 0 to 1, and what it cost.
type Result struct {
	Value float64
	Note  string
	Usage protocol.Usage
}

// Scorers are the scorers of one configuration.
type Scorers struct {
	// Configs holds the scorer of each agent that has one.
	Configs map[string]*Config
	Models  *models.Set
	Conn    *nats.Conn
	// ReadBlob returns a blob of a thread, for a judge that is shown its attachments.
	ReadBlob func(ctx context.Context, thread, hash string) ([]byte, error)
	// ReconnectedBy is when services should have found a node that has just started.
	ReconnectedBy time.Time
}

// Has reports whether an agent has a scorer.
func (s Scorers) Has(agent string) bool { return s.Configs[agent] != nil }

// Score rates an answer with the agent's scorer. Without one, the answer scores 1 if it contains Expect and 0 if not.
// An error leaves the answer unscored, and comes with the Usage of the attempt.
func (s Scorers) Score(ctx context.Context, agent string, answer Answer) (result Result, err error) {
	config := s.Configs[agent]
	if config == nil {
		return byExpect(answer)
	}
	timeout := cmp.Or(time.Duration(config.Timeout), defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the scorer gave no score within %s", timeout))
	defer cancel()
	answer.Messages = withoutInternals(answer.Messages)
	switch {
	case config.Subject != "":
		result, err = s.askSubject(ctx, config.Subject, answer)
	case config.URL != "":
		result, err = askURL(ctx, config, answer)
	default:
		result, err = s.askJudge(ctx, config, answer)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

func byExpect(answer Answer) (Result, error) {
	switch {
	case answer.Expect == "":
		return Result{}, ErrNoScorer
	case strings.Contains(asRead(answer.Answer), asRead(answer.Expect)):
		return Result{Value: 1}, nil
	}
	return Result{Note: "The answer does not contain what was expected."}, nil
}

var plainSpaces = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "\r\n", "\n")

// asRead removes the differences that a reader cannot see: how accents, spaces and line ends are encoded.
func asRead(text string) string { return plainSpaces.Replace(norm.NFC.String(text)) }

// withoutInternals drops what only the log and the model's provider need.
func withoutInternals(messages []host.Message) []host.Message {
	plain := make([]host.Message, len(messages))
	for i, message := range messages {
		message.Seq, message.Opaque = 0, ""
		plain[i] = message
	}
	return plain
}

// parseResult reads a scorer's reply, which must be one JSON object and nothing else.
func parseResult(reply []byte) (Result, error) {
	var score struct {
		Value *float64 `json:"value"`
		Note  string   `json:"note"`
	}
	if protocol.Unmarshal(reply, &score) != nil || score.Value == nil || !protocol.ValidScore(*score.Value) {
		return Result{}, fmt.Errorf(`the scorer replied %.200q, where {"value": a number from 0 to 1, "note": text} was expected`, reply)
	}
	return Result{Value: *score.Value, Note: protocol.Cut(score.Note, protocol.MaxScoreTextBytes)}, nil
}
