package protocol

// SubjectScore takes a Score from a client, an approver or an admin, and replies with the Thread.
const SubjectScore = "skein.api.score"

// MaxScoreTextBytes bounds a score's note, and its expected answer.
const MaxScoreTextBytes = 100_000

// Score rates an answer of thread ID. It replaces that answer's earlier score.
type Score struct {
	ID string `json:"id"`
	// Value is from 0 (wrong) to 1 (right). It is required, so that leaving it out does not mean 0.
	Value *float64 `json:"value"`
	Note  string   `json:"note,omitzero"`
	// Expect is what a right answer would contain. By default the answer keeps the one that it has.
	Expect string `json:"expect,omitzero"`
	// Answer is the seq of an answer's run_ended event. By default the latest answer is scored.
	Answer int    `json:"answer,omitzero"`
	By     string `json:"by,omitzero"`
}

// Validate checks the score's form.
func (s Score) Validate() error {
	switch {
	case s.Value == nil:
		return ErrInvalid.Errorf(`score: "value" is missing; give a number from 0 (wrong) to 1 (right)`)
	case !ValidScore(*s.Value):
		return ErrInvalid.Errorf("the score %v is out of range; give a number from 0 (wrong) to 1 (right)", *s.Value)
	case s.Answer < 0:
		return ErrInvalid.Errorf("score: answer is negative; leave it out to score the latest answer")
	case len(s.Note) > MaxScoreTextBytes || len(s.Expect) > MaxScoreTextBytes || len(s.By) > MaxLabelBytes:
		return ErrTooLarge.Errorf("score: note and expect are each limited to %d bytes, and by to %d", MaxScoreTextBytes, MaxLabelBytes)
	}
	return CheckID(s.ID)
}

// ValidScore reports whether a number is from 0 to 1.
func ValidScore(value float64) bool { return value >= 0 && value <= 1 }

// Scored describes a thread's score.
type Scored struct {
	// Answer is the seq of the answer's run_ended event, and Version the orchestrator version that gave it.
	Answer  int    `json:"answer"`
	Version int    `json:"version"`
	Note    string `json:"note,omitzero"`
	Expect  string `json:"expect,omitzero"`
	By      string `json:"by,omitzero"`
	// Scorer says that the agent's scorer gave the score.
	Scorer bool `json:"scorer,omitzero"`
}
