package protocol

import (
	"cmp"
	"fmt"

	"github.com/skein/skein/host"
)

// SubjectEvaluate takes an Evaluate from an admin, and replies with the Evaluation after one more step.
const SubjectEvaluate = "skein.admin.evaluate"

// The limits of an evaluation.
const (
	MaxCases     = 10_000
	MaxCaseBytes = 6 << 20 // of all cases together
	MaxParallel  = 128
	// maxConfigBytes and maxPathBytes bound a candidate's configuration.
	maxConfigBytes = 2 << 20
	maxPathBytes   = 4096
	// MaxShownAnswerBytes is how much of a goal or an answer a report holds. The run's thread has all of it.
	MaxShownAnswerBytes = 8 << 10
)

// Evaluate asks for a candidate to be compared with what is in service. It is idempotent:
// runs and scores that an earlier request has paid for are used again.
type Evaluate struct {
	// ID names the evaluation. By default it is derived from the candidate, the baseline and the cases.
	ID string `json:"id,omitzero"`

	// Files are the candidate's source and notes, as in a Deploy. Name is the orchestrator that they replace.
	Files map[string]string `json:"files,omitempty"`
	Name  string            `json:"name,omitzero"`
	// With is the candidate's configuration.
	With *ConfigFile `json:"with,omitzero"`
	// Baseline is the version of Name to compare with. By default it is the active one.
	Baseline *int `json:"baseline,omitzero"`

	// The cases are Cases, or else the stored Threads, or else the stored threads that match Filter.
	Cases   []Case   `json:"cases,omitempty"`
	Threads []string `json:"threads,omitempty"`
	Filter  Filter   `json:"filter,omitzero"`
	// Unbiased says that Threads were not chosen by how they went, so their stored replies may stand for the baseline's.
	Unbiased bool `json:"unbiased,omitzero"`

	// All runs every case, even once the verdict is settled.
	All bool `json:"all,omitzero"`
	// Fresh reuses no stored thread's replies, and no run of an evaluation with another ID.
	Fresh bool `json:"fresh,omitzero"`
	// Budget bounds the Tokens and USD that the whole evaluation pays for. It has no other limit.
	Budget Budget `json:"budget,omitzero"`
	// Parallel bounds the cases that run at once. The default is 32.
	Parallel int `json:"parallel,omitzero"`
	// Cursor is that of the step before.
	Cursor string `json:"cursor,omitzero"`
}

// ConfigFile is the text of a skein.toml. The paths in it are relative to the folder of Path, on the node.
type ConfigFile struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// Case is one line of a cases file: a goal, and optionally what its answer should contain.
type Case struct {
	Goal
	Expect string `json:"expect,omitzero"`
}

// Validate checks all that can be checked without the node's configuration.
func (c Case) Validate() error {
	if len(c.Expect) > MaxScoreTextBytes {
		return ErrTooLarge.Errorf("expect has %d bytes; the limit is %d", len(c.Expect), MaxScoreTextBytes)
	}
	return c.Goal.Validate()
}

// Validate checks all that can be checked without the node's configuration.
func (r Evaluate) Validate() error {
	filtered := string(Marshal(r.Filter)) != "{}"
	switch {
	case len(r.Files) == 0 && r.With == nil:
		return ErrInvalid.Errorf("there is no candidate to evaluate; give its source or notes, another configuration, or both")
	case len(r.Cases) > 0 && (len(r.Threads) > 0 || filtered), len(r.Threads) > 0 && filtered:
		return ErrInvalid.Errorf("give the cases in only one way: as goals, as the ids of threads, or by filters")
	case max(len(r.Cases), len(r.Threads), r.Filter.Limit) > MaxCases:
		return ErrTooLarge.Errorf("an evaluation is limited to %d cases; use fewer", MaxCases)
	case r.With != nil && (len(r.With.Text) > maxConfigBytes || len(r.With.Path) > maxPathBytes):
		return ErrTooLarge.Errorf("with: text is limited to %d bytes and path to %d", maxConfigBytes, maxPathBytes)
	case r.Parallel < 0 || r.Parallel > MaxParallel:
		return ErrInvalid.Errorf("cannot run %d cases at once; choose from 1 to %d", r.Parallel, MaxParallel)
	case r.Budget.Iterations != nil || r.Budget.Time != nil:
		return ErrInvalid.Errorf("an evaluation's budget has only tokens and usd; each run keeps its agent's other limits")
	case r.Filter.Evaluation != "":
		return ErrInvalid.Errorf("the runs of an evaluation cannot be the cases of another; leave that filter out")
	case r.ID == AnyEvaluation:
		return ErrInvalid.Errorf("an evaluation cannot have the id %q, which stands for all of them; choose another", r.ID)
	}
	for i, c := range r.Cases {
		if err := c.Validate(); err != nil {
			return fmt.Errorf("case %d: %w", i+1, err)
		}
	}
	err := cmp.Or(CheckID(cmp.Or(r.ID, "default")), r.Filter.Validate(), r.Budget.Validate())
	for _, id := range r.Threads {
		err = cmp.Or(err, CheckID(id))
	}
	return err
}

