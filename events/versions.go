package events

import "github.com/skein/skein/protocol"

// VersionsLog stands in an event's Thread if it belongs to the versions' log. No thread can have this id.
const VersionsLog = "orchestrator.versions"

// VersionDeployed adds a version and puts it in service.
type VersionDeployed struct {
	// Orchestrator is empty in format 1, which has only protocol.MainOrchestrator.
	Orchestrator   string `json:"orchestrator,omitzero"`
	Version        int    `json:"version"`
	ParentVersion  int    `json:"parent_version"`
	Source         string `json:"source"`
	SourceThreadID string `json:"source_thread_id,omitzero"`
	Note           string `json:"note,omitzero"`
	// By names the key that asked, if one did.
	By string `json:"by,omitzero"`
	// Canary is the percentage of new runs that the version gets, or 0 for all.
	Canary int `json:"canary,omitzero"`
	// Notes says that the source has notes for agents or tools.
	Notes bool `json:"notes,omitzero"`
}

// VersionPromoted makes the canary the active version.
type VersionPromoted struct {
	Version int `json:"version"`
	// Scores are the evidence, for each agent that has any.
	Scores []protocol.Comparison `json:"scores,omitempty"`
}

// Rollback takes version From out of service. To is active afterwards.
type Rollback struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// SelfImprovementRollback is the supervisor's rollback.
type SelfImprovementRollback struct {
	Rollback
	// Failures are the runs that failed in a row.
	Failures []RunRecord `json:"failures"`
	// Scores are the evidence, if a canary scored worse than its parent. There are no Failures then.
	Scores []protocol.Comparison `json:"scores,omitempty"`
}

// VersionRolledBack is a person's rollback.
type VersionRolledBack struct {
	Rollback
	// By names the key that asked, if one did.
	By string `json:"by,omitzero"`
}

// VersionsReset makes version 0 active.
type VersionsReset struct {
	Orchestrator string `json:"orchestrator,omitzero"`
	From         int    `json:"from"`
	// By names the key that asked, if one did.
	By string `json:"by,omitzero"`
}

// WithNote returns instructions, or an action's description, with a version's note added.
func WithNote(text, note string) string {
	if text == "" || note == "" {
		return text + note
	}
	return text + "\n\n" + note
}
