package actions

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/schema"
	"github.com/skein/skein/protocol"
)

// Config is all that a Catalog needs.
type Config struct {
	// Dir is the base of relative paths, and the folder in which MCP servers start.
	Dir string
	// DataDir is the node's data folder, which no action may reach.
	DataDir string
	// Files is false if there are to be no file actions and no shell.
	Files bool
	// Hidden holds further files and folders that no action may reach.
	Hidden []string
	// ConfigFile is the node's own configuration, which is a sensitive file under any name.
	ConfigFile string
	// SensitiveFiles and OrdinaryFiles are globs that add to, and take from, the files that always need an approval.
	SensitiveFiles, OrdinaryFiles []string
	// PassEnv holds names and globs of the node's variables that the shell and MCP servers get too.
	PassEnv  []string
	MCP      []MCP
	Services []Service
	// Skills are absolute paths of folders that hold skills.
	Skills []string
	// Rules are by an action's name or a glob.
	Rules map[string]Rule
	Hooks []HookConfig
	Fetch Fetch
	// Secrets are values that are redacted wherever an action shows them.
	Secrets []string
	// Conn carries the requests to services and hooks.
	Conn *nats.Conn
	// ReconnectedBy is when services and hooks can be expected back after the node's start.
	// Until then, a request that nobody listens for is sent again.
	ReconnectedBy time.Time
	// Served, if set, reports whether a service may be listening on a subject.
	Served func(subject string) bool
	// ReadBlob returns a blob of a thread, for read_output.
	ReadBlob func(ctx context.Context, thread, hash string) ([]byte, error)
	// Previous is the catalog that a reload replaces with this one. The two share the MCP servers that are unchanged.
	Previous *Catalog
	// Logger is silent by default.
	Logger *slog.Logger
}

// Service is one [[service]] table: an action that is served by NATS request and reply, or over HTTP.
type Service struct {
	Name string `toml:"name"`
	// Subject starts with "tools.".
	Subject string `toml:"subject"`
	// URL, in place of Subject, gets each call as a POST. BearerTokenEnv or BearerTokenFile names its token.
	URL             string `toml:"url"`
	BearerTokenEnv  string `toml:"bearer_token_env"`
	BearerTokenFile string `toml:"bearer_token_file"`
	Description     string `toml:"description"`
	// Parameters is a JSON Schema. By default any object fits.
	Parameters string `toml:"parameters"`
}

// Validate checks the name, the address and the schema.
func (s Service) Validate() error {
	err := checkName(s.Name)
	switch {
	case err != nil:
	case s.URL != "" && s.Subject != "":
		err = errors.New("subject and url are both set; remove one")
	case s.URL != "":
		_, err = parseWebURL(s.URL)
	case s.BearerToken().String() != "":
		err = errors.New("bearer_token_env and bearer_token_file go with url")
	default:
		err = CheckSubject(s.Subject)
	}
	if err == nil && s.Parameters != "" {
		if _, _, err = schema.CompileUpgraded(s.Parameters); err != nil {
			err = fmt.Errorf("parameters: %w", err)
		}
	}
	if err != nil {
		return fmt.Errorf("service %q: %w", s.Name, err)
	}
	return nil
}

// Rule is one [actions."glob"] table. A key that is left out says nothing.
type Rule struct {
	// Permission is by default allow for a read, and ask otherwise.
	Permission events.Permission `toml:"permission"`
	// AllowIf is an expression over a call's arguments and `labels`. A call that meets it is allowed, whatever Permission says.
	AllowIf string `toml:"allow_if"`
	// AllowCommands does the same for a shell script whose commands each start with one of these.
	AllowCommands []string `toml:"allow_commands"`
	// Effect is by default write for an MCP tool or a service.
	Effect host.Effect `toml:"effect"`
	// Timeout is five minutes by default.
	Timeout protocol.Duration `toml:"timeout"`
	// ApprovalTimeout denies a call that nobody has decided on. By default it waits for ever.
	ApprovalTimeout protocol.Duration `toml:"approval_timeout"`
	// ResultTimeout is how long a late result may take: by default Timeout if a rule sets that, and otherwise
	// seven days. For ask_user it is how long the answer may take, which by default has no limit.
	ResultTimeout protocol.Duration `toml:"result_timeout"`
}

