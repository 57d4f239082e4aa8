// Package config reads skein.toml, fills in the defaults and checks every value. It also turns the
// result into the settings of other packages. It starts nothing. Package skein exports its types by alias.
package config

import (
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/actions/oauth"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/scoring"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// Config is what skein.toml holds. Every field is optional: Resolve fills in the defaults.
// A reload applies the keys tagged reload:"live", and reports that any other needs a restart.
type Config struct {
	// Data is the data folder, relative to the working folder. By default each
	// project has one of its own under the user's state folder.
	Data string `toml:"-"`
	// Dir is the folder that the other paths are relative to: the file's, or else the working folder.
	Dir string `toml:"-"`
	// File is the absolute path of the file that Load read, if it read one.
	File string `toml:"-"`

	// Workspace is all that the file actions may reach. The default is Dir, but with
	// Cluster or NATS there is no default, and no file action without a workspace.
	Workspace string `toml:"workspace" reload:"live"`
	// Listen is the embedded NATS server's address, by default 127.0.0.1:4222. Port 0 picks a free one.
	Listen string `toml:"listen"`
	// Console is the web console's address. Nil is 127.0.0.1:8722, and "" turns the console off.
	Console *string `toml:"console"`
	// CORSOrigins are the origins whose pages may call the HTTP API, such as "https://app.example.com". By default none may.
	CORSOrigins []string `toml:"cors_origins" reload:"live"`
	// TrustedNetwork allows addresses beyond loopback without TLS.
	TrustedNetwork bool `toml:"trusted_network"`
	// Retention is how long an ended thread is kept. By default it is kept for ever.
	Retention protocol.Duration `toml:"retention"`
	// IDRetention is how long a deleted thread's id stays taken. By default that is Retention, and at least a day; without Retention, for ever.
	IDRetention protocol.Duration `toml:"id_retention"`
	// ShutdownGrace is how long actions in flight get when the node stops, by default 60 seconds.
	ShutdownGrace protocol.Duration `toml:"shutdown_grace" reload:"live"`
	// CheckpointBytes bounds a checkpoint. The default, protocol.MaxCheckpointBytes, is also the most.
	CheckpointBytes int `toml:"checkpoint_bytes" reload:"live"`
	// MaxThreads bounds the threads in flight on this node, by default at 10,000.
	MaxThreads int `toml:"max_threads"`
	// SecretEnv names further environment variables whose values are redacted.
	SecretEnv []string `toml:"secret_env" reload:"live"`
	// SecretFile names further files whose contents are redacted, and which no action may reach.
	SecretFile []string `toml:"secret_file" reload:"live"`
	// PassEnv holds names and globs of further environment variables that the shell and MCP servers get.
	PassEnv []string `toml:"pass_env" reload:"live"`
	// SensitiveFiles are globs of further files that the file actions touch only with an approval.
	SensitiveFiles []string `toml:"sensitive_files" reload:"live"`
	// OrdinaryFiles are globs of files that need no such approval, although their names suggest secrets.
	OrdinaryFiles []string `toml:"ordinary_files" reload:"live"`
	// Skills are folders that hold a folder, with a SKILL.md, for each skill.
	Skills []string `toml:"skills" reload:"live"`

	// NATS, if set, replaces the embedded server.
	NATS *NATSConfig `toml:"nats"`
	// TLS, if set, covers clients, routes and the console.
	TLS *TLSConfig `toml:"tls"`
	// Cluster, if set, makes this node one of several.
	Cluster *ClusterConfig `toml:"cluster"`

	// Model serves the agents that name none of Models.
	Model  ModelConfig            `toml:"model" reload:"live"`
	Models map[string]ModelConfig `toml:"models" reload:"live"`
	// Budget gives each limit that an agent's own budget leaves out.
	Budget protocol.Budget `toml:"budget" reload:"live"`
	// Owner holds the limits of every owner, and Owners those of some by name, which take what they leave out from Owner.
	Owner  OwnerLimits            `toml:"owner" reload:"live"`
	Owners map[string]OwnerLimits `toml:"owners" reload:"live"`
	// Agents always has protocol.DefaultAgent once it is resolved.
	Agents map[string]Agent `toml:"agents" reload:"live"`

	MCP      []MCPConfig     `toml:"mcp" reload:"live"`
	Services []ServiceConfig `toml:"service" reload:"live"`
	Hooks    []HookConfig    `toml:"hook" reload:"live"`
	// Actions holds rules by an action's name or a glob.
	Actions map[string]ActionRule `toml:"actions" reload:"live"`
	Fetch   FetchConfig           `toml:"fetch" reload:"live"`

	Schedules []ScheduleConfig `toml:"schedule" reload:"live"`
	Webhooks  []WebhookConfig  `toml:"webhook" reload:"live"`
	Notify    []NotifyConfig   `toml:"notify" reload:"live"`

	Supervisor SupervisorConfig `toml:"supervisor"`
	Improve    ImproveConfig    `toml:"improve"`

	// source lets Resolve name the line of a bad value.
	source sourceMap
}

// The sections whose fields are described where they are used.
type (
	// ModelConfig is [model], or one [models.NAME].
	ModelConfig = models.Config
	// MCPConfig is one [[mcp]].
	MCPConfig = actions.MCP
	// OAuthConfig is the oauth table of an [[mcp]].
	OAuthConfig = oauth.Config
	// ServiceConfig is one [[service]].
	ServiceConfig = actions.Service
	// HookConfig is one [[hook]].
	HookConfig = actions.HookConfig
	// ActionRule is one [actions."NAME"].
	ActionRule = actions.Rule
	// FetchConfig is [fetch].
	FetchConfig = actions.Fetch
	// TLSConfig is [tls].
	TLSConfig = natsconf.TLS
)

// Agent is one [agents.NAME].
type Agent struct {
	// Description tells other agents and outside clients what this one is for.
	Description string `toml:"description"`
	// Delegates names the agents that spawn_thread may hand work to.
	Delegates    []string `toml:"delegates"`
	Instructions string   `toml:"instructions"`
	// InstructionsFile is read into Instructions, and cleared, by Resolve.
	InstructionsFile string `toml:"instructions_file"`
	// Model is a name in Config.Models. By default the agent uses Config.Model.
	Model string `toml:"model"`
	// Orchestrator names the agent's loop, "main" by default. One that has had no deploy runs version 0.
	Orchestrator string `toml:"orchestrator"`
	// Actions are names or globs. Nil is every action; an empty list is none.
	Actions []string `toml:"actions"`
	// Permissions, by name or glob, are weighed with Config.Actions: the strictest wins.
	Permissions map[string]events.Permission `toml:"permissions"`
	// Workspace is Config.Workspace by default.
	Workspace string `toml:"workspace"`
	// Budget takes each limit that it leaves out from Config.Budget.
	Budget protocol.Budget `toml:"budget"`
	// OutputSchema is the text of a JSON Schema that answers must fit.
	OutputSchema string `toml:"output_schema"`
	// CodeSteps lets the model run Go statements. Nil is true.
	CodeSteps *bool `toml:"code_steps"`
	// Scorer rates the agent's answers. By default only people and programs do.
	Scorer *scoring.Config `toml:"scorer"`
}

// NATSConfig is [nats]: the user's own NATS.
type NATSConfig struct {
	// URL is required. It may list several servers, with commas between them.
	URL string `toml:"url"`
	// CredsFile holds a user's JWT and seed.
	CredsFile string `toml:"creds_file"`
	// User and PasswordEnv, the name of a variable, are for servers that take passwords.
	User        string `toml:"user"`
	PasswordEnv string `toml:"password_env"`
	// PasswordFile, in place of PasswordEnv, is read at each attempt to connect.
	PasswordFile string `toml:"password_file"`
}

// MaxPartitions bounds ClusterConfig.Partitions.
const MaxPartitions = 64

// ClusterConfig is [cluster]. With NATS, it takes only Name and Partitions.
type ClusterConfig struct {
	// Name is unique in the cluster. By default it is the host's name, up to the first dot.
	Name string `toml:"name"`
	// Listen is the address for the other nodes, by default 127.0.0.1:6222.
	Listen string `toml:"listen"`
	// Peers is required: every node's Listen, this one's included.
	Peers []string `toml:"peers"`
	// Partitions is the most nodes that can run threads, and is fixed at the cluster's
	// first start. By default there is one for each of Peers, or 12 with NATS.
	Partitions int `toml:"partitions"`
	// SecretEnv names the variable with the nodes' shared secret, by default SKEIN_CLUSTER_SECRET.
	SecretEnv string `toml:"secret_env"`
	// SecretFile, in place of SecretEnv, is read when the node starts: all credentials are derived from it.
	SecretFile string `toml:"secret_file"`
}

// SupervisorConfig is [supervisor].
type SupervisorConfig struct {
	// Failures in a row roll a version back. The default is 3.
	Failures int `toml:"failures"`
	// Probation is the number of answers after which only a version's own faults count. The default is 20.
	Probation int `toml:"probation"`
}

// ImproveConfig is [improve]: the mission that proposes new versions.
type ImproveConfig struct {
	// Mode is ImproveOff by default.
	Mode ImproveMode `toml:"mode"`
	// Model and Budget are as an Agent's.
	Model  string          `toml:"model" reload:"live"`
	Budget protocol.Budget `toml:"budget" reload:"live"`
}

// ImproveMode says whether the mission starts by itself.
type ImproveMode string

// The modes.
const (
	// ImproveOff starts the mission only when an admin asks.
	ImproveOff ImproveMode = "off"
	// ImprovePropose starts it by itself, and an admin decides on what it proposes.
	ImprovePropose ImproveMode = "propose"
	// ImproveAuto asks nobody: a proposal that passes the gate goes out as a canary.
	ImproveAuto ImproveMode = "auto"
)
