package protocol

// Priority says whether someone is waiting for a thread. The zero value counts as PriorityInteractive.
type Priority string

// The priorities. Interactive work goes first, both into a full node and in a model's queue.
const (
	PriorityInteractive Priority = "interactive"
	PriorityBatch       Priority = "batch"
)

// Validate refuses an unknown priority.
func (p Priority) Validate() error {
	if p != "" && p != PriorityInteractive && p != PriorityBatch {
		return ErrInvalid.Errorf(`priority %.40q is unknown; use "interactive" or "batch"`, p)
	}
	return nil
}

// ParseQueuedGoal is ParseGoal for a message to SubjectGoals, whose priority is batch by default.
func ParseQueuedGoal(body []byte) (Goal, error) {
	goal, err := ParseGoal(body)
	if goal.Priority == "" {
		goal.Priority = PriorityBatch
	}
	return goal, err
}
