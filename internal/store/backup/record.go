// Package backup owns the form of a backup: its records, the pages that they
// travel in, and the file that holds the pages. It decides which of a file's
// records are restored. It reaches no node and reads no stored data.
package backup

import (
	"encoding/binary"

	"github.com/klauspost/compress/s2"

	"github.com/skein/skein/protocol"
)

// Kind says what a Record holds. The values are part of the format.
type Kind byte

// The kinds, in the order that a backup has them.
const (
	// Goal is a queued one. Thread is its default id.
	Goal Kind = 'g'
	// Ledger is an entry of the ledger Name.
	Ledger Kind = 'l'
	// Cell is the value of the cell Name, in a form that its owner has made fit for other data.
	Cell Kind = 'c'
	// Events is a message of the log, with a thread's events First to Last.
	Events Kind = 'e'
	// Runs is an array of runs that ended. CountedRuns is one that the supervisor's tally, which is a Cell, already has.
	CountedRuns Kind = 'n'
	Runs        Kind = 'u'
	// BlobPart is part First of the blob Name, which has Last bytes. A shared one has no Thread.
	BlobPart Kind = 'b'
	// Result is the thread as it settled at its event Last.
	Result Kind = 'r'
	// Document is one of memory. One that a person added has no Thread.
	Document Kind = 'd'
	// Ended is the index's record of a thread that had ended at its event Last.
	// Unsure stands for any other record: that thread's state must be folded from its events.
	Ended  Kind = 'p'
	Unsure Kind = '?'
	// Deleted keeps an id taken.
	Deleted Kind = 'x'
	// Lacks is a protocol.Damage: something that was lost before the backup was made.
	Lacks Kind = '!'
)

// Record is one piece of the stored data. None names a partition or a stream's sequence.
type Record struct {
	Kind         Kind
	Thread, Name string
	First, Last  int
	Data         []byte
}

// upgraded returns a record of a format as one of the present format. The index records
// of format 1 do not name a fork's origin, so they are made again from the thread's events.
func (r Record) upgraded(format int) Record {
	if format == 1 && r.Kind == Ended {
		return Record{Kind: Unsure, Thread: r.Thread, Last: r.Last}
	}
	return r
}

// pageBytes is the size at which a page is full. One record may take it up to mostPageBytes.
const (
	pageBytes     = 2 << 20
	mostPageBytes = pageBytes + protocol.MaxMessageBytes
)

// Page gathers records.
type Page struct{ data []byte }

// Add copies a record.
func (p *Page) Add(r Record) {
	b := append(p.data, byte(r.Kind)) //nolint:gocritic // it is assigned back below
	for _, n := range [...]int{r.First, r.Last, len(r.Thread), len(r.Name), len(r.Data)} {
		b = binary.AppendUvarint(b, uint64(n))
	}
	p.data = append(append(append(b, r.Thread...), r.Name...), r.Data...)
}

// Full reports whether the page should take no more.
func (p *Page) Full() bool { return len(p.data) >= pageBytes }

// Empty reports whether the page has no record.
func (p *Page) Empty() bool { return len(p.data) == 0 }

// Take returns the page, compressed, and empties it.
func (p *Page) Take() []byte {
	packed := s2.Encode(nil, p.data)
	p.data = p.data[:0]
	return packed
}

var errDamaged = protocol.ErrInvalid.Errorf("the backup is damaged: it has changed since it was written; use another copy")

// Records returns those of a page. Each one's Thread is empty or a valid id.
func Records(page []byte) ([]Record, error) {
	if size, err := s2.DecodedLen(page); err != nil || size > mostPageBytes {
		return nil, errDamaged
	}
	data, err := s2.Decode(nil, page)
	if err != nil {
		return nil, errDamaged
	}
	var records []Record
	for len(data) > 0 {
		r := Record{Kind: Kind(data[0])}
		data = data[1:]
		var thread, name, body int
		for _, field := range [...]*int{&r.First, &r.Last, &thread, &name, &body} {
			n, size := binary.Uvarint(data)
			if size <= 0 || n > 1<<28 {
				return nil, errDamaged
			}
			*field, data = int(n), data[size:]
		}
		if thread+name+body > len(data) {
			return nil, errDamaged
		}
		r.Thread, r.Name, data = string(data[:thread]), string(data[thread:thread+name]), data[thread+name:]
		r.Data, data = data[:body:body], data[body:]
		if r.Thread != "" && protocol.CheckID(r.Thread) != nil {
			return nil, errDamaged
		}
		records = append(records, r)
	}
	return records, nil
}
