package service

import (
	"context"
	"time"

	"github.com/skein/skein/internal/keys"
	"github.com/skein/skein/protocol"
)

// Authenticate returns the caller that holds a key or a token, or ErrUnauthorized. It works from a copy of the
// keys that is at most a second old, so an adapter can afford to call it again while a stream is open.
func (s *Service) Authenticate(ctx context.Context, key string) (Caller, error) {
	return callerOf(s.config.Keys.Authenticate(ctx, key))
}

// CallerOfKey is Authenticate for a session, which keeps a Caller's KeyID and not the key.
func (s *Service) CallerOfKey(ctx context.Context, keyID string) (Caller, error) {
	return callerOf(s.config.Keys.Holder(ctx, keyID))
}

func callerOf(h keys.Holder, err error) (Caller, error) {
	return Caller{KeyID: h.KeyID, Name: h.Name, Role: h.Role, Owner: h.Owner, Agents: h.Agents}, err
}

func (s *Service) createKey(ctx context.Context, caller Caller, r protocol.KeyRequest) (protocol.CreatedKey, error) {
	if err := r.Validate(); err != nil {
		return protocol.CreatedKey{}, err
	}
	if err := s.checkAgents(r.Agents); err != nil {
		return protocol.CreatedKey{}, err
	}
	return s.config.Keys.Create(ctx, r, caller.Name)
}

func (s *Service) keys(ctx context.Context, _ Caller, _ Nothing) (protocol.Keys, error) {
	list, err := s.config.Keys.List(ctx)
	return protocol.Keys{Keys: list}, err
}

func (s *Service) revokeKey(ctx context.Context, caller Caller, r protocol.KeyName) (protocol.Key, error) {
	if err := r.Validate(); err != nil {
		return protocol.Key{}, err
	}
	return s.config.Keys.Revoke(ctx, r.Name, caller.Name)
}

func (s *Service) token(ctx context.Context, caller Caller, r protocol.TokenRequest) (protocol.Token, error) {
	if err := r.Validate(); err != nil {
		return protocol.Token{}, err
	}
	if err := s.checkAgents(r.Agents); err != nil {
		return protocol.Token{}, err
	}
	if r.Agents == nil {
		r.Agents = []string{protocol.DefaultAgent}
	}
	if r.Expires == nil {
		r.Expires = new(protocol.DefaultTokenLifetime)
	}
	return s.config.Keys.Issue(ctx, caller.KeyID, r.Owner, r.Agents, time.Duration(*r.Expires))
}

// checkAgents catches a misspelt name now, and not when the credential is first used.
func (s *Service) checkAgents(names []string) error {
	for _, name := range names {
		if _, err := s.config.Maintenance.Settings(protocol.Goal{Agent: name}); err != nil {
			return err
		}
	}
	return nil
}
