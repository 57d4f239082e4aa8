package store

import (
	"context"
	"errors"
	"maps"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
)

// marker ends each batch in the log. It is the batch's fence, and says what a
// new owner needs to know. Markers hold no text of any thread, and are kept.
type marker struct {
	// Epoch is the journal's sequence of the owner's fence, so a later owner has a higher one.
	Epoch uint64 `json:"epoch"`
	// Through is the journal's sequence up to which all is filed.
	Through uint64 `json:"through"`
	// Indexed is a sequence of the index up to which it has all that is filed.
	Indexed uint64 `json:"indexed,omitzero"`
	// Base is the last marker whose Duties are the partition's whole set, or zero if this one's
	// are. Otherwise they are the changes since the marker before.
	Base   uint64          `json:"base,omitzero"`
	Duties map[string]duty `json:"duties,omitempty"`
	// Runs is an array of events.RunRecord. EarlierRuns is the partition's last marker before this one that has any.
	Runs        jsontext.Value `json:"runs,omitzero"`
	EarlierRuns uint64         `json:"earlier_runs,omitzero"`
}

func markerSubject(partition int) string { return markerPrefix + strconv.Itoa(partition) }

func decodeMarker(seq uint64, data []byte) (m marker, err error) {
	if err := expandJSON(data, &m); err != nil {
		return m, damaged("marker %d of the log: %w", seq, err)
	}
	return m, nil
}

// markers is what a partition's markers add up to.
type markers struct {
	epoch, through, indexed uint64
	// last, base and lastRuns are the log's sequences of markers. sinceBase counts those after base.
	last, base, lastRuns uint64
	sinceBase            int
	duties               map[string]duty
}

func (ms *markers) add(seq uint64, m marker) {
	ms.epoch, ms.through, ms.indexed, ms.last, ms.lastRuns = m.Epoch, m.Through, m.Indexed, seq, m.EarlierRuns
	if len(m.Runs) > 0 {
		ms.lastRuns = seq
	}
	if ms.sinceBase++; m.Base == 0 {
		ms.base, ms.sinceBase, ms.duties = seq, 0, map[string]duty{}
	}
	changeDuties(ms.duties, m.Duties)
}

func changeDuties(duties, changes map[string]duty) {
	for id, d := range changes {
		if d == dutyNone {
			delete(duties, id)
		} else {
			duties[id] = d
		}
	}
}

// read adds up the markers from the last whole set of duties on. If it has missed the newest, the next mark fails.
func (ms *markers) read(ctx context.Context, log stream, subject string) error {
	tip, err := log.last(ctx, subject)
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

// takeMarker moves a partition's marker to a new epoch, after which no earlier owner can file.
func takeMarker(ctx context.Context, p *Partition, epoch uint64) (*filer, error) {
	for { // the last owner may still be filing
		f := &filer{Partition: p}
		if err := f.read(ctx, p.store.log, markerSubject(p.number)); err != nil {
			return nil, err
		}
		if f.epoch >= epoch || f.through >= epoch {
			return nil, f.overtaken(ctx)
		}
		f.epoch = epoch
		p.store.packs.floor.raise(f.indexed)
		err := f.mark(ctx, nil, marker{Through: f.through})
		if !errors.Is(err, errMoved) {
			return f, err
		}
	}
}

// overtaken explains a marker that is ahead of this owner's fence.
func (f *filer) overtaken(ctx context.Context) error {
	end, err := f.journal.end(ctx)
	if err != nil {
		return err
	}
	if end < max(f.epoch, f.through) {
		return damaged("%s ends at message %d, before what is filed of it", f.journal.name, end)
	}
	return ErrFenced
}

// mark stores a batch with its marker, of which the caller sets Through, Runs and the Duties that change.
func (f *filer) mark(ctx context.Context, batch []*nats.Msg, m marker) error {
	m.Epoch, m.Indexed, m.Base, m.EarlierRuns = f.epoch, f.store.packs.floor.Load(), f.base, f.lastRuns
	// The whole set costs each filing at most 64 duties, and leaves a new owner few markers to read.
	if f.base == 0 || f.sinceBase > 8+len(f.duties)/64 {
		all := make(map[string]duty, len(f.duties))
		maps.Copy(all, f.duties)
		changeDuties(all, m.Duties)
		m.Base, m.Duties = 0, all
	}
	data := compactJSON(m)
	seq, err := f.store.log.swap(ctx, fence{after: f.last, writer: f.writer}, append(batch, message(markerSubject(f.number), data))...)
	if err != nil {
		return err
	}
	if f.add(seq, m); len(m.Runs) > 0 && f.store.Partitions() == 1 {
		f.store.tell(markedSubject, append(le.AppendUint64(nil, seq), data...))
	}
	return nil
}
