package store

import (
	"context"
	"errors"

	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

// rebuildIndex stores a record for each thread of which the log, or this node's file, knows more than the packs.
func (v *verification) rebuildIndex(ctx context.Context) error {
	s := v.store
	if err := v.catchUp(ctx); err != nil { // for the threads that have moved on meanwhile
		return err
	}
	packs := make([]packWriter, s.Partitions())
	var rebuilt []string
	for id, t := range v.threads {
		r, stale, err := v.newerRecord(ctx, id, t)
		if err != nil {
			return err
		}
		if stale {
			packs[s.PartitionOf(id)].add(appendLine(nil, r))
			rebuilt = append(rebuilt, id)
		}
	}
	for i := range packs {
		if _, err := s.shardFor(i).packs.put(ctx, packs[i].finish()...); err != nil {
			return err
		}
	}
	if v.Rebuilt = len(rebuilt); v.Rebuilt == 0 {
		return nil
	}
	s.logger.Info("rebuilt the index from the log", "threads", v.Rebuilt)
	if err := v.catchUp(ctx); err != nil {
		return err
	}
	// A thread that was deleted meanwhile must not keep its new record.
	deleted := map[*shard][]string{}
	for _, id := range rebuilt {
		if entry, err := v.index.Get(id); err != nil {
			return err
		} else if entry.Deleted && !v.threads[id].deletedInLog {
			deleted[s.shardOf(id)] = append(deleted[s.shardOf(id)], id)
		}
	}
	for sh, ids := range deleted {
		found, err := locate(v.index, ids)
		if err == nil {
			err = sh.rewritePacks(ctx, found.packs, ids)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// newerRecord folds a thread's events if its record in the index may be missing or out of date.
func (v *verification) newerRecord(ctx context.Context, id string, t *threadCheck) (r index.Record, stale bool, err error) {
	entry, stored, err := v.index.Record(id)
	now := stored.Thread
	lacksWords := now != nil && !entry.HasWords && index.Words(now) != "" // format 1
	switch {
	case err != nil:
		return r, false, err
	case entry.Deleted:
		return index.Record{ID: id, Deleted: true}, v.packsLost && t.deletedInIndex && !t.deletedInPacks, nil
	case t.deletedInLog: // unless its id has been freed since
		tip, err := readLogged(v.store.shardOf(id).log.last(ctx, logPrefix+id))
		return index.Record{ID: id, Deleted: true}, tip != nil && tip.deleted, unlessDamaged(err)
	case v.packsLost && entry.Taken && t.packed < t.indexed:
		return stored, true, nil
	case t.gap || t.logged == 0 || v.store.options.Fold == nil:
		return r, false, nil
	case now != nil && now.Seq >= t.logged && t.fork == (now.ForkOf != "") && !lacksWords:
		return r, false, nil
	}
	log, err := v.store.readFlushed(ctx, id)
	if err != nil {
		return r, false, unlessDamaged(err)
	}
	thread, err := v.store.options.Fold(log)
	if err != nil {
		t.gap = true         // checkThreads names it
		return r, false, nil //nolint:nilerr // damage is a finding, not a failure
	}
	// Not every event changes a record, so a lower seq alone does not make it out of date.
	stale = now == nil || thread.ForkOf != now.ForkOf || lacksWords ||
		thread.Seq > now.Seq && (thread.Settled() || thread.Status != now.Status)
	return recordOf(id, thread), stale, nil
}

func unlessDamaged(err error) error {
	if errors.Is(err, protocol.ErrDamaged) {
		return nil
	}
	return err
}
