package events

import (
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Entry is what one thread appends to the journal at once. Beside the events it
// carries what has been derived from them, so that the store derives nothing.
type Entry struct {
	Thread string
	// Events is not empty, and follows on from the thread's last entry.
	Events []Event
	// Shared holds blobs that the events name and that any thread may, such as
	// source. Own holds those that are deleted with this thread. Both are on
	// disk before the events are.
	Shared []Blob
	Own    []Blob
	// State is the thread after these events, if its status has changed in them.
	State *protocol.Thread
	// WakeAt goes with State. It is when a waiting thread must be woken, or zero if only a signal or a decision wakes it.
	WakeAt time.Time
	// Results holds the thread at each point of these events where it settled.
	Results []protocol.Thread
	// Runs holds the runs that ended in these events, and the scores that were given.
	Runs []RunRecord
}

// RunRecord is the end of one run, or a later score of its answer, as the supervisor reads it. It holds none of
// the thread's text, so it outlives the thread's deletion.
type RunRecord struct {
	Thread string `json:"thread"`
	// Seq is that of the run_ended event.
	Seq        int            `json:"seq"`
	Time       time.Time      `json:"time"`
	Version    int            `json:"version"`
	Activation int            `json:"activation,omitzero"`
	Verdict    Verdict        `json:"verdict"`
	Reason     host.Reason    `json:"reason,omitzero"`
	Usage      protocol.Usage `json:"usage"`
	// Rescues is the version whose failed run this one carried on, or 0.
	Rescues int `json:"rescues,omitzero"`
	// Mission says that the run was the self-improvement mission's own.
	Mission bool   `json:"mission,omitzero"`
	Agent   string `json:"agent,omitzero"`
	// Orchestrator and Trial are those of the run's Code.
	Orchestrator string `json:"orchestrator,omitzero"`
	Trial        int    `json:"trial,omitzero"`
	// Sampled says that the agent's scorer is to score this answer. SampledFailure marks the same share of failures, which score 0 in a trial.
	SampledFailure bool `json:"sampled_failure,omitzero"`
	Sampled        bool `json:"sampled,omitzero"`
	// Score makes this the record of a score, not of another run. The other fields describe the run that gave the
	// answer, without its usage. Replaces is the answer's earlier score, if it had one.
	Score    *float64  `json:"score,omitzero"`
	Replaces *float64  `json:"replaces,omitzero"`
	ScoredAt time.Time `json:"scored_at,omitzero"`
	// Counted is set, as the record is read, if it came with a restored tally that has it already.
	Counted bool `json:"-"`
}

// Failed reports whether the run failed in a way that its version caused, or may have.
func (r RunRecord) Failed() bool { return r.Verdict == VerdictFault || r.Verdict == VerdictSuspect }

// SharedBlob returns the hash of the shared blob that an event names, or "".
func (e Event) SharedBlob() string {
	switch body := e.Body.(type) {
	case *RunStarted:
		return body.Source
	case *ActionsListed:
		return body.Surface
	}
	return ""
}

// OwnBlobs returns the hashes of the thread's own blobs that an event names: a whole output, and attachments.
func (e Event) OwnBlobs() (hashes []string) {
	if finished, ok := e.Body.(*ActionFinished); ok && finished.Whole != "" {
		hashes = append(hashes, finished.Whole)
	}
	for _, attachment := range e.Attachments() {
		hashes = append(hashes, attachment.Hash)
	}
	return hashes
}
