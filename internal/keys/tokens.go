package keys

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

var errBadToken error = protocol.ErrUnauthorized.Errorf("the token is not valid here; ask for a new one")

// claims are what a token says. A token is its claims and their signature, so issuing one stores nothing.
type claims struct {
	// KeyID is the key that asked for the token. It is empty if the request came over NATS.
	KeyID   string    `json:"key,omitzero"`
	Owner   string    `json:"owner"`
	Agents  []string  `json:"agents"`
	Expires time.Time `json:"expires"`
	// Erasures is how often the owner had been erased. The next erasure ends the token.
	Erasures int `json:"erasures,omitzero"`
}

// Issue makes a token. It lasts until it expires, the key with keyID is revoked, or the owner is erased.
func (k *Keys) Issue(ctx context.Context, keyID, owner string, agents []string, lifetime time.Duration) (protocol.Token, error) {
	c := claims{KeyID: keyID, Owner: owner, Agents: agents, Expires: time.Now().Add(lifetime).UTC().Truncate(time.Millisecond)}
	err := k.read(ctx, time.Now(), func(s *state) error {
		c.Erasures = s.erasures[store.Digest(owner)]
		return nil
	})
	if err != nil {
		return protocol.Token{}, err
	}
	body := tokenPrefix + base64.RawURLEncoding.EncodeToString(protocol.Marshal(c))
	signature, err := k.sign(ctx, body)
	if err != nil {
		return protocol.Token{}, err
	}
	return protocol.Token{Token: body + "." + signature, Owner: owner, Agents: agents, ExpiresAt: c.Expires}, nil
}

func (k *Keys) verify(ctx context.Context, token string, now time.Time) (Holder, error) {
	body, signature, _ := strings.Cut(token, ".")
	want, err := k.sign(ctx, body)
	if err != nil {
		return Holder{}, err
	}
	if !hmac.Equal([]byte(signature), []byte(want)) {
		return Holder{}, errBadToken
	}
	var c claims
	if text, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(body, tokenPrefix)); err != nil || protocol.Unmarshal(text, &c) != nil {
		return Holder{}, errBadToken
	}
	if !now.Before(c.Expires) {
		return Holder{}, protocol.ErrUnauthorized.Errorf("the token expired at %s; ask for a new one", c.Expires.Format(time.RFC3339))
	}
	// No key's name has a colon, so a token cannot be taken for a key in the log.
	holder := Holder{Name: "token:" + c.Owner, Role: protocol.RoleClient, Owner: c.Owner, Agents: c.Agents}
	err = k.check(ctx, func(s *state) error {
		key, inUse := s.keys[c.KeyID]
		if c.KeyID != "" && !inUse || s.erasures[store.Digest(c.Owner)] != c.Erasures {
			return protocol.ErrUnauthorized.Errorf("the token has been revoked")
		}
		if inUse {
			holder.Name = key.Name + ":" + c.Owner
		}
		return nil
	})
	if err != nil {
		return Holder{}, err
	}
	return holder, nil
}

// signer signs with a secret that the cluster makes when it first needs one. The secret is in a
// cell, which backups leave out, so that no token can be forged from a backup.
type signer struct {
	cell   *store.Cell
	secret atomic.Pointer[[]byte]
}

func (s *signer) sign(ctx context.Context, text string) (string, error) {
	if s.secret.Load() == nil {
		if err := s.loadSecret(ctx); err != nil {
			return "", protocol.ErrUnavailable.Errorf("cannot read the secret that signs tokens: %v", err)
		}
	}
	mac := hmac.New(sha256.New, *s.secret.Load())
	mac.Write([]byte(text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)), nil
}

func (s *signer) loadSecret(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	for {
		secret, _, err := s.cell.Get(ctx)
		if err == nil && secret == nil {
			secret = []byte(rand.Text() + rand.Text())
			_, err = s.cell.Set(ctx, 0, secret)
		}
		if err == nil {
			s.secret.Store(&secret)
		}
		if !errors.Is(err, protocol.ErrConflict) { // a conflict means that another node made it first
			return err
		}
	}
}
