package policy

import "github.com/skein/skein/events"

// Agent is what the present configuration lets an agent do. It never changes: a new configuration makes a new Agent.
type Agent struct {
	// Actions are names or globs. Nil is every action.
	Actions     []string
	Permissions map[string]events.Permission
	Workspace   string
	CodeSteps   bool
}

// WorkspaceActions returns the names of the built-in actions that work in a thread's workspace.
func WorkspaceActions() []string {
	return []string{"read_file", "list_dir", "search_files", "write_file", "edit_file", "shell"}
}
