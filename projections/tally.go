package projections

import (
	"maps"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// Tally is the fold of how runs ended, in the log's order. Its JSON is stored
// now and then, so that a restart need not read every run again.
type Tally struct {
	// Position is how far it has read.
	Position uint64         `json:"position"`
	Versions map[int]Record `json:"versions"`
	// Streaks holds the failures in a row of each activation. One that has
	// reached the limit stays as it is, whatever follows.
	Streaks map[int][]events.RunRecord `json:"streaks"`
	// Failed holds each version's recent failures, oldest first. A rollback rescues their threads.
	Failed map[int][]FailedRun `json:"failed,omitempty"`
}

// FailedRun is a run that ended its thread with a failure that its version may have caused.
type FailedRun struct {
	Thread string `json:"thread"`
	// Seq is that of the run_ended event.
	Seq  int       `json:"seq"`
	Time time.Time `json:"time"`
}

const (
	// RescueWindow is how long after its failure a rollback still rescues a thread.
	RescueWindow = 24 * time.Hour
	// maxFailedRuns bounds Failed for one version, since the tally is stored as one message.
	maxFailedRuns = 5000
)

// Clone returns a copy that later calls of Add do not change.
func (t *Tally) Clone() *Tally {
	return &Tally{Position: t.Position, Versions: maps.Clone(t.Versions), Streaks: maps.Clone(t.Streaks), Failed: maps.Clone(t.Failed)}
}

// addFailed keeps a failure, and forgets those that are too old to rescue.
func (t *Tally) addFailed(run events.RunRecord) {
	if t.Failed == nil {
		t.Failed = map[int][]FailedRun{}
	}
	t.Failed[run.Version] = append(t.Failed[run.Version], FailedRun{Thread: run.Thread, Seq: run.Seq, Time: run.Time})
	for version, failed := range t.Failed {
		for len(failed) > maxFailedRuns || len(failed) > 0 && run.Time.Sub(failed[0].Time) > RescueWindow {
			failed = failed[1:]
		}
		t.Failed[version] = failed
	}
	maps.DeleteFunc(t.Failed, func(_ int, failed []FailedRun) bool { return len(failed) == 0 })
}

// Record is how a version has done.
type Record struct {
	Runs     int `json:"runs"`
	Failures int `json:"failures"`
	// Answers counts towards the end of probation, so it leaves out rescues and forks.
	Answers int            `json:"answers"`
	Usage   protocol.Usage `json:"usage"`
}

// Thresholds are the supervisor's settings.
type Thresholds struct {
	// Failures in a row get a version rolled back.
	Failures int
	// Probation is the number of answers after which only a version's own faults count.
	Probation int
}

// Add folds in the runs at a position, unless it has read past it.
func (t *Tally) Add(position uint64, runs []events.RunRecord, limits Thresholds) {
	if position <= t.Position {
		return
	}
	t.Position = position
	if t.Versions == nil {
		t.Versions = map[int]Record{}
	}
	if t.Streaks == nil {
		t.Streaks = map[int][]events.RunRecord{}
	}
	for _, run := range runs {
		if run.Score != nil {
			continue
		}
		record := t.Versions[run.Version]
		record.Runs++
		record.Usage = record.Usage.Add(run.Usage)
		if run.Verdict == events.VerdictFault || run.Verdict == events.VerdictSuspect {
			record.Failures++
		}
		if run.Verdict == events.VerdictSuspect && run.Version > 0 {
			t.addFailed(run)
		}
		switch {
		case run.Activation == 0 || t.ReachedLimit(run.Activation, limits):
		case run.Verdict == events.VerdictAnswer:
			record.Answers++
			delete(t.Streaks, run.Activation)
		case run.Verdict == events.VerdictFault, run.Verdict == events.VerdictSuspect && record.Answers < limits.Probation:
			t.Streaks[run.Activation] = append(t.Streaks[run.Activation], run)
		}
		t.Versions[run.Version] = record
	}
}

// ReachedLimit reports whether an activation has failed often enough in a row to be rolled back.
func (t *Tally) ReachedLimit(activation int, limits Thresholds) bool {
	return len(t.Streaks[activation]) >= limits.Failures
}
