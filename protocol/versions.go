package protocol

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
)

// MainOrchestrator is the orchestrator of agents, and of requests, that name none.
const MainOrchestrator = "main"

var orchestratorName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$`)

// CheckOrchestrator refuses a name that an orchestrator cannot have. The empty name means MainOrchestrator.
func CheckOrchestrator(name string) error {
	if name != "" && !orchestratorName.MatchString(name) {
		return ErrInvalid.Errorf("%.80q is not a name for an orchestrator; use up to 64 letters, digits, _ and -", name)
	}
	return nil
}

// Version is an immutable set of source files and notes, and how it has done.
type Version struct {
	// Version is unique among all orchestrators. Version 0 is the first of each.
	Version      int    `json:"version"`
	Orchestrator string `json:"orchestrator"`
	// ParentVersion is nil only for version 0.
	ParentVersion *int `json:"parent_version"`
	// SourceThreadID is the mission that proposed the version, if one did.
	SourceThreadID string    `json:"source_thread_id"`
	CreatedAt      time.Time `json:"created_at"`
	Note           string    `json:"note,omitzero"`
	// By names the key that deployed it, if one did.
	By string `json:"by,omitzero"`
	// Source is the hash of the blob that holds its files.
	Source string `json:"source"`
	Active bool   `json:"active"`
	// Canary is the percentage of new runs that it gets while it is a canary.
	Canary     int   `json:"canary,omitzero"`
	RolledBack bool  `json:"rolled_back,omitzero"`
	Runs       int   `json:"runs"`
	Failures   int   `json:"failures"`
	Usage      Usage `json:"usage"`
	// Rescued counts the failures whose threads another version then completed.
	Rescued int `json:"rescued,omitzero"`
	// LastFailures holds the latest few, oldest first.
	LastFailures []FailedRun `json:"last_failures,omitempty"`
	// RunUSD and RunTokens are the cost of one run.
	RunUSD    Mean `json:"run_usd,omitzero"`
	RunTokens Mean `json:"run_tokens,omitzero"`
	// Score is over its scored answers, of every agent.
	Score MeanScore `json:"score,omitzero"`
	// Trial compares a canary with its parent.
	Trial []Comparison `json:"trial,omitempty"`
}

// FailedRun names a run that failed in a way that its version caused, or may have.
type FailedRun struct {
	Thread string `json:"thread"`
	// Seq is that of the run_ended event.
	Seq    int         `json:"seq"`
	Time   time.Time   `json:"time"`
	Reason host.Reason `json:"reason"`
}

// Mean is the mean of a sample. Its standard error is 0 for fewer than two values.
type Mean struct {
	Count  int     `json:"count"`
	Mean   float64 `json:"mean"`
	StdErr float64 `json:"std_err"`
}

// MeanScore is the mean of some scores.
type MeanScore struct {
	Count int     `json:"count"`
	Mean  float64 `json:"mean"`
}

// String returns text such as "0.82 of 40", or "-" if there is no score.
func (s MeanScore) String() string {
	if s.Count == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f of %d", s.Mean, s.Count)
}

// Comparison holds one agent's scores on a canary and on its parent, over the same period.
type Comparison struct {
	Agent  string    `json:"agent"`
	Canary MeanScore `json:"canary"`
	Parent MeanScore `json:"parent"`
	// Verdict is "worse", "not_worse" or "unclear".
	Verdict string `json:"verdict"`
	// PValue bounds the probability that a canary as good as its parent ever looks this bad.
	PValue float64 `json:"p_value"`
}

// String returns the comparison as a line for people.
func (c Comparison) String() string {
	return fmt.Sprintf("%s: %s against the parent's %s; %s (p = %.2g)", c.Agent, c.Canary, c.Parent, strings.ReplaceAll(c.Verdict, "_", " "), c.PValue)
}

// VersionsRequest asks for the versions of one orchestrator.
type VersionsRequest struct {
	// Name is MainOrchestrator by default.
	Name string `json:"name,omitzero"`
	// All asks for those of every orchestrator. Version 0 is then Name's.
	All bool `json:"all,omitzero"`
}

// Reset makes version 0 active.
type Reset struct {
	// Name is the orchestrator's, MainOrchestrator by default.
	Name string `json:"name,omitzero"`
}

// Versions holds an orchestrator's versions, 0 first, and its events in the versions' log.
type Versions struct {
	Versions []Version        `json:"versions"`
	Log      []jsontext.Value `json:"log"`
	// Names lists MainOrchestrator, and then every other that has had a deploy.
	Names []string `json:"names"`
}

// Deploy offers source as the next version.
type Deploy struct {
	// Name is the orchestrator's, MainOrchestrator by default.
	Name string `json:"name,omitzero"`
	// Files maps a file's name to its text. If there are only notes, the active version supplies the Go source.
	Files map[string]string `json:"files"`
	Note  string            `json:"note,omitzero"`
	// Parent is the version that the source was made from. If another is active
	// by now, the answer is ErrConflict. By default it is the one active when the request arrives.
	Parent *int `json:"parent,omitzero"`
	// Canary is a percentage of new runs, from 1 to 99. By default the version gets them all.
	Canary int `json:"canary,omitzero"`
	// Force skips the gate's runs, but not its type check.
	Force bool `json:"force,omitzero"`
}

// Deployed is the answer to a Deploy. Version is nil if the gate refused it.
type Deployed struct {
	Version *Version   `json:"version,omitzero"`
	Report  GateReport `json:"report"`
}

// GateReport says how a candidate did on the built-in scenarios and on recorded runs.
type GateReport struct {
	// Passed is false if the candidate crashed, failed a goal that the active version completes, or spoiled an answer that was scored as right.
	// Other differences do not count against it.
	Passed    bool `json:"passed"`
	Scenarios int  `json:"scenarios"`
	// Same, Differ and Crash count recorded runs.
	Same   int `json:"same"`
	Differ int `json:"differ"`
	Crash  int `json:"crash"`
	// Untried counts the recorded runs that were skipped after the candidate exceeded a sandbox limit, or for lack of time.
	Untried int `json:"untried,omitzero"`
	// Findings holds crashes and regressions first. Similar findings are reported once, and there are at most 20.
	Findings []GateFinding `json:"findings,omitempty"`
	// Warnings name the parts of the candidate that no agent would use. They refuse nothing.
	Warnings []string `json:"warnings,omitempty"`
}

// GateFinding is a crash, a regression or the first difference, in one scenario or one thread's run.
type GateFinding struct {
	Scenario string `json:"scenario,omitzero"`
	Thread   string `json:"thread,omitzero"`
	Seq      int    `json:"seq,omitzero"`
	Crash    bool   `json:"crash"`
	// Regression says that the candidate fails a goal that the active version completes.
	Regression bool `json:"regression,omitzero"`
	// Spoiled says that it changes an answer which was scored as right.
	Spoiled bool   `json:"spoiled,omitzero"`
	Detail  string `json:"detail"`
}

// Refuses reports whether the finding keeps the candidate from being deployed.
func (f GateFinding) Refuses() bool { return f.Crash || f.Regression || f.Spoiled }

// Verb says what the candidate does: "crashes", "fails", "spoils" or "differs".
func (f GateFinding) Verb() string {
	switch {
	case f.Crash:
		return "crashes"
	case f.Regression:
		return "fails"
	case f.Spoiled:
		return "spoils"
	}
	return "differs"
}

// Rollback takes a version out of service: the canary if there is one, and otherwise the active version.
type Rollback struct {
	// Name is the orchestrator's, MainOrchestrator by default.
	Name string `json:"name,omitzero"`
	// Version is the one that the caller means. If it is not that one any more, the
	// answer is ErrConflict. By default it is the one in service when the request arrives.
	Version *int `json:"version,omitzero"`
}
