package protocol

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// The requests about keys and tokens.
const (
	SubjectKeyCreate = "skein.admin.keys.create" // KeyRequest -> CreatedKey
	SubjectKeys      = "skein.admin.keys.list"   // nothing -> Keys
	SubjectKeyRevoke = "skein.admin.keys.revoke" // KeyName -> Key
	SubjectToken     = "skein.api.token"         // TokenRequest -> Token
)

// The limits on keys and tokens.
const (
	// MaxKeys bounds the keys that are not revoked.
	MaxKeys = 10_000
	// MaxKeyNameBytes bounds the name of a key.
	MaxKeyNameBytes = 64
	// MaxKeyAgents and MaxKeyAgentBytes bound the agents that a key or a token lists, and their names in all.
	MaxKeyAgents     = 64
	MaxKeyAgentBytes = 2048
	// DefaultTokenLifetime applies if a request names none.
	DefaultTokenLifetime = Duration(time.Hour)
	MaxTokenLifetime     = Duration(24 * time.Hour)
)

// KeyRequest asks for a new key.
type KeyRequest struct {
	// Name is what the log records of the key's holder. No two keys in use have the same one.
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Owner, if set, limits a client's or an approver's key to that owner's threads and memory.
	Owner string `json:"owner,omitzero"`
	// Agents, if set, limits a client's or an approver's key to those agents and their threads.
	Agents []string `json:"agents,omitzero"`
}

// Validate checks the request's form.
func (r KeyRequest) Validate() error {
	switch {
	case !slices.Contains([]Role{RoleClient, RoleApprover, RoleAdmin, RoleTool}, r.Role):
		return ErrInvalid.Errorf("unknown role %.40q; use client, approver, admin or tool", r.Role)
	case (r.Role == RoleAdmin || r.Role == RoleTool) && (r.Owner != "" || r.Agents != nil):
		return ErrInvalid.Errorf("a key with the %s role cannot be limited to an owner or to agents; use the client or approver role", r.Role)
	}
	return cmp.Or(KeyName{r.Name}.Validate(), CheckOwner(r.Owner), checkAgents(r.Agents))
}

// KeyName names a key.
type KeyName struct {
	Name string `json:"name"`
}

// Validate checks the name's form.
func (k KeyName) Validate() error {
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.@+"
	if k.Name == "" || len(k.Name) > MaxKeyNameBytes || strings.Trim(k.Name, allowed) != "" {
		return ErrInvalid.Errorf(`%.80q cannot name a key; use 1 to %d letters, digits and "_-.@+"`, k.Name, MaxKeyNameBytes)
	}
	return nil
}

// Key describes a key. It does not hold the key itself.
type Key struct {
	Name      string    `json:"name"`
	Role      Role      `json:"role"`
	Owner     string    `json:"owner,omitzero"`
	Agents    []string  `json:"agents,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	// CreatedBy is the key that created this one, if a key did.
	CreatedBy string `json:"created_by,omitzero"`
}

// CreatedKey holds a new key. Only its hash is stored, so Secret cannot be read again.
type CreatedKey struct {
	Key
	Secret string `json:"key"`
}

// Keys holds the keys in use, sorted by name.
type Keys struct {
	Keys []Key `json:"keys"`
}

// TokenRequest asks for a short-lived key for one end user.
type TokenRequest struct {
	Owner string `json:"owner"`
	// Agents are those that the token may use. By default they are those that the caller's key lists or, if it lists none, DefaultAgent.
	Agents []string `json:"agents,omitzero"`
	// Expires is how long the token lasts: an hour by default, and at most a day.
	Expires *Duration `json:"expires,omitzero"`
}

// Validate checks the request's form.
func (r TokenRequest) Validate() error {
	switch {
	case r.Owner == "":
		return ErrInvalid.Errorf(`token: "owner" is missing; give your id for the user who will hold the token`)
	case r.Expires != nil && (*r.Expires <= 0 || *r.Expires > MaxTokenLifetime):
		return ErrInvalid.Errorf("token: expires must be above zero and at most %s; for longer, create a key with an owner", MaxTokenLifetime)
	}
	return cmp.Or(CheckOwner(r.Owner), checkAgents(r.Agents))
}

// Token is a short-lived key for one end user.
type Token struct {
	Token     string    `json:"token"`
	Owner     string    `json:"owner"`
	Agents    []string  `json:"agents"`
	ExpiresAt time.Time `json:"expires_at"`
}

// checkAgents refuses an empty list, which some would read as "none" and some as "all".
func checkAgents(agents []string) error {
	switch {
	case agents != nil && len(agents) == 0 || slices.Contains(agents, ""):
		return ErrInvalid.Errorf(`"agents" is empty or has an empty name; name the agents, or leave it out`)
	case len(agents) > MaxKeyAgents || len(strings.Join(agents, "")) > MaxKeyAgentBytes:
		return ErrTooLarge.Errorf("a key or a token may list at most %d agents, with %d bytes of names", MaxKeyAgents, MaxKeyAgentBytes)
	}
	return nil
}
