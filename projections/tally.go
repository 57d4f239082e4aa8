package projections

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// Tally is the fold of how runs ended and were scored, in the log's order. Its JSON is stored
// now and then, so that a restart need not read every run again, and old runs can expire.
type Tally struct {
	// Position is how far it has read.
	Position events.RunCursor `json:"position"`
	Versions map[int]Record   `json:"versions"`
	// Origin is when the backup that it was restored from was made, in Unix nanoseconds.
	Origin int64 `json:"origin,omitzero"`
	// Builtin holds the record of version 0 for each orchestrator but the main one, whose record is in Versions.
	Builtin map[string]Record `json:"builtin,omitempty"`
	// Streaks holds the failures in a row of each activation. One that has
	// reached the limit stays as it is, whatever follows.
	Streaks map[int][]events.RunRecord `json:"streaks"`
	// Failed holds each version's recent failures, oldest first. A rollback rescues their threads.
	Failed map[int][]RunRef `json:"failed,omitempty"`
	// Trials is by the activation of the canary.
	Trials map[int]Trial `json:"trials,omitempty"`
	// Right holds each orchestrator's latest answers that were scored as right, oldest first. The gate tries them.
	Right map[string][]RunRef `json:"right,omitempty"`
}

// RunRef names a run that has ended.
type RunRef struct {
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
	// maxLastFailures bounds LastFailures.
	maxLastFailures = 5
	// maxRightRuns bounds Right for one orchestrator.
	maxRightRuns = 200
	// PassMark is the score above which an answer counts as right.
	PassMark = 0.5
)

// Clone returns a copy that later calls of Add do not change.
func (t *Tally) Clone() *Tally {
	clone := &Tally{
		Position: t.Position, Origin: t.Origin, Versions: maps.Clone(t.Versions), Builtin: maps.Clone(t.Builtin), Streaks: maps.Clone(t.Streaks),
		Failed: maps.Clone(t.Failed), Trials: map[int]Trial{}, Right: maps.Clone(t.Right),
	}
	for activation, trial := range t.Trials {
		clone.Trials[activation] = maps.Clone(trial)
	}
	return clone
}

// addFailed keeps a failure, and forgets those that are too old to rescue.
func (t *Tally) addFailed(run events.RunRecord) {
	t.Failed[run.Version] = append(t.Failed[run.Version], RunRef{Thread: run.Thread, Seq: run.Seq, Time: run.Time})
	for version, failed := range t.Failed {
		for len(failed) > maxFailedRuns || len(failed) > 0 && run.Time.Sub(failed[0].Time) > RescueWindow {
			failed = failed[1:]
		}
		t.Failed[version] = failed
	}
	maps.DeleteFunc(t.Failed, func(_ int, failed []RunRef) bool { return len(failed) == 0 })
}

// Record is how a version has done.
type Record struct {
	Runs     int `json:"runs"`
	Failures int `json:"failures"`
	// Answers counts towards the end of probation, so it leaves out rescues and forks.
	Answers int            `json:"answers"`
	Usage   protocol.Usage `json:"usage"`
	// Scored counts the answers that have a score, and ScoreSum adds those up.
	Scored   int     `json:"scored,omitzero"`
	ScoreSum float64 `json:"score_sum,omitzero"`
	// Rescued counts the failures whose threads another version then completed.
	Rescued int `json:"rescued,omitzero"`
	// LastFailures holds the latest failures, oldest first.
	LastFailures []protocol.FailedRun `json:"last_failures,omitempty"`
	// USD and Tokens are over the cost of each run.
	USD    Moments `json:"usd,omitzero"`
	Tokens Moments `json:"tokens,omitzero"`
}

// Moments are enough of a sample to give its mean and that mean's standard error.
type Moments struct {
	Count   int     `json:"count"`
	Sum     float64 `json:"sum"`
	Squares float64 `json:"squares"`
}

func (m *Moments) add(value float64) {
	m.Count, m.Sum, m.Squares = m.Count+1, m.Sum+value, m.Squares+value*value
}

