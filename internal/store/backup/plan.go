package backup

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"

	"github.com/skein/skein/protocol"
)

// Plan knows where each thread of a sound file ends. A backup cuts the log at one
// moment and reads all else later, so the file may also have what came after.
type Plan struct {
	file    io.ReadSeeker
	threads map[threadKey]thread
	// Records counts those of the file, and Threads the ones that are not deleted.
	Records, Threads int
	// Lacks is what was lost before the backup was made.
	Lacks []protocol.Damage
}

// threadKey stands for an id. It has no pointer and one size, so a plan of millions of threads is small.
type threadKey [16]byte

func keyOf(id string) threadKey {
	sum := sha256.Sum256([]byte(id))
	return threadKey(sum[:])
}

type thread struct {
	// last is its last event before the cut. listed is the highest that the index has.
	last, listed int32
	// size is that of the largest record at listed, which has the most fields.
	size         int32
	deleted, gap bool
	// indexed says that its one record for the index has been sent.
	indexed bool
}

// Check reads a whole file, and refuses one that is cut short, damaged or of a newer format.
func Check(ctx context.Context, file io.ReadSeeker, progress func()) (*Plan, error) {
	p := &Plan{file: file, threads: map[threadKey]thread{}}
	err := read(file, func(r Record) error {
		if p.Records++; p.Records%1024 == 0 {
			progress()
		}
		return errors.Join(p.note(r), ctx.Err())
	})
	if err != nil {
		return nil, err
	}
	for _, t := range p.threads {
		switch {
		case t.deleted:
		case t.gap:
			return nil, errDamaged
		case t.last > 0:
			p.Threads++
		}
	}
	return p, nil
}

func (p *Plan) note(r Record) error {
	switch r.Kind {
	case Goal, Ledger, Cell, Runs, CountedRuns, BlobPart, Result, Document:
		return nil
	case Lacks:
		lost, err := protocol.Parse[protocol.Damage]("the backup's list of what it lacks", r.Data)
		p.Lacks = append(p.Lacks, lost)
		return err
	case Events, Ended, Unsure, Deleted:
	default:
		return errDamaged
	}
	key := keyOf(r.Thread)
	t := p.threads[key]
	switch last := int32(r.Last); {
	case r.Kind == Deleted:
		t.deleted = true
	case r.Kind == Events:
		t.gap, t.last = t.gap || int32(r.First) > t.last+1, max(t.last, last)
	case last > t.listed || last == t.listed && int32(len(r.Data)) > t.size:
		t.listed, t.size = last, int32(len(r.Data))
	}
	p.threads[key] = t
	return nil
}

// Send hands over, once, the pages to restore, each with the count of the file's records that are
// done. Queued goals go last, since whether they start a thread depends on those that exist.
func (p *Plan) Send(send func(page []byte, done int) error) error {
	var page Page
	done, weight := 0, 0
	flush := func() error {
		weight = 0
		return send(page.Take(), done)
	}
	add := func(r Record) error {
		// These take a node far longer to restore than their size suggests.
		if page.Add(r); r.Kind != Events && r.Kind != Result && r.Kind != Ended && r.Kind != Deleted {
			weight++
		}
		if page.Full() || weight == mostSlowRecords {
			return flush()
		}
		return nil
	}
	err := read(p.file, func(r Record) error {
		if r.Kind == Goal {
			return nil
		}
		if done++; !p.keeps(&r) {
			return nil
		}
		return add(r)
	})
	if err == nil {
		err = flush()
	}
	if err != nil {
		return err
	}
	err = read(p.file, func(r Record) error {
		if r.Kind != Goal {
			return errEnough
		}
		done++
		return add(r)
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	return flush()
}

const mostSlowRecords = 500

// keeps drops what belongs to a deleted thread or came after the cut, and gives each thread one record for the index.
func (p *Plan) keeps(r *Record) bool {
	if r.Thread == "" {
		return r.Kind != Lacks
	}
	key := keyOf(r.Thread)
	t := p.threads[key]
	if t.deleted != (r.Kind == Deleted) || !t.deleted && t.last == 0 {
		return false
	}
	switch r.Kind {
	case Result:
		return r.Last <= int(t.last)
	case Ended, Unsure, Deleted:
		if t.indexed || !t.deleted && (r.Last != int(t.listed) || len(r.Data) != int(t.size)) {
			return false
		}
		t.indexed = true
		if p.threads[key] = t; r.Kind == Ended && t.listed > t.last {
			*r = Record{Kind: Unsure, Thread: r.Thread}
		}
	default:
	}
	return true
}
