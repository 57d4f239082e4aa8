package protocol

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Version is an immutable set of orchestrator source files, and how it has done.
type Version struct {
	Version int `json:"version"`
	// ParentVersion is nil only for version 0.
	ParentVersion *int `json:"parent_version"`
	// SourceThreadID is the mission that proposed the version, if one did.
	SourceThreadID string    `json:"source_thread_id"`
	CreatedAt      time.Time `json:"created_at"`
	Note           string    `json:"note,omitzero"`
	// Source is the hash of the blob that holds its files.
	Source string `json:"source"`
	Active bool   `json:"active"`
	// Canary is the percentage of new runs that it gets while it is a canary.
	Canary     int   `json:"canary,omitzero"`
	RolledBack bool  `json:"rolled_back,omitzero"`
	Runs       int   `json:"runs"`
	Failures   int   `json:"failures"`
	Usage      Usage `json:"usage"`
}

// Versions holds every version, 0 first, and the events of the versions' log.
type Versions struct {
	Versions []Version        `json:"versions"`
	Log      []jsontext.Value `json:"log"`
}

// Deploy offers source as the next version.
type Deploy struct {
	// Files maps a file's name to its source.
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
	// Passed is false if the candidate crashed, or failed a goal that the active version completes. Other differences do not count against it.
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
}

// GateFinding is a crash, a regression or the first difference, in one scenario or one thread's run.
type GateFinding struct {
	Scenario string `json:"scenario,omitzero"`
	Thread   string `json:"thread,omitzero"`
	Seq      int    `json:"seq,omitzero"`
	Crash    bool   `json:"crash"`
	// Regression says that the candidate fails a goal that the active version completes.
	Regression bool   `json:"regression,omitzero"`
	Detail     string `json:"detail"`
}

// Refuses reports whether the finding keeps the candidate from being deployed.
func (f GateFinding) Refuses() bool { return f.Crash || f.Regression }

// Verb says what the candidate does: "crashes", "fails" or "differs".
func (f GateFinding) Verb() string {
	switch {
	case f.Crash:
		return "crashes"
	case f.Regression:
		return "fails"
	}
	return "differs"
}

// Rollback takes a version out of service: the canary if there is one, and otherwise the active version.
type Rollback struct {
	// Version is the one that the caller means. If it is not that one any more, the
	// answer is ErrConflict. By default it is the one in service when the request arrives.
	Version *int `json:"version,omitzero"`
}
