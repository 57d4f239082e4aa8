package store

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/store/backup"
	"github.com/skein/skein/protocol"
)

const (
	// restoreLedger has an entry for each restore that began, and another for each that finished.
	restoreLedger = "restores"
	// restoredMarkers hold the runs that ended before a restore. They belong to no partition, and are in the first shard.
	restoredMarkers = markerPrefix + "restored"
)

var errRestoring error = protocol.ErrUnavailable.Errorf("a restore is under way, or was interrupted and the data is incomplete; if so, remove the data and restore again")

// Restoring returns an error from the beginning of a restore until its finish. It costs nothing.
func (s *Store) Restoring() error {
	if s.restoring.Load() {
		return errRestoring
	}
	return nil
}

// FollowRestores keeps Restoring up with restores through other nodes, until ctx ends or a read fails.
func (s *Store) FollowRestores(ctx context.Context) error {
	return s.Ledger(restoreLedger).Watch(ctx, func() error {
		_, _, err := s.readRestores(ctx)
		return err
	})
}

func (s *Store) readRestores(ctx context.Context) (open bool, revision uint64, err error) {
	s.readingRestores.Lock()
	defer s.readingRestores.Unlock()
	entries, revision, err := s.Ledger(restoreLedger).Read(ctx)
	open = len(entries)%2 == 1
	// An index that lacked restored threads would take their ids to be free.
	if err == nil && !open && len(entries) > 0 && s.index.started.Load() {
		_, err = s.catchUpIndex(ctx)
	}
	if err == nil {
		s.restoring.Store(open)
	}
	return open, revision, err
}

// markRestore begins or finishes a restore.
func (s *Store) markRestore(ctx context.Context, revision uint64) error {
	if _, err := s.Ledger(restoreLedger).Append(ctx, revision, protocol.Marshal(time.Now().UTC())); err != nil {
		return err
	}
	_, _, err := s.readRestores(ctx)
	return err
}

// ErrNotEmpty refuses a restore.
var ErrNotEmpty error = protocol.ErrConflict.Errorf("there is data here already, and a restore goes only into an empty data folder or cluster; name a new folder with --data")

// BeginRestore refuses data that has a flushed thread, a document, a queued goal or an entry of a ledger.
func (s *Store) BeginRestore(ctx context.Context) error {
	open, revision, err := s.readRestores(ctx)
	if err != nil {
		return err
	}
	if open {
		return protocol.ErrConflict.Errorf("%v", errRestoring)
	}
	if count, err := s.documents.count(ctx, documentPrefix+">"); err != nil || count > 0 {
		return cmp.Or(err, ErrNotEmpty)
	}
	streams := []stream{s.goals}
	for _, sh := range s.shards {
		streams = append(streams, sh.packs)
	}
	for _, st := range streams {
		if state, err := st.state(ctx); err != nil {
			return err
		} else if state.Msgs > 0 {
			return ErrNotEmpty
		}
	}
	var ledgers backup.Page
	if _, err := s.ExportLedgers(ctx, &Position{}, &ledgers); err != nil {
		return err
	}
	if !ledgers.Empty() {
		return ErrNotEmpty
	}
	return s.markRestore(ctx, revision)
}

// Restorer writes to the streams directly, bypassing the journals. That is safe because no
// owner takes a command during a restore. It buffers what it is given until Flush.
type Restorer struct {
	store    *Store
	revision uint64
	// waiting holds the messages for the log and the results.
	waiting map[*stream][]*nats.Msg
	// packs has a writer for each partition.
	packs []packWriter
	spans spanWriter
	runs  []backup.Record
	// lastRuns is the latest of the restoredMarkers.
	lastRuns uint64
}

// Restorer carries on the restore that has begun.
func (s *Store) Restorer(ctx context.Context) (*Restorer, error) {
	open, revision, err := s.readRestores(ctx)
	if err != nil {
		return nil, err
	}
	if !open {
		return nil, protocol.ErrConflict.Errorf("no restore is under way; use `skein restore FILE`")
	}
	r := &Restorer{store: s, revision: revision, waiting: map[*stream][]*nats.Msg{}, packs: make([]packWriter, s.Partitions())}
	r.lastRuns, err = s.shards[0].log.tip(ctx, restoredMarkers)
	return r, err
}

// Finish lets the nodes work again.
func (r *Restorer) Finish(ctx context.Context) error { return r.store.markRestore(ctx, r.revision) }

