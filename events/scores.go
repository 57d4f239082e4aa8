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
	// Scorer says that the agent's scorer gave it, at the cost of Usage. It never replaces another score.
	Scorer bool           `json:"scorer,omitzero"`
	Usage  protocol.Usage `json:"usage,omitzero"`
}

// Type implements Body.
func (*AnswerScored) Type() string { return "answer_scored" }
