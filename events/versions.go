package events

// VersionsLog stands in an event's Thread if it belongs to the versions' log. No thread can have this id.
const VersionsLog = "orchestrator.versions"

// VersionDeployed adds a version and puts it in service.
type VersionDeployed struct {
	Version        int    `json:"version"`
	ParentVersion  int    `json:"parent_version"`
	Source         string `json:"source"`
	SourceThreadID string `json:"source_thread_id,omitzero"`
	Note           string `json:"note,omitzero"`
	// Canary is the percentage of new runs that the version gets, or 0 for all.
	Canary int `json:"canary,omitzero"`
}

// VersionPromoted makes the canary the active version.
type VersionPromoted struct {
	Version int `json:"version"`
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
}

// VersionRolledBack is a person's rollback.
type VersionRolledBack struct {
	Rollback
}

// VersionsReset makes version 0 active.
type VersionsReset struct {
	From int `json:"from"`
}
