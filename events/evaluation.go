package events

import "github.com/skein/skein/protocol"

// Evaluation marks a thread as a run of an evaluation. Its children inherit it. Such a thread runs no write,
// asks for no approval, publishes no result and counts for no version.
type Evaluation struct {
	// ID is that of the evaluation which started the thread.
	ID string `json:"id"`
	// Code holds what each orchestrator runs, by its name.
	Code map[string]Code `json:"code"`
	// Config is the hash of the blob with a candidate's agents and models. Without it, those in service are used.
	Config string `json:"config,omitzero"`
	// Recordings are the threads whose results are reused, in order of preference.
	Recordings []Recording `json:"recordings,omitempty"`
	// Dates holds the date that a run is told, by the number of answers before it. They are a recording's,
	// since another date would change every request.
	Dates []string `json:"dates,omitempty"`
	// Allowance is the thread's share of the evaluation's budget. Reused replies are free, and the loop never sees it.
	Allowance protocol.Budget `json:"allowance,omitzero"`
}

// Recording is a thread whose actions' results an evaluation reuses, and with Replies its model's replies too.
type Recording struct {
	Thread  string `json:"thread"`
	Replies bool   `json:"replies,omitzero"`
}

// Reuse says that a reply or a result was copied from a recording.
type Reuse struct {
	// Origin is the event that first held it, as THREAD.SEQ.
	Origin string `json:"origin"`
	// Seconds is how long the call took then.
	Seconds float64 `json:"seconds,omitzero"`
}

// Public returns what lists show of the mark. It is nil for an ordinary thread.
func (e *Evaluation) Public() *protocol.EvaluationRun {
	if e == nil {
		return nil
	}
	run := &protocol.EvaluationRun{ID: e.ID}
	for _, recording := range e.Recordings {
		run.Sources = append(run.Sources, recording.Thread)
	}
	return run
}

// EvaluationOf returns the mark of the thread with these events, or nil if it is an ordinary thread.
func EvaluationOf(log []Event) *Evaluation {
	if len(log) > 0 {
		if created, ok := log[0].Body.(*ThreadCreated); ok {
			return created.Settings.Evaluation
		}
	}
	return nil
}