// Mean returns the sample's mean.
func (m Moments) Mean() protocol.Mean {
	n := float64(m.Count)
	mean := protocol.Mean{Count: m.Count, Mean: m.Sum / max(n, 1)}
	if m.Count > 1 {
		mean.StdErr = math.Sqrt(max(m.Squares-m.Sum*mean.Mean, 0) / (n - 1) / n)
	}
	return mean
}

// Record returns how a version has done for an orchestrator.
func (t *Tally) Record(name string, version int) Record {
	if ownsBuiltin(name, version) {
		return t.Builtin[name]
	}
	return t.Versions[version]
}

func ownsBuiltin(name string, version int) bool {
	return version == 0 && name != "" && name != protocol.MainOrchestrator
}

// Thresholds are the supervisor's settings.
type Thresholds struct {
	// Failures in a row get a version rolled back.
	Failures int
	// Probation is the number of answers after which only a version's own faults count.
	Probation int
	// Scorers returns the agents of an orchestrator that have a scorer. It may be nil.
	Scorers func(orchestrator string) []string
}

// ScoredAgents returns the agents of an orchestrator that have a scorer. The empty name means protocol.MainOrchestrator.
func (l Thresholds) ScoredAgents(orchestrator string) []string {
	if l.Scorers == nil {
		return nil
	}
	return l.Scorers(cmp.Or(orchestrator, protocol.MainOrchestrator))
}

// Add folds in the runs at a position, unless it has read past it.
func (t *Tally) Add(at events.RunPosition, runs []events.RunRecord, limits Thresholds) {
	if t.Position.Has(at) {
		return
	}
	t.Position = t.Position.With(at)
	t.Versions, t.Builtin, t.Streaks = made(t.Versions), made(t.Builtin), made(t.Streaks)
	t.Failed, t.Trials, t.Right = made(t.Failed), made(t.Trials), made(t.Right)
	for _, run := range runs {
		if run.Counted {
			continue
		}
		record := t.Record(run.Orchestrator, run.Version)
		if run.Score != nil {
			t.addScore(run, &record)
		} else {
			t.addRun(run, &record, limits)
		}
		if ownsBuiltin(run.Orchestrator, run.Version) {
			t.Builtin[run.Orchestrator] = record
		} else {
			t.Versions[run.Version] = record
		}
		if run.Trial > 0 {
			t.Trials[run.Trial] = made(t.Trials[run.Trial])
			t.Trials[run.Trial].add(run)
		}
	}
}

func made[M ~map[K]V, K comparable, V any](m M) M {
	if m == nil {
		return M{}
	}
	return m
}

func (t *Tally) addRun(run events.RunRecord, record *Record, limits Thresholds) {
	record.Runs++
	record.Usage = record.Usage.Add(run.Usage)
	record.USD.add(run.Usage.USD)
	record.Tokens.add(float64(run.Usage.Tokens()))
	if run.Failed() {
		record.Failures++
		kept := record.LastFailures[max(len(record.LastFailures)+1-maxLastFailures, 0):]
		record.LastFailures = append(slices.Clip(kept), protocol.FailedRun{Thread: run.Thread, Seq: run.Seq, Time: run.Time, Reason: run.Reason})
	}
	if run.Rescues > 0 && run.Verdict == events.VerdictAnswer {
		failed := t.Versions[run.Rescues]
		failed.Rescued++
		t.Versions[run.Rescues] = failed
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
}

func (t *Tally) addScore(run events.RunRecord, record *Record) {
	record.ScoreSum += *run.Score
	if run.Replaces != nil {
		record.ScoreSum -= *run.Replaces
	} else {
		record.Scored++
	}
	name := cmp.Or(run.Orchestrator, protocol.MainOrchestrator)
	right := t.Right[name]
	if run.Replaces != nil {
		right = slices.DeleteFunc(slices.Clone(right), func(r RunRef) bool { return r.Thread == run.Thread && r.Seq == run.Seq })
	}
	if *run.Score > PassMark && !run.Mission {
		right = append(right[max(0, len(right)+1-maxRightRuns):], RunRef{Thread: run.Thread, Seq: run.Seq, Time: run.Time})
	}
	t.Right[name] = right
}

// ReachedLimit reports whether an activation has failed often enough in a row to be rolled back.
func (t *Tally) ReachedLimit(activation int, limits Thresholds) bool {
	return len(t.Streaks[activation]) >= limits.Failures
}
