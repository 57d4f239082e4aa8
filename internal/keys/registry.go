package keys

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

const (
	// maxAge is how old a node's copy of the keys may be. A node that cannot renew it accepts no key.
	maxAge = time.Second
	// renewTimeout bounds the wait for the ledger, so that a node that is cut off says so.
	renewTimeout = 10 * time.Second
)

// entry is one change in the ledger: a key was created, a key was revoked, or an owner was erased.
type entry struct {
	// ID is the hash of the key.
	ID        string        `json:"id,omitzero"`
	Created   *protocol.Key `json:"created,omitzero"`
	RevokedAt time.Time     `json:"revoked_at,omitzero"`
	RevokedBy string        `json:"revoked_by,omitzero"`
	// ErasedOwner is the digest of the owner's name.
	ErasedOwner string `json:"erased_owner,omitzero"`
}

// state is the fold of the ledger.
type state struct {
	// keys holds those in use, by id.
	keys map[string]protocol.Key
	// erasures counts how often each owner, by digest, has been erased.
	erasures map[string]int
	revision uint64
	// asOf is a time by which every stored entry is applied.
	asOf time.Time
}

func (s *state) apply(e entry) {
	switch {
	case e.Created != nil:
		s.keys[e.ID] = *e.Created
	case e.ErasedOwner != "":
		s.erasures[e.ErasedOwner]++
		maps.DeleteFunc(s.keys, func(_ string, key protocol.Key) bool {
			return key.Owner != "" && store.Digest(key.Owner) == e.ErasedOwner
		})
	default:
		delete(s.keys, e.ID)
	}
}

func (s *state) idOfName(name string) (id string, found bool) {
	for id, key := range s.keys {
		if key.Name == name {
			return id, true
		}
	}
	return "", false
}

// registry keeps a copy of the ledger's state, and renews it when it is needed.
type registry struct {
	ledger *store.Ledger
	// renewing is held while the ledger is read. Readers of a fresh copy do not wait for it.
	renewing chan struct{}
	mutex    sync.RWMutex
	state    state
}

func newRegistry(ledger *store.Ledger) registry {
	return registry{ledger: ledger, renewing: make(chan struct{}, 1), state: state{keys: map[string]protocol.Key{}, erasures: map[string]int{}}}
}

// check runs a test on a recent state. If that fails it tries the present one, since another node may have just created the key.
func (r *registry) check(ctx context.Context, test func(*state) error) error {
	now := time.Now()
	err := r.read(ctx, now.Add(-maxAge), test)
	if errors.Is(err, protocol.ErrUnauthorized) {
		return r.read(ctx, now, test)
	}
	return err
}

// read visits a state that has every entry that was stored before a time.
func (r *registry) read(ctx context.Context, since time.Time, visit func(*state) error) error {
	if _, fresh := r.position(since); !fresh {
		if err := r.renew(ctx, since); err != nil {
			return protocol.ErrUnavailable.Errorf("cannot read the keys: %v", err)
		}
	}
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	return visit(&r.state)
}

func (r *registry) position(since time.Time) (revision uint64, fresh bool) {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	return r.state.revision, r.state.asOf.After(since)
}

// renew reads the new entries. Callers that wait together share one read.
func (r *registry) renew(ctx context.Context, since time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	select {
	case r.renewing <- struct{}{}:
		defer func() { <-r.renewing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	revision, fresh := r.position(since)
	if fresh {
		return nil
	}
	began := time.Now()
	// Each entry is applied as it comes, so a long ledger that times out is continued by the next request.
	err := r.ledger.After(ctx, revision, func(revision uint64, data []byte) error {
		var e entry
		if err := protocol.Unmarshal(data, &e); err != nil {
			return fmt.Errorf("entry %d: %w", revision, err)
		}
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.state.apply(e)
		r.state.revision = revision
		return nil
	})
	if err == nil {
		r.mutex.Lock()
		r.state.asOf = began
		r.mutex.Unlock()
	}
	return err
}

// change appends the entry that decide makes of the present state. It decides again if another writer came first.
func (r *registry) change(ctx context.Context, decide func(*state) (entry, error)) error {
	for {
		var next entry
		var revision uint64
		err := r.read(ctx, time.Now(), func(s *state) (err error) {
			next, err = decide(s)
			revision = s.revision
			return err
		})
		if err != nil {
			return err
		}
		if _, err = r.ledger.Append(ctx, revision, protocol.Marshal(next)); err == nil {
			_ = r.renew(ctx, time.Now()) // the change is stored; if this fails, the copy expires within maxAge
		}
		if !errors.Is(err, protocol.ErrConflict) {
			return err
		}
	}
}