// Run takes an evaluation through its steps, and returns the report with every case's result. It shows each report
// so far to progress, which may be nil. The first has only the plan and the estimate.
func (r Evaluate) Run(step func(Evaluate) (Evaluation, error), progress func(Evaluation)) (Evaluation, error) {
	var results []CaseResult
	for {
		report, err := step(r)
		if err != nil {
			return Evaluation{}, err
		}
		results = append(results, report.Results...)
		if report.Results = results; progress != nil {
			progress(report)
		}
		if r.Cursor = report.Cursor; r.Cursor == "" {
			return report, nil
		}
	}
}

// Evaluation is the report on the cases that have run so far.
type Evaluation struct {
	ID string `json:"id"`
	// Changes names the files, and the settings of agents and models, in which the candidate differs from the baseline.
	Changes []string `json:"changes,omitempty"`
	// Verdict is Better, Worse or Unclear.
	Verdict Outcome `json:"verdict"`
	// Cases is the sum of the next four. Planned also counts those that have not run.
	Cases    int `json:"cases"`
	Better   int `json:"better"`
	Worse    int `json:"worse"`
	Same     int `json:"same"`
	Unscored int `json:"unscored"`
	Planned  int `json:"planned"`
	// Simulated counts the cases in which a write was simulated.
	Simulated int `json:"simulated"`
	// Difference is the candidate's mean score less the baseline's. Interval holds the true difference, with at
	// least 95% confidence. The verdict is Unclear if it includes zero.
	Difference float64    `json:"difference"`
	Interval   [2]float64 `json:"interval"`

	Baseline  RunTotals `json:"baseline"`
	Candidate RunTotals `json:"candidate"`
	// Estimate is the likely cost of running every case, and Usage what has been paid for runs and scores.
	Estimate Usage `json:"estimate"`
	Usage    Usage `json:"usage"`
	// Stopped says why the evaluation ended before its last case, if it did.
	Stopped  StopReason `json:"stopped,omitzero"`
	Warnings []string   `json:"warnings,omitempty"`

	// Results holds each pair of runs. In the reply to one step, it holds only that step's.
	Results []CaseResult `json:"results"`
	// Cursor is empty once the evaluation has ended.
	Cursor string `json:"cursor,omitzero"`
}

// Outcome says how a candidate compares with the baseline.
type Outcome string

// The outcomes. A case is Better, Worse, Same or Unscored, and a verdict is Better, Worse or Unclear.
const (
	Better   Outcome = "better"
	Worse    Outcome = "worse"
	Same     Outcome = "same"
	Unscored Outcome = "unscored"
	Unclear  Outcome = "unclear"
)

// StopReason says why an evaluation ended early.
type StopReason string

// The reasons.
const (
	StopSettled StopReason = "settled"
	StopBudget  StopReason = "budget"
	// StopErrors means that no case of a whole step could be run, as when a model is down.
	StopErrors StopReason = "errors"
)

// RunTotals sums up one side's runs.
type RunTotals struct {
	// Score is the mean over the cases that both sides have a score for.
	Score  float64 `json:"score"`
	Failed int     `json:"failed"`
	RunCost
}

// RunCost is what a run, with its children, would have taken in service: reused replies and results count in full.
type RunCost struct {
	Turns   int     `json:"turns"`
	Usage   Usage   `json:"usage"`
	Seconds float64 `json:"seconds"`
}

// Add returns the sum.
func (c RunCost) Add(other RunCost) RunCost {
	return RunCost{Turns: c.Turns + other.Turns, Usage: c.Usage.Add(other.Usage), Seconds: c.Seconds + other.Seconds}
}

// CaseResult holds the two runs of one case.
type CaseResult struct {
	// Case is the id of the stored thread. For a goal it is the goal's id, or else its position, from 1.
	Case    string  `json:"case"`
	Goal    string  `json:"goal"`
	Expect  string  `json:"expect,omitzero"`
	Outcome Outcome `json:"outcome"`
	// Simulated says that a write was simulated in one of the runs.
	Simulated bool    `json:"simulated"`
	Baseline  CaseRun `json:"baseline"`
	Candidate CaseRun `json:"candidate"`
}

// CaseRun is how one side did on one case.
type CaseRun struct {
	Thread string      `json:"thread,omitzero"`
	Status host.Status `json:"status,omitzero"`
	Reason host.Reason `json:"reason,omitzero"`
	// Answer is the last one, if the case has follow-ups.
	Answer string `json:"answer,omitzero"`
	// Score is 0 for a run that failed, and nil for one that could not be scored.
	Score *float64 `json:"score"`
	// Note is the scorer's, or says why the run failed or has no score.
	Note string `json:"note,omitzero"`
	// Simulated names the actions whose calls were simulated.
	Simulated []string `json:"simulated,omitempty"`
	RunCost
}

// AnyEvaluation in a Filter selects the runs of every evaluation.
const AnyEvaluation = "all"

// EvaluationRun marks a thread as a run of an evaluation.
type EvaluationRun struct {
	// ID is that of the evaluation which started it. Later ones may use it too.
	ID string `json:"id"`
	// Sources are the threads whose text it may have copied. It is deleted with any of them.
	Sources []string `json:"sources,omitempty"`
}
