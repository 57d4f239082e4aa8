package protocol

// SubjectReload has every node read its configuration again. It takes nothing, replies with Reloaded, and needs an admin.
const SubjectReload = "skein.admin.reload"

// Reloaded says what a reload did on each node.
type Reloaded struct {
	Nodes []NodeReload `json:"nodes"`
}

// NodeReload says what a reload did on one node. Keys are written as in the file, such as "agents.support".
type NodeReload struct {
	Name string `json:"name,omitzero"`
	// Config is the hash of the configuration now in use, as in NodeStatus.
	Config string `json:"config"`
	// Changed holds the keys that were added, changed or removed.
	Changed []string `json:"changed"`
	// NeedsRestart holds the keys that differ in the file, but keep their old values until the node restarts.
	NeedsRestart []string `json:"needs_restart"`
	// Warnings name the models that cannot be used and the MCP servers that are down.
	Warnings []string `json:"warnings,omitempty"`
}
