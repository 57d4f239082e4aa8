package skein

import (
	"github.com/skein/skein/internal/config"
)

// The configuration. docs/configuration.md describes every field.
type (
	// Config is what skein.toml holds. Every field is optional: Resolve fills in the defaults.
	Config = config.Config
	// Agent is one [agents.NAME].
	Agent = config.Agent
	// OwnerLimits is [owner], or one [owners.NAME].
	OwnerLimits = config.OwnerLimits
	// ModelConfig is [model], or one [models.NAME].
	ModelConfig = config.ModelConfig
	// MCPConfig is one [[mcp]].
	MCPConfig = config.MCPConfig
	// OAuthConfig is the oauth table of an [[mcp]].
	OAuthConfig = config.OAuthConfig
	// ServiceConfig is one [[service]].
	ServiceConfig = config.ServiceConfig
	// WebhookConfig is one [[webhook]].
	WebhookConfig = config.WebhookConfig
	// NotifyConfig is one [[notify]].
	NotifyConfig = config.NotifyConfig
	// HookConfig is one [[hook]].
	HookConfig = config.HookConfig
	// ActionRule is one [actions."NAME"].
	ActionRule = config.ActionRule
	// FetchConfig is [fetch].
	FetchConfig = config.FetchConfig
	// ScheduleConfig is one [[schedule]].
	ScheduleConfig = config.ScheduleConfig
	// TLSConfig is [tls].
	TLSConfig = config.TLSConfig
	// NATSConfig is [nats]: the user's own NATS.
	NATSConfig = config.NATSConfig
	// ClusterConfig is [cluster].
	ClusterConfig = config.ClusterConfig
	// SupervisorConfig is [supervisor].
	SupervisorConfig = config.SupervisorConfig
	// ImproveConfig is [improve]: the mission that proposes new versions.
	ImproveConfig = config.ImproveConfig
	// ImproveMode says whether the mission starts by itself.
	ImproveMode = config.ImproveMode
)

const (
	// ImproveOff starts the mission only when an admin asks.
	ImproveOff = config.ImproveOff
	// ImprovePropose starts it by itself, and an admin decides on what it proposes.
	ImprovePropose = config.ImprovePropose
	// ImproveAuto asks nobody: a proposal that passes the gate goes out as a canary.
	ImproveAuto = config.ImproveAuto

	// ConfigFile is the file that LoadConfig looks for in the working folder.
	ConfigFile = config.FileName
	// DefaultConsole is the web console's address where nothing sets one.
	DefaultConsole = config.DefaultConsole
)

// ErrConfig matches, by errors.Is, every error in a configuration.
var ErrConfig = config.ErrInvalid

// LoadConfig reads a file and checks its keys and their types; Resolve checks the values.
// An empty path means ConfigFile if there is one, and otherwise nothing is set.
func LoadConfig(path string) (Config, error) { return config.Load(path) }
