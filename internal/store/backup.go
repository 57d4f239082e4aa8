package store

import (
	"context"
	"strconv"
	"strings"
	"sync"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/store/backup"
	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

// Position is how far a backup has read one kind of stream. The zero Position is its start.
type Position struct {
	Shard int    `json:"shard,omitzero"`
	After uint64 `json:"after,omitzero"`
	// Through is where the stream ended when its reading began.
	Through uint64 `json:"through,omitzero"`
	// Read counts messages.
	Read int `json:"read,omitzero"`
	// Missing counts the sequences that had no message.
	Missing uint64 `json:"missing,omitzero"`
}

// Cut flushes every entry that was appended before it. It returns a sequence of its shard's
// log up to which the partition has all of those entries, and no part of any other.
func (p *Partition) Cut(ctx context.Context) (uint64, error) {
	c := &flushRequest{cut: true}
	if err := p.flush(ctx, c); err != nil {
		return 0, err
	}
	return c.position, nil
}

// export adds a stream's messages to a page until that is full, and reports whether all are read.
func (st stream) export(ctx context.Context, at *Position, page *backup.Page, add func(*stored) error) (done bool, err error) {
	if at.Through == 0 {
		if at.Through, err = st.end(ctx); err != nil {
			return false, err
		}
	}
	before := *at
	at.After, err = st.scan(ctx, at.After, at.Through, func(msg *stored) (bool, error) {
		at.Read++
		err := add(msg)
		return !page.Full(), err
	})
	at.Missing += at.After - before.After - uint64(at.Read-before.Read)
	return at.After >= at.Through, err
}

// exportChecked is export for a stream that should lack only what deletions have removed. If it lacks more, KnownDamage finds out what.
func (st stream) exportChecked(ctx context.Context, at *Position, page *backup.Page, add func(*stored) error) (done bool, err error) {
	if done, err = st.export(ctx, at, page, add); !done || err != nil || at.Missing == 0 {
		return done, err
	}
	u, _, err := st.store.readUpkeep(ctx)
	if err == nil && at.Missing > u.Gaps[st.name] {
		_, err = st.store.updateUpkeep(ctx, func(u *upkeep) { u.Damaged = true })
	}
	return true, err
}

// exportShards goes on with one shard, and reports whether that was the last and is done.
func (s *Store) exportShards(at *Position, export func(*shard) (done bool, err error)) (bool, error) {
	if at.Shard < 0 || at.Shard >= len(s.shards) {
		return false, errOtherCursor
	}
	done, err := export(s.shards[at.Shard])
	if !done || err != nil || at.Shard == len(s.shards)-1 {
		return done, err
	}
	*at = Position{Shard: at.Shard + 1, Read: at.Read}
	return false, nil
}

var errOtherCursor error = protocol.ErrInvalid.Errorf("the cursor is of other data; start the backup again")

// ExportGoals exports the queue, each goal as encode has it.
func (s *Store) ExportGoals(ctx context.Context, at *Position, page *backup.Page, encode func(body []byte) []byte) (bool, error) {
	return s.goals.export(ctx, at, page, func(msg *stored) error {
		page.Add(backup.Record{Kind: backup.Goal, Thread: s.defaultID(msg.Sequence), Data: encode(msg.Data)})
		return nil
	})
}

// ExportLedgers leaves out the cells, most of which are folds of the log.
func (s *Store) ExportLedgers(ctx context.Context, at *Position, page *backup.Page) (bool, error) {
	return s.meta.export(ctx, at, page, func(msg *stored) error {
		if name, ok := strings.CutPrefix(msg.Subject, ledgerPrefix); ok && name != restoreLedger {
			page.Add(backup.Record{Kind: backup.Ledger, Name: name, Data: msg.Data})
		}
		return nil
	})
}

// ExportLog exports events and ended runs, each partition's up to its Cut. The backup's tally has the runs up to counted.
func (s *Store) ExportLog(ctx context.Context, at *Position, page *backup.Page, cuts []uint64, counted events.RunCursor) (bool, error) {
	if len(cuts) != s.Partitions() {
		return false, errOtherCursor
	}
	return s.exportShards(at, func(sh *shard) (bool, error) { return s.exportLog(ctx, sh, at, page, cuts, counted) })
}

func (s *Store) exportLog(ctx context.Context, sh *shard, at *Position, page *backup.Page, cuts []uint64, counted events.RunCursor) (bool, error) {
	for partition := sh.number; partition < len(cuts); partition += len(s.shards) {
		at.Through = max(at.Through, cuts[partition])
	}
	return sh.log.exportChecked(ctx, at, page, func(msg *stored) error {
		if id, ok := strings.CutPrefix(msg.Subject, logPrefix); ok {
			l, err := readLogged(msg, nil)
			if err == nil && !l.deleted && msg.Sequence <= cuts[s.PartitionOf(id)] {
				page.Add(backup.Record{Kind: backup.Events, Thread: id, First: l.first, Last: l.last, Data: msg.Data[spanHead:]})
			}
			return err
		}
		if partition, err := strconv.Atoi(strings.TrimPrefix(msg.Subject, markerPrefix)); err == nil && msg.Sequence > cuts[partition] {
			return nil
		}
		m, err := decodeMarker(msg.Sequence, msg.Data)
		kind := backup.Runs
		if m.Counted || msg.Sequence <= counted.Of(sh.number) {
			kind = backup.CountedRuns
		}
		if len(m.Runs) > 0 {
			page.Add(backup.Record{Kind: kind, Data: m.Runs})
		}
		return err
	})
}

// ExportBlobs exports blobs, part by part.
func (s *Store) ExportBlobs(ctx context.Context, at *Position, page *backup.Page) (bool, error) {
	return s.blobs.exportChecked(ctx, at, page, func(msg *stored) error {
		tokens := strings.Split(msg.Subject, ".")
		r := backup.Record{Kind: backup.BlobPart, Name: tokens[len(tokens)-2], Data: msg.Data}
		if strings.HasPrefix(msg.Subject, ownPrefix) {
			r.Thread = tokens[len(tokens)-3]
		}
		var err error
		if r.First, err = strconv.Atoi(tokens[len(tokens)-1]); err == nil {
			r.Last, err = strconv.Atoi(msg.Header.Get(headerSize))
		}
		if err != nil {
			return damaged("blob %s: %w", r.Name, err)
		}
		page.Add(r)
		return nil
	})
}

// ExportResults exports results, but not how far their consumers have read.
func (s *Store) ExportResults(ctx context.Context, at *Position, page *backup.Page) (bool, error) {
	return s.results.exportChecked(ctx, at, page, func(msg *stored) error {
		var result struct {
			ID  string `json:"id"`
			Seq int    `json:"seq"`
		}
		if err := protocol.Unmarshal(msg.Data, &result); err != nil {
			return damaged("message %d of the results: %w", msg.Sequence, err)
		}
		page.Add(backup.Record{Kind: backup.Result, Thread: result.ID, Last: result.Seq, Data: msg.Data})
		return nil
	})
}

// ExportDocuments exports memory's documents.
func (s *Store) ExportDocuments(ctx context.Context, at *Position, page *backup.Page) (bool, error) {
	return s.documents.exportChecked(ctx, at, page, func(msg *stored) error {
		event, err := decodeDocument(msg)
		if event.Type == documentWritten {
			page.Add(backup.Record{Kind: backup.Document, Thread: event.Document.Thread, Data: protocol.Marshal(event.Document)})
		}
		return err
	})
}

// ExportIndex exports the index. Read last, it names each thread whose erasure began during the backup.
func (s *Store) ExportIndex(ctx context.Context, at *Position, page *backup.Page) (bool, error) {
	return s.exportShards(at, func(sh *shard) (bool, error) { return sh.exportIndex(ctx, at, page) })
}

func (sh *shard) exportIndex(ctx context.Context, at *Position, page *backup.Page) (bool, error) {
	// A deletion moves other threads' records to the stream's end. So the export is done only after a pass that met no gap.
	at.Through = 0
	before, s := *at, sh.packs.store
	catchUp := sync.OnceValues(func() (Directory, error) { return s.Directory(ctx) })
	done, err := sh.packs.export(ctx, at, page, func(msg *stored) error {
		return eachRecord(msg, func(line []byte) error {
			switch r, err := index.DecodeRecord(line); {
			case err != nil:
				return err
			case r.Freed != 0:
			case r.Deleted: // the record outlasts the freeing of its id for a moment, or after a crash
				if _, err := catchUp(); err != nil {
					return err
				}
				entry, err := s.indexEntry(ctx, r.ID)
				if entry.Deleted {
					page.Add(backup.Record{Kind: backup.Deleted, Thread: r.ID})
				}
				return err
			case r.Thread == nil:
				page.Add(backup.Record{Kind: backup.Unsure, Thread: r.ID})
			case r.Thread.Status.Final():
				page.Add(backup.Record{Kind: backup.Ended, Thread: r.ID, Last: r.Thread.Seq, Data: line})
			default:
				page.Add(backup.Record{Kind: backup.Unsure, Thread: r.ID, Last: r.Thread.Seq})
			}
			return nil
		})
	})
	return done && (at.Missing == before.Missing), err
}
