package policy

import (
	"fmt"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// Agent is what the present configuration lets an agent do. It never changes: a new configuration makes a new Agent.
type Agent struct {
	// Actions are names or globs. Nil is every action.
	Actions     []string
	Permissions map[string]events.Permission
	Workspace   string
	CodeSteps   bool
	// Delegates names the agents that it may hand work to.
	Delegates []string
	// Model is the name of its model, and Models has every name that the configuration defines.
	Model  string
	Models map[string]bool
	// Sample is the share of its answers that its scorer rates as they happen. It is 0 without a scorer.
	Sample float64
	// Settings returns those of a new run for a goal. If it is nil, threads keep the settings that they have.
	Settings func(protocol.Goal) events.Settings `json:"-"`
}

// WorkspaceActions returns the names of the built-in actions that work in a thread's workspace.
func WorkspaceActions() []string {
	return []string{"read_file", "list_dir", "search_files", "write_file", "edit_file", "shell"}
}

// UnknownAgent is the error for a goal whose agent the node does not have. Its code is ErrInvalid.
type UnknownAgent struct {
	Name  string
	Known []string
}

func (e UnknownAgent) Error() string {
	if len(e.Known) == 0 {
		return fmt.Sprintf("the agent %q no longer exists", e.Name)
	}
	return fmt.Sprintf("unknown agent %q; the known ones are %s", e.Name, strings.Join(e.Known, ", "))
}

// Unwrap returns the code.
func (UnknownAgent) Unwrap() error { return protocol.ErrInvalid }
