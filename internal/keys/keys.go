// Package keys holds the named keys, and issues and verifies the tokens that are made from them. It says
// who a credential belongs to. What that holder may do is decided in package service.
package keys

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// The prefixes let people and secret scanners recognise a credential.
const (
	keyPrefix   = "skein_key_"
	tokenPrefix = "skein_token_"
)

var errUnknownKey error = protocol.ErrUnauthorized.Errorf("the key is unknown or has been revoked; an admin creates one with `skein keys create`")

// Holder is who a key or a token belongs to.
type Holder struct {
	// KeyID identifies the key, and is no secret. It is empty for a token.
	KeyID  string
	Name   string
	Role   protocol.Role
	Owner  string
	Agents []string
}

// Keys is one node's view of the cluster's keys.
type Keys struct {
	registry
	signer
}

// New returns the keys in a store. It reads nothing until they are first needed.
func New(s *store.Store) *Keys {
	return &Keys{registry: newRegistry(s.Ledger("keys")), signer: signer{cell: s.Cell("token-secret")}}
}

// idOf hashes a key. A key has over 256 random bits, so it needs no salt and no slow hash.
func idOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Authenticate returns the holder of a key or a token, or ErrUnauthorized.
func (k *Keys) Authenticate(ctx context.Context, credential string) (Holder, error) {
	switch {
	case strings.HasPrefix(credential, tokenPrefix):
		return k.verify(ctx, credential, time.Now())
	case strings.HasPrefix(credential, keyPrefix):
		return k.Holder(ctx, idOf(credential))
	}
	return Holder{}, protocol.ErrUnauthorized.Errorf("the key is missing or is not one of skein's, which start with %s or %s; an admin creates one with `skein keys create`", keyPrefix, tokenPrefix)
}

// Holder returns the holder of the key with an id, or ErrUnauthorized if it is unknown or revoked.
func (k *Keys) Holder(ctx context.Context, id string) (holder Holder, err error) {
	err = k.check(ctx, func(s *state) error {
		key, found := s.keys[id]
		if !found {
			return errUnknownKey
		}
		holder = Holder{KeyID: id, Name: key.Name, Role: key.Role, Owner: key.Owner, Agents: key.Agents}
		return nil
	})
	return holder, err
}

// Create makes a key from a valid request. by is the name of the key that asks, if any.
func (k *Keys) Create(ctx context.Context, r protocol.KeyRequest, by string) (protocol.CreatedKey, error) {
	created := protocol.CreatedKey{
		Key:    protocol.Key{Name: r.Name, Role: r.Role, Owner: r.Owner, Agents: r.Agents, CreatedAt: time.Now().UTC(), CreatedBy: by},
		Secret: keyPrefix + strings.ToLower(rand.Text()+rand.Text()),
	}
	err := k.change(ctx, func(s *state) (entry, error) {
		if _, taken := s.idOfName(r.Name); taken {
			return entry{}, protocol.ErrConflict.Errorf("there is a key named %s already; choose another name, or revoke that one first", r.Name)
		}
		if len(s.keys) >= protocol.MaxKeys {
			return entry{}, protocol.ErrTooLarge.Errorf("there are %d keys, which is the limit; revoke some, and give end users tokens", len(s.keys))
		}
		return entry{ID: idOf(created.Secret), Created: &created.Key}, nil
	})
	if err != nil {
		return protocol.CreatedKey{}, err
	}
	return created, nil
}

// List returns the keys in use, sorted by name.
func (k *Keys) List(ctx context.Context) ([]protocol.Key, error) {
	list := []protocol.Key{}
	err := k.read(ctx, time.Now(), func(s *state) error {
		for _, key := range s.keys {
			list = append(list, key)
		}
		return nil
	})
	slices.SortFunc(list, func(a, b protocol.Key) int { return strings.Compare(a.Name, b.Name) })
	return list, err
}

// Revoke ends a key and the tokens that were made with it. Other nodes refuse them within maxAge.
func (k *Keys) Revoke(ctx context.Context, name, by string) (key protocol.Key, err error) {
	err = k.change(ctx, func(s *state) (entry, error) {
		id, found := s.idOfName(name)
		if !found {
			return entry{}, protocol.ErrNotFound.Errorf("there is no key named %s; `skein keys list` shows those in use", name)
		}
		key = s.keys[id]
		return entry{ID: id, RevokedAt: time.Now().UTC(), RevokedBy: by}, nil
	})
	return key, err
}

// EraseOwner ends an owner's keys and tokens, and removes the entries that name the owner. It returns
// once no node accepts them any more.
func (k *Keys) EraseOwner(ctx context.Context, owner string) error {
	if err := k.change(ctx, func(*state) (entry, error) { return entry{ErasedOwner: store.Digest(owner)}, nil }); err != nil {
		return err
	}
	expired := time.After(maxAge)
	err := k.ledger.Erase(ctx, func(data []byte) bool {
		var e entry
		return protocol.Unmarshal(data, &e) == nil && e.Created != nil && e.Created.Owner == owner
	})
	if err != nil {
		return err
	}
	select {
	case <-expired:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
