package protocol

// SubjectRemoveNode takes a RemoveNode, and replies with the Status once the node's replicas have been copied.
const SubjectRemoveNode = "skein.admin.nodes.remove"

// RemoveNode takes a node out of a cluster for good.
type RemoveNode struct {
	// Name is one of Status.Missing.
	Name string `json:"name"`
}

// Status describes the nodes that serve a data folder or a cluster.
type Status struct {
	Nodes      []NodeStatus      `json:"nodes"`
	Partitions []PartitionStatus `json:"partitions"`
	Streams    []StreamStatus    `json:"streams"`
	// Missing names the nodes of a cluster that are down, cut off or not yet ready.
	Missing []string `json:"missing,omitempty"`
	// ConfigDiffers holds the keys, such as "agents.support", in which the nodes' configurations differ.
	ConfigDiffers []string `json:"config_differs,omitempty"`
}

// NodeStatus describes one node.
type NodeStatus struct {
	Name string `json:"name"`
	// Binary is the version of skein that it runs.
	Binary string `json:"binary"`
	// Config is a hash of the settings that a reload can change. Nodes that agree on them have the same one.
	Config string `json:"config"`
	// Active counts the threads that have an actor on it.
	Active int `json:"active"`
	// Supervisor says that the supervisor and the mission run on it.
	Supervisor bool `json:"supervisor"`
	// Draining says that it has been told to stop, and is letting its actions in flight finish.
	Draining bool `json:"draining,omitzero"`
	// Console is the address of its web console, if it serves one.
	Console string `json:"console,omitzero"`
}

// PartitionStatus describes one share of the threads.
type PartitionStatus struct {
	Partition int `json:"partition"`
	// Owner is a node's name, or empty while the partition moves.
	Owner string `json:"owner"`
	// Lag counts journal messages that are not yet flushed to the thread log.
	Lag int `json:"lag"`
}

// StreamStatus describes one JetStream stream.
type StreamStatus struct {
	Name     string `json:"name"`
	Leader   string `json:"leader,omitzero"`
	Replicas int    `json:"replicas"`
	Messages uint64 `json:"messages"`
	Bytes    uint64 `json:"bytes"`
	// Current names the servers whose replicas hold all that is committed, and Behind the others.
	Current []string `json:"current,omitempty"`
	Behind  []string `json:"behind,omitempty"`
}
