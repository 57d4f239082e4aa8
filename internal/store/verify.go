package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

// A thread's index record is stored a moment before its events, so a verification
// that finds the log behind the index waits this long and looks again.
const recheckAfter = 10 * flushEvery

// Verify reads all of the stored data, and names what is damaged. It rebuilds the index from the log where that lacks a thread.
// Threads may run meanwhile.
func (s *Store) Verify(ctx context.Context) (protocol.Verification, error) {
	return withIndex(ctx, s, func(file *index.Index) (protocol.Verification, error) { return s.verify(ctx, file) })
}

// KnownDamage is Verify's list of damage if there is a sign of any. Otherwise it reads only the packs, and returns none.
func (s *Store) KnownDamage(ctx context.Context) ([]protocol.Damage, error) {
	if _, err := s.awaitOwned(ctx); err != nil {
		return nil, err
	}
	// A node reads each pack once, and would not notice that one was lost since.
	missing, err := s.eachPack(ctx, func(*stored) {})
	if err != nil {
		return nil, err
	}
	if u, _, err := s.readUpkeep(ctx); err != nil || !u.Damaged && u.explains(missing) {
		return nil, err
	}
	found, err := s.Verify(ctx)
	return found.Damage, err
}

// eachPack visits the packs of every shard, and returns by stream how many sequences had none.
func (s *Store) eachPack(ctx context.Context, visit func(*stored)) (missing map[string]uint64, err error) {
	missing = map[string]uint64{}
	for _, sh := range s.shards {
		if missing[sh.packs.name], err = sh.packs.each(ctx, visit); err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// verification compares what each stream holds with what the others say that it must.
type verification struct {
	store   *Store
	index   *index.Index
	threads map[string]*threadCheck
	// shared holds the hashes of the shared blobs that events name.
	shared map[string]bool
	// missingPacks counts, by stream, the sequences without a pack. packsLost says that deletions do not explain them all.
	missingPacks map[string]uint64
	packsLost    bool
	protocol.Verification
}

// threadCheck is what each stream has of a thread.
type threadCheck struct {
	// indexed is the seq of its preview, or zero. needsResult says that by the preview it has a result.
	indexed                      int
	needsResult                  bool
	deletedInIndex, deletedInLog bool
	// packed is the highest seq that the packs have, and deletedInPacks says that they have the deletion.
	packed         int
	deletedInPacks bool
	// logged is the last event up to which the log has them all.
	logged            int
	gap, fork, result bool
	blobs             []string
}

func (s *Store) verify(ctx context.Context, file *index.Index) (protocol.Verification, error) {
	s.verifying.Lock()
	defer s.verifying.Unlock()
	v := &verification{store: s, index: file, threads: map[string]*threadCheck{}, shared: map[string]bool{}}
	for _, step := range []func(context.Context) error{v.readIndex, v.readPacks, v.readLog, v.readResults, v.rebuildIndex, v.checkThreads, v.checkSharedBlobs, v.checkDocuments} {
		if err := step(ctx); err != nil {
			return protocol.Verification{}, err
		}
	}
	found := len(v.Damage) > 0
	if found && s.options.Damaged != nil {
		s.options.Damaged()
	}
	s.suspected.Store(found)
	return v.Verification, s.acceptGaps(ctx, s.lasting(), func(u *upkeep) {
		u.Damaged, u.Upgraded = found, false
		for n, sh := range s.shards {
			name := sh.packs.name
			u.Gaps[name] = max(u.Gaps[name], v.missingPacks[name], file.Position(n).Missing)
		}
	})
}

// catchUp applies every pack that is stored now. It fails if the file has been replaced.
func (v *verification) catchUp(ctx context.Context) error {
	tips, err := v.store.packEnds(ctx)
	if err != nil {
		return err
	}
	x, replaced := v.store.index, false
	err = x.mu.await(ctx, v.store.ctx, func() bool {
		replaced = x.file != v.index
		return replaced || x.read.reaches(tips)
	})
	if replaced {
		return index.ErrDamaged
	}
	return err
}

// readIndex reads all of the index's file, and so checks that too.
func (v *verification) readIndex(ctx context.Context) error {
	if err := cmp.Or(v.catchUp(ctx), commitForQuery(v.index), v.index.CheckRows()); err != nil {
		return err
	}
	for after := ""; ctx.Err() == nil; {
		ids, err := v.index.IDs(after)
		if len(ids) == 0 || err != nil {
			return err
		}
		for _, after = range ids {
			entry, t, err := v.index.Preview(after)
			if err != nil {
				return err
			}
			v.threads[after] = &threadCheck{indexed: entry.Seq, deletedInIndex: entry.Deleted, needsResult: t != nil && t.Status.Final() && t.Evaluation == nil}
		}
	}
	return context.Cause(ctx)
}

// readPacks finds what the packs have lost since the index's file applied them. A backup would lack that.
func (v *verification) readPacks(ctx context.Context) (err error) {
	s := v.store
	v.missingPacks, err = s.eachPack(ctx, func(pack *stored) {
		_ = eachRecord(pack, func(line []byte) error { // one that cannot be read has no record
			if t := v.threads[index.RecordID(line)]; t != nil {
				t.packed, t.deletedInPacks = max(t.packed, index.RecordSeq(line)), t.deletedInPacks || index.RecordDeleted(line)
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	u, _, err := s.readUpkeep(ctx)
	v.packsLost = !u.explains(v.missingPacks)
	return err
}

func (v *verification) thread(id string) *threadCheck {
	if v.threads[id] == nil {
		v.threads[id] = &threadCheck{}
	}
	return v.threads[id]
}

func (v *verification) report(thread string, ofEvents bool, format string, args ...any) {
	v.Damage = append(v.Damage, protocol.Damage{Thread: thread, Events: ofEvents, Detail: fmt.Sprintf(format, args...)})
}

// each visits every message that the stream can read, and returns how many of its sequences had none.
func (st stream) each(ctx context.Context, visit func(*stored)) (missing uint64, err error) {
	if missing, err = st.end(ctx); err != nil {
		return 0, err
	}
	_, err = st.scan(ctx, 0, missing, func(msg *stored) (bool, error) {
		missing--
		visit(msg)
		return true, nil
	})
	return missing, err
}

func (v *verification) readLog(ctx context.Context) error {
	for _, sh := range v.store.shards {
		_, err := sh.log.each(ctx, func(msg *stored) {
			if id, isEvents := strings.CutPrefix(msg.Subject, logPrefix); isEvents {
				t := v.thread(id)
				t.gap = v.readSpan(t, msg) != nil || t.gap
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *verification) readSpan(t *threadCheck, msg *stored) error {
	l, err := readLogged(msg, nil)
	if err != nil {
		return err
	}
	t.deletedInLog = t.deletedInLog || l.deleted
	s, err := l.expand()
	if err != nil || s.first > t.logged+1 {
		return cmp.Or(err, damaged("events before %d are missing", s.first))
	}
	for line := range lines(s.lines) {
		var event events.Event
		if err := event.UnmarshalJSON(line); err != nil {
			return err
		}
		if _, forked := event.Body.(*events.ThreadForked); forked {
			t.fork = true
		}
		t.blobs = append(t.blobs, event.OwnBlobs()...)
		if hash := event.SharedBlob(); hash != "" {
			v.shared[hash] = true
		}
	}
	t.logged = max(t.logged, s.last)
	return nil
}

func (v *verification) readResults(ctx context.Context) error {
	_, err := v.store.results.each(ctx, func(msg *stored) {
		if t := v.threads[strings.TrimPrefix(msg.Subject, protocol.ResultsPrefix)]; t != nil {
			t.result = true
		}
	})
	return err
}

func (v *verification) checkThreads(ctx context.Context) error {
	pause := sync.OnceValue(func() error { return retry.Sleep(ctx, recheckAfter) })
	for _, id := range slices.Sorted(maps.Keys(v.threads)) {
		t := v.threads[id]
		if t.deletedInIndex || t.deletedInLog {
			continue
		}
		v.Threads++
		before := len(v.Damage)
		if t.gap || t.logged < max(t.indexed, 1) || t.lacksResult() {
			if err := cmp.Or(pause(), v.recheck(ctx, id, t)); err != nil {
				return err
			}
		}
		for _, hash := range slices.Compact(slices.Sorted(slices.Values(t.blobs))) {
			if err := v.checkBlob(ctx, id, hash, "the whole text of its long output"); err != nil {
				return err
			}
		}
		if len(v.Damage) == before {
			continue
		}
		if err := v.catchUp(ctx); err != nil {
			return err
		}
		if entry, err := v.index.Get(id); err != nil {
			return err
		} else if entry.Deleted || t.indexed > 0 && !entry.Taken { // it was deleted while it was read
			v.Damage = v.Damage[:before]
		} else if v.Damage[before].Events {
			v.store.index.damaged.Store(id, true)
		}
	}
	return nil
}

func (t *threadCheck) lacksResult() bool { return t.needsResult && !t.result }

// recheck reads one thread again, and reports what it still lacks.
func (v *verification) recheck(ctx context.Context, id string, t *threadCheck) error {
	log, err := v.store.readFlushed(ctx, id)
	switch {
	case unlessDamaged(err) != nil:
		return err
	case t.gap || err != nil || len(log) < max(t.indexed, 1):
		v.report(id, true, "its events are lost from event %d on", t.logged+1)
	case t.lacksResult():
		result, err := v.store.results.next(ctx, protocol.ResultsPrefix+id, 0)
		if result == nil && err == nil {
			v.report(id, false, "its result is lost from %s, though its events are whole", protocol.ResultsStream)
		}
		return err
	}
	return nil
}

func (v *verification) checkBlob(ctx context.Context, thread, hash, what string) error {
	_, err := v.store.readBlob(ctx, thread, hash)
	if errors.Is(err, protocol.ErrNotFound) || errors.Is(err, protocol.ErrDamaged) {
		v.store.lostBlobs.Store(blobSubject(thread, hash, 0), true)
		v.store.shared.Delete(hash) // the next thread that needs it stores it again
		v.report(thread, false, "%s is lost (blob %s)", what, hash)
		return nil
	}
	return err
}

func (v *verification) checkSharedBlobs(ctx context.Context) error {
	for _, hash := range slices.Sorted(maps.Keys(v.shared)) {
		if err := v.checkBlob(ctx, "", hash, "an orchestrator's source or a list of actions, which replays need,"); err != nil {
			return err
		}
	}
	return nil
}

// checkDocuments compares the gaps in memory's stream with the deletions that it records. It looks
// twice, because a deletion that begins during the first look leaves gaps before its record is read.
func (v *verification) checkDocuments(ctx context.Context) error {
	var lost int
	for range 2 {
		// recorded holds where each id's deletion was last recorded, and afterGap the last message that follows a gap.
		recorded := map[string]uint64{}
		var deleted int
		var previous, afterGap uint64
		missing, err := v.store.documents.each(ctx, func(msg *stored) {
			if msg.Sequence > previous+1 {
				afterGap = msg.Sequence
			}
			previous = msg.Sequence
			event, _ := decodeDocument(msg) // one that cannot be decoded deletes nothing
			for _, id := range event.IDs {
				// A record may be stored twice. Only with a gap between the two can the id have been written again.
				if at, again := recorded[id]; !again || at < afterGap {
					deleted++
				}
				recorded[id] = msg.Sequence
			}
		})
		if lost = int(missing) - deleted; err != nil || lost <= 0 {
			return err
		}
	}
	v.report("", false, "documents of memory are lost: %d", lost)
	return nil
}
