package store

import (
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"

	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

// A pack is a message of the index: compressed lines of records, all of one partition.
// Deletions are in packs of their own, which are never rewritten and expire as a whole.
const packBytes = 256 << 10

// recordOf cuts a thread down to what a page of threads holds, and the words that a search needs besides.
func recordOf(id string, t protocol.Thread) index.Record {
	record := index.Record{ID: id, Thread: &t, Words: index.Words(&t)}
	for _, text := range [...]*string{&t.Goal, &t.Answer, &t.Detail, &t.Reply, &t.Question} {
		*text = protocol.Cut(*text, protocol.PreviewBytes)
	}
	if t.Scored != nil {
		scored := *t.Scored
		scored.Note, scored.Expect = protocol.Cut(scored.Note, protocol.PreviewBytes), protocol.Cut(scored.Expect, protocol.PreviewBytes)
		t.Scored = &scored
	}
	t.Output, t.Approvals = nil, slices.Clone(t.Approvals)
	for i := range t.Approvals {
		a := &t.Approvals[i]
		a.Arguments, a.Preview = nil, protocol.Cut(a.Preview, protocol.PreviewBytes)
	}
	return record
}

// eachRecord visits the line of each record in a pack.
func eachRecord(pack *stored, visit func(line []byte) error) error {
	text, err := s2.Decode(nil, pack.Data)
	if err != nil {
		return damaged("message %d of the index: %w", pack.Sequence, err)
	}
	for line := range lines(text) {
		if err := visit(line); err != nil {
			return err
		}
	}
	return nil
}

func emptyPack() *nats.Msg { return message(indexSubject, s2.Encode(nil, nil)) }

type packWriter struct {
	text, deletions []byte
	packs           []*nats.Msg
}

// add takes a record's line with its newline. An empty line adds nothing.
func (w *packWriter) add(line []byte) {
	text := &w.text
	if index.RecordDeleted(line) {
		text = &w.deletions
	}
	if *text = append(*text, line...); len(*text) >= packBytes {
		w.finish()
	}
}

// finish returns all the packs so far.
func (w *packWriter) finish() []*nats.Msg {
	for _, text := range [...]*[]byte{&w.text, &w.deletions} {
		if len(*text) > 0 {
			w.packs, *text = append(w.packs, message(indexSubject, s2.Encode(nil, *text))), (*text)[:0]
		}
	}
	return w.packs
}

// finishWithOne is finish before a removal of packs. It returns at least one, so that none is removed before a later one is stored.
func (w *packWriter) finishWithOne() []*nats.Msg {
	if packs := w.finish(); len(packs) > 0 {
		return packs
	}
	return []*nats.Msg{emptyPack()}
}
