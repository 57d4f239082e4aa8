package store

import (
	"context"
	"errors"
	"maps"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/skein/skein/protocol"
)

// marker ends each batch in the log. It fences the batch, and holds what a new
// owner needs to take over. Markers hold no thread's text, and are removed only when they expire.
type marker struct {
	// Epoch is the journal's sequence of the owner's fence, so a later owner has a higher one.
	Epoch uint64 `json:"epoch"`
	// Through is the journal's sequence up to which all is flushed.
	Through uint64 `json:"through"`
	ends
	// Recovery holds the partition's whole set of recovery actions if Base is zero. Otherwise it holds
	// the changes since the previous marker, and Base is the last marker with a whole set.
	Base     uint64                    `json:"base,omitzero"`
	Recovery map[string]recoveryAction `json:"duties,omitempty"`
	// Runs is an array of events.RunRecord. EarlierRuns is the partition's last marker before this one that has any.
	Runs        jsontext.Value `json:"runs,omitzero"`
	EarlierRuns uint64         `json:"earlier_runs,omitzero"`
	// Counted says that the runs are from a backup whose tally has them.
	Counted bool `json:"counted,omitzero"`
	// Freeing says that some ids may have lost their tombstones, and are still deleted in the index.
	Freeing bool `json:"freeing,omitzero"`
	// Timers holds changes to those of the markers in timerChain.
	Timers Timers `json:"timers,omitempty"`
	timerChain
}

// ends holds, for three streams, a sequence up to which it has all that is flushed.
type ends struct {
	Indexed uint64 `json:"indexed,omitzero"`
	Results uint64 `json:"results,omitzero"`
	Blobs   uint64 `json:"blobs,omitzero"`
}

func markerSubject(partition int) string { return markerPrefix + strconv.Itoa(partition) }

func decodeMarker(seq uint64, data []byte) (m marker, err error) {
	if err := expandJSON(data, &m); err != nil {
		return m, damaged("marker %d of the log: %w", seq, err)
	}
	return m, nil
}

// markers is the fold of a partition's markers.
type markers struct {
	epoch, through uint64
	ends           ends
	// last, base and lastRuns are the log's sequences of markers. sinceBase counts those after base.
	last, base, lastRuns uint64
	sinceBase            int
	recovery             map[string]recoveryAction
	chain                timerChain
	wasFreeing           bool
}

func (ms *markers) add(seq uint64, m marker) {
	ms.epoch, ms.through, ms.ends, ms.last, ms.lastRuns = m.Epoch, m.Through, m.ends, seq, m.EarlierRuns
	ms.wasFreeing = m.Freeing
	if len(m.Runs) > 0 {
		ms.lastRuns = seq
	}
	if ms.chain = m.timerChain; len(m.Timers) > 0 {
		ms.chain.LastTimers = seq
	}
	if ms.sinceBase++; m.Base == 0 {
		ms.base, ms.sinceBase, ms.recovery = seq, 0, map[string]recoveryAction{}
	}
	applyRecovery(ms.recovery, m.Recovery)
}

func applyRecovery(recovery, changes map[string]recoveryAction) {
	for id, d := range changes {
		if d == recoverNothing {
			delete(recovery, id)
		} else {
			recovery[id] = d
		}
	}
}

// read folds the markers from the last whole set of recovery actions on. If it misses the newest, the next mark fails.
func (ms *markers) read(ctx context.Context, log stream, subject string) error {
	tip, err := log.last(ctx, subject)
	if err == nil && tip == nil {
		err = log.checkAbsent(ctx, subject)
	}
	if tip == nil {
		return err
	}
	last, err := decodeMarker(tip.Sequence, tip.Data)
	if err != nil {
		return err
	}
	for after := last.Base - 1; last.Base != 0; after = ms.last {
		msg, err := log.following(ctx, subject, after)
		if err != nil {
			return err
		}
		if msg.Sequence >= tip.Sequence {
			break
		}
		m, err := decodeMarker(msg.Sequence, msg.Data)
		if err != nil {
			return err
		}
		ms.add(msg.Sequence, m)
	}
	if last.Base != 0 && last.Base != ms.base {
		return damaged("marker %d of the log is missing", last.Base)
	}
	ms.add(tip.Sequence, last)
	return nil
}

// takeMarker writes a marker with a new epoch, after which no earlier owner can flush.
func takeMarker(ctx context.Context, p *Partition, epoch uint64) (*flusher, error) {
	for { // the last owner may still be flush
		f := newFlusher(p)
		err := f.read(ctx, p.log, markerSubject(p.number))
		if err == nil {
			err = f.checkJournalStart(ctx)
		}
		if errors.Is(err, protocol.ErrDamaged) && !p.log.replicated {
			return p.replaceMarker(ctx, epoch, err)
		} else if err != nil {
			return nil, err
		}
		if f.epoch >= epoch || f.through >= epoch {
			return nil, f.explainNewerMarker(ctx)
		}
		f.epoch = epoch
		p.freeing.Store(f.wasFreeing)
		if err := p.checkEnds(ctx, f.ends); err != nil {
			return nil, err
		}
		err = f.mark(ctx, nil, marker{Through: f.through})
		if !errors.Is(err, errMoved) {
			return f, err
		}
	}
}

// explainNewerMarker explains a marker that is ahead of this owner's fence.
func (f *flusher) explainNewerMarker(ctx context.Context) error {
	end, err := f.journal.end(ctx)
	if err != nil {
		return err
	}
	if end < max(f.epoch, f.through) {
		return damaged("%s ends at message %d, before what is flushed of it", f.journal.name, end)
	}
	return ErrFenced
}

// mark stores a batch with its marker. The caller sets Through, Runs, Timers and the changes in Recovery.
func (f *flusher) mark(ctx context.Context, batch []*nats.Msg, m marker) error {
	m.Epoch, m.Base, m.EarlierRuns, m.timerChain, m.Freeing = f.epoch, f.base, f.lastRuns, f.chain, f.freeing.Load()
	m.ends = ends{Indexed: f.packs.committed.Load(), Results: f.store.results.committed.Load(), Blobs: f.store.blobs.committed.Load()}
	// The whole set is written often enough that a new owner reads few markers, and
	// seldom enough to cost each flush at most 64 recovery actions on average.
	if f.base == 0 || f.sinceBase > 8+len(f.recovery)/64 {
		all := make(map[string]recoveryAction, len(f.recovery))
		maps.Copy(all, f.recovery)
		applyRecovery(all, m.Recovery)
		m.Base, m.Recovery = 0, all
	}
	seq, err := f.log.putFenced(ctx, fence{after: f.last, writer: f.writer}, append(batch, message(markerSubject(f.number), compactJSON(m)))...)
	if err != nil {
		return err
	}
	f.add(seq, m)
	f.store.announce(flushedSubject, protocol.Marshal(flushNotice{Shard: f.shard.number, After: seq - uint64(len(batch)) - 1, Marker: seq, Runs: m.Runs}))
	return nil
}