// Put takes a record that one of the store's exports made, other than a goal or an Unsure one.
func (r *Restorer) Put(ctx context.Context, record backup.Record) (err error) {
	s, id := r.store, record.Thread
	switch record.Kind {
	case backup.Events:
		r.queue(&r.store.shardOf(id).log, message(logPrefix+id, span{first: record.First, last: record.Last}.pack(record.Data)))
	case backup.Result:
		r.queue(&r.store.results, message(resultsPrefix+id, record.Data))
	case backup.Ended:
		r.packs[s.PartitionOf(id)].add(append(record.Data, '\n'))
	case backup.Deleted:
		r.add(encodeFrame(nil, tombstone(id, time.Now()), recoverErase))
	case backup.Runs, backup.CountedRuns:
		r.runs = append(r.runs, record)
	case backup.Ledger:
		if err = protocol.CheckID(record.Name); err == nil {
			err = r.appendLedger(ctx, record)
		}
	case backup.BlobPart:
		if err = checkHash(record.Name); err == nil {
			err = s.putBlobPart(ctx, blobSubject(id, record.Name, record.First), record.Last, record.Data)
		}
	default:
		err = protocol.ErrInvalid.Errorf("the backup has a record of the unknown kind %s", strconv.QuoteRune(rune(record.Kind)))
	}
	return err
}

func (r *Restorer) queue(to *stream, msgs ...*nats.Msg) {
	r.waiting[to] = append(r.waiting[to], msgs...)
}

func (r *Restorer) appendLedger(ctx context.Context, record backup.Record) error {
	ledger := r.store.Ledger(record.Name)
	revision, err := ledger.meta.tip(ctx, ledger.subject)
	if err == nil {
		_, err = ledger.Append(ctx, revision, record.Data)
	}
	return err
}

// Append adds an entry that leaves its thread settled, and names no blob.
func (r *Restorer) Append(e events.Entry) { r.add(encodeFrame(nil, e, recoverNothing)) }

// List gives a thread, whose events are all there, its record in the index.
func (r *Restorer) List(thread protocol.Thread) {
	r.packs[r.store.PartitionOf(thread.ID)].add(appendLine(nil, recordOf(thread.ID, thread)))
}

func (r *Restorer) add(f frame) {
	id := string(f.section(sectionThread))
	for s := range r.spans.join([]frame{f}) {
		r.queue(&r.store.shardOf(id).log, message(logPrefix+id, r.spans.encode(s)))
	}
	for result := range lines(f.section(sectionResults)) {
		r.queue(&r.store.results, message(resultsPrefix+id, result))
	}
	r.packs[r.store.PartitionOf(id)].add(f.section(sectionState))
}

// Load returns a thread's events, as far as they are flushed.
func (r *Restorer) Load(ctx context.Context, id string) ([]events.Event, error) {
	return r.store.readFlushed(ctx, id)
}

// Flush stores all that waits.
func (r *Restorer) Flush(ctx context.Context) error {
	for i := range r.packs {
		r.queue(&r.store.shardFor(i).packs, r.packs[i].finish()...)
		r.packs[i] = packWriter{}
	}
	var writes errgroup.Group
	for st, msgs := range r.waiting {
		writes.Go(func() error {
			_, err := st.put(ctx, msgs...)
			return err
		})
	}
	clear(r.waiting)
	if err := writes.Wait(); err != nil {
		return err
	}
	return r.flushRuns(ctx)
}

// flushRuns packs arrays of runs into markers. The supervisor counts runs, so each marker is stored exactly once.
func (r *Restorer) flushRuns(ctx context.Context) (err error) {
	for len(r.runs) > 0 && err == nil {
		var items []string
		kind := r.runs[0].Kind
		for size := 0; len(r.runs) > 0 && size < packBytes && r.runs[0].Kind == kind; r.runs = r.runs[1:] {
			items, size = append(items, strings.Trim(string(r.runs[0].Data), "[]")), size+len(r.runs[0].Data)
		}
		m := marker{Runs: []byte("[" + strings.Join(items, ",") + "]"), EarlierRuns: r.lastRuns, Counted: kind == backup.CountedRuns}
		if !m.Runs.IsValid() {
			return protocol.ErrInvalid.Errorf("the backup's ended runs are not JSON")
		}
		r.lastRuns, err = r.store.shards[0].log.putFenced(ctx, fence{after: r.lastRuns, writer: newToken()}, message(restoredMarkers, compactJSON(m)))
	}
	return err
}
