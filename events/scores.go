package events

import "github.com/skein/skein/protocol"

// AnswerScored records a score for one of the thread's answers, or that the agent's scorer could not give one.
// It may come at any point after its answer, even during a later run.
type AnswerScored struct {
	// Answer is the seq of the run_ended event that holds the answer.
	Answer int `json:"answer"`
	// Value is from 0 to 1. It is nil if the scorer failed, and Note then says why.
	Value  *float64 `json:"value,omitzero"`
	Note   string   `json:"note,omitzero"`
	Expect string   `json:"expect,omitzero"`
	By     string   `json:"by,omitzero"`
	// EndUser says that the thread's owner gave it. The thread shows it, but it does not count for or against a version.
	EndUser bool `json:"end_user,omitzero"`
	// Scorer says that the agent's scorer gave it, at the cost of Usage. It never replaces another score.
	Scorer bool           `json:"scorer,omitzero"`
	Usage  protocol.Usage `json:"usage,omitzero"`
}

// Replaces reports whether the score is shown in place of an earlier one, which may be nil.
// The operator's score comes before an end user's, and that before the scorer's.
func (s *AnswerScored) Replaces(earlier *AnswerScored) bool {
	return s.Value != nil && (earlier == nil || !s.Scorer && (!s.EndUser || earlier.EndUser || earlier.Scorer))
}

// Type implements Body.
func (*AnswerScored) Type() string { return "answer_scored" }