// Validate checks the permission, the effect and the conditions.
func (r Rule) Validate() error {
	switch r.Permission {
	case "", events.Allow, events.Ask, events.Deny:
	default:
		return fmt.Errorf(`permission %q is not known; use "allow", "ask" or "deny"`, r.Permission)
	}
	switch r.Effect {
	case "", host.EffectRead, host.EffectIdempotent, host.EffectWrite:
	default:
		return fmt.Errorf(`effect %q is not known; use "read", "idempotent" or "write"`, r.Effect)
	}
	if r.Timeout < 0 || r.ApprovalTimeout < 0 {
		return errors.New("timeout and approval_timeout may not be negative")
	}
	_, err := r.conditional()
	return err
}

// HookConfig is one [[hook]] table: a NATS service that sees calls, and may refuse them.
type HookConfig struct {
	// Subject starts with "tools.".
	Subject string `toml:"subject"`
	// When is "before", the default, or "after".
	When string `toml:"when"`
	// Actions are names or globs. By default the hook sees every action.
	Actions []string `toml:"actions"`
	// Timeout is ten seconds by default. A hook that is late refuses.
	Timeout protocol.Duration `toml:"timeout"`
}

const (
	whenBefore = "before"
	whenAfter  = "after"
)

// Validate checks the subject, the moment and the globs.
func (h HookConfig) Validate() error {
	err := errors.Join(CheckSubject(h.Subject), checkPatterns(h.Actions))
	if err == nil && h.When != "" && h.When != whenBefore && h.When != whenAfter {
		err = fmt.Errorf(`when %q is not known; use "before" or "after"`, h.When)
	}
	if err != nil {
		return fmt.Errorf("hook %q: %w", h.Subject, err)
	}
	return nil
}

// Fetch is the [fetch] table.
type Fetch struct {
	// AllowPrivate holds the addresses and CIDR ranges that http_fetch may reach although they are not public.
	AllowPrivate []string `toml:"allow_private"`
}

// Validate checks that each entry is an address or a range.
func (f Fetch) Validate() error {
	_, err := f.ranges()
	return err
}

func (f Fetch) ranges() ([]netip.Prefix, error) {
	ranges := make([]netip.Prefix, len(f.AllowPrivate))
	for i, text := range f.AllowPrivate {
		if address, err := netip.ParseAddr(text); err == nil {
			ranges[i] = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
		} else if ranges[i], err = netip.ParsePrefix(text); err != nil {
			return nil, fmt.Errorf(`fetch: allow_private: %q is neither an address such as "127.0.0.1" nor a range such as "10.0.0.0/8"`, text)
		}
	}
	return ranges, nil
}

const (
	// maxActionLength and nameCharacters are what every model provider accepts of a name.
	maxActionLength = 64
	nameCharacters  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
	mcpSeparator    = "__"
)

func validName(name string) bool {
	return name != "" && len(name) <= maxActionLength && strings.Trim(name, nameCharacters) == ""
}

func checkName(name string) error {
	if !validName(name) {
		return fmt.Errorf(`name must be 1 to %d letters, digits, "_" and "-"`, maxActionLength)
	}
	return nil
}

// CheckSubject refuses a subject that no tool service may listen on.
func CheckSubject(subject string) error {
	if !strings.HasPrefix(subject, protocol.ToolsPrefix) || strings.Contains(subject+".", "..") ||
		strings.ContainsAny(subject, "*>") || strings.ContainsFunc(subject, unicode.IsSpace) {
		return fmt.Errorf(`subject %q is not valid; write one like "tools.charge", with no space or wildcard`, subject)
	}
	return nil
}

func checkPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if err := protocol.CheckPattern(pattern); err != nil {
			return err
		}
	}
	return nil
}

// parseWebURL leaves the text out of its error, since a URL may hold a secret.
func parseWebURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New(`url must be a whole address that starts with "http://" or "https://"`)
	}
	return parsed, nil
}
