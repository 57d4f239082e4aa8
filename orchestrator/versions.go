package orchestrator

import (
	"context"
	"hash/crc32"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const cachedSources = 32

// Versions is one node's view of the versions' log, and its way to append to it.
type Versions struct {
	store   *store.Store
	ledger  *store.Ledger
	pool    *sandbox.Pool
	limits  projections.Thresholds
	sources *lru.Cache[string, events.Blob]
	// notes holds the notes.Notes of each source that has any, by its hash.
	notes sync.Map
	// passed holds the numbers of the versions that are known to have passed their probation.
	passed sync.Map

	// gating is held by the one candidate that the gate is trying.
	gating chan struct{}

	reading sync.Mutex
	current atomic.Pointer[revision]
}

type revision struct {
	*projections.Versions
	number uint64
}

// Open reads the versions' log, and stores this binary's version 0, so that a
// later binary can resume and replay its runs.
func Open(ctx context.Context, s *store.Store, pool *sandbox.Pool, limits projections.Thresholds) (*Versions, error) {
	sources, err := lru.New[string, events.Blob](cachedSources)
	if err != nil {
		return nil, err
	}
	v := &Versions{store: s, ledger: s.Ledger("versions"), pool: pool, limits: limits, sources: sources, gating: make(chan struct{}, 1)}
	if err := s.PutBlob(ctx, "", Builtin()); err != nil {
		return nil, err
	}
	_, err = v.read(ctx)
	return v, err
}

// Follow keeps the view up with other nodes' appends, until ctx ends or a read fails.
func (v *Versions) Follow(ctx context.Context) error {
	seen := v.current.Load()
	return v.ledger.Watch(ctx, func() error {
		now, err := v.read(ctx)
		if err != nil {
			return err
		}
		for _, name := range now.Names() {
			if newest := now.Lineage(name).InService()[0]; newest != seen.Lineage(name).InService()[0] {
				v.warm(ctx, now.All[newest.Version].Source)
			}
		}
		seen = now
		return v.awaitNotes(ctx, now.Versions)
	})
}

func (v *Versions) read(ctx context.Context) (*revision, error) {
	v.reading.Lock()
	defer v.reading.Unlock()
	entries, number, err := v.ledger.Read(ctx)
	if err != nil {
		return nil, err
	}
	before := v.current.Load()
	if before != nil && before.number >= number {
		return before, nil
	}
	log := make([]events.Event, len(entries))
	for i, entry := range entries {
		if err := protocol.Unmarshal(entry, &log[i]); err != nil {
			return nil, err
		}
	}
	state, err := projections.FoldVersions(log)
	if err != nil {
		return nil, err
	}
	if _, err := v.loadNotes(ctx, state); err != nil {
		return nil, err
	}
	state.All[0].Source, state.All[0].Note = Builtin().Hash, "built in"
	now := &revision{Versions: state, number: number}
	v.current.Store(now)
	v.retire(state)
	return now, nil
}

// warm has a worker ready for the next run, and tells the pool that source which it had retired is in use again.
func (v *Versions) warm(ctx context.Context, hash string) {
	if source, err := v.Source(ctx, hash); err == nil {
		_ = v.pool.Warm(ctx, source) // the first run meets the same trouble, and reports it
	}
}

func (v *Versions) retire(state *projections.Versions) {
	inUse := map[string]bool{}
	for _, version := range state.All {
		inUse[version.Source] = inUse[version.Source] || !version.RolledBack
	}
	for source, used := range inUse {
		if !used {
			v.pool.Retire(source)
		}
	}
}

// State returns the log as last read. The caller may not change it.
func (v *Versions) State() *projections.Versions { return v.current.Load().Versions }

// Pick returns the code for a new run on an orchestrator. The same ticket always falls on the same side of a canary's share.
func (v *Versions) Pick(name string, pinned *int, ticket string) events.Code {
	state := v.State()
	lineage := state.Lineage(name)
	service, trial := lineage.Active, 0
	switch canary := lineage.Canary; {
	case pinned != nil && state.Has(*pinned):
		service = projections.Service{Version: *pinned}
	case canary != nil:
		if trial = canary.Activation; int(crc32.ChecksumIEEE([]byte(ticket))%100) < state.All[canary.Version].Canary {
			service = *canary
		}
	}
	return events.Code{Orchestrator: name, Version: service.Version, Source: state.All[service.Version].Source, Activation: service.Activation, Trial: trial}
}

// Rescuer returns the code that takes a thread over from a version that has faulted or been rolled back.
func (v *Versions) Rescuer(from events.Code) events.Code {
	return v.Pick(from.Orchestrator, new(v.State().Fallback(from.Version)), "")
}

// RolledBack reports whether a version has been rolled back.
func (v *Versions) RolledBack(version int) bool {
	state := v.State()
	return state.Has(version) && state.All[version].RolledBack
}

// CachedSource returns source that is in memory, without blocking.
func (v *Versions) CachedSource(hash string) (events.Blob, bool) {
	if builtin := Builtin(); hash == builtin.Hash {
		return builtin, true
	}
	return v.sources.Get(hash)
}

// Source returns the blob of a version's files.
func (v *Versions) Source(ctx context.Context, hash string) (events.Blob, error) {
	if blob, ok := v.CachedSource(hash); ok {
		return blob, nil
	}
	data, err := v.store.Blob(ctx, "", hash)
	if err != nil {
		return events.Blob{}, err
	}
	blob := events.Blob{Hash: hash, Data: data}
	v.sources.Add(hash, blob)
	return blob, nil
}
