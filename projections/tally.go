package projections

import (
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
	// Failures in a row condemn an activation.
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
		record := t.Versions[run.Version]
		record.Runs++
		record.Usage = record.Usage.Add(run.Usage)
		if run.Verdict == events.VerdictFault || run.Verdict == events.VerdictSuspect {
			record.Failures++
		}
		switch {
		case run.Activation == 0 || t.Condemned(run.Activation, limits):
		case run.Verdict == events.VerdictAnswer:
			record.Answers++
			delete(t.Streaks, run.Activation)
		case run.Verdict == events.VerdictFault, run.Verdict == events.VerdictSuspect && record.Answers < limits.Probation:
			t.Streaks[run.Activation] = append(t.Streaks[run.Activation], run)
		}
		t.Versions[run.Version] = record
	}
}

// Condemned reports whether an activation has failed often enough in a row to be rolled back.
func (t *Tally) Condemned(activation int, limits Thresholds) bool {
	return len(t.Streaks[activation]) >= limits.Failures
}
