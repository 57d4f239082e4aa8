package index

import (
	"bytes"
	"cmp"
)

// Entry is what is known of an id. It is zero for one that is free.
type Entry struct {
	Taken, Deleted bool
	// Seq is that of the thread's preview. It is zero for a thread that is deleted, or has no state yet.
	Seq int
	// HasWords says that the record at Seq has words.
	HasWords bool
	// Packs lists, in order, those that hold the thread's other records or once did.
	Packs []uint64
	// DeletedIn is the latest pack that holds its deletion, or zero.
	DeletedIn uint64

	created int64
}

func (e Entry) encode() []byte {
	w := make(writer, 0, 32)
	w.bool(e.Deleted)
	w.int(int64(e.Seq))
	w.bool(e.HasWords)
	w.fixed(e.created)
	w.int(int64(e.DeletedIn))
	var last uint64
	for _, pack := range e.Packs {
		w.int(int64(pack - last))
		last = pack
	}
	return w
}

// entry also returns the stored value's checksum. An id counts as free only if
// the entries on both sides of its place are sound, since a damaged key could hide it.
func (t *tables) entry(id string) (Entry, uint32) {
	t.touch(randomRead)
	cursor := t.ids.Cursor()
	key, value := cursor.Seek([]byte(id))
	if key == nil || string(key) != id {
		if key != nil {
			unseal(key, value)
		}
		before, value := cursor.Prev()
		if before != nil {
			unseal(before, value)
		}
		if key != nil && string(key) < id || before != nil && string(before) >= id {
			panic("the ids are out of order")
		}
		return Entry{}, 0
	}
	r := unseal(key, value)
	e := Entry{Taken: true, Deleted: r.bool(), Seq: int(r.int()), HasWords: r.bool(), created: r.fixed(), DeletedIn: uint64(r.int())}
	for pack := uint64(0); len(r) > 0; {
		pack += uint64(r.int())
		e.Packs = append(e.Packs, pack)
	}
	return e, checksumOf(value)
}

// preview returns a copy of a listed thread's record.
func (t *tables) preview(key []byte) []byte {
	t.touch(randomRead)
	return bytes.Clone(unseal(key, t.previews.Get(key)))
}

// IDs returns the next few committed ids after one, in order, and none at the end.
func (x *Index) IDs(after string) (ids []string, err error) {
	err = x.file.view(func(t *tables) error {
		cursor := t.ids.Cursor()
		for key, value := cursor.Seek([]byte(after + "\x00")); key != nil && len(ids) < BatchSize; key, value = cursor.Next() {
			unseal(key, value)
			ids = append(ids, string(key))
		}
		return nil
	})
	return ids, err
}

// Check finds ids and segments that are lost, which no checksum of a single value would show.
func (x *Index) Check() error {
	return x.file.view(func(t *tables) error {
		want := t.state()
		var sum uint32
		ids := t.ids.Cursor()
		for key, value := ids.First(); key != nil; key, value = ids.Next() {
			t.touch(randomRead / 64) // a page has about so many
			unseal(key, value)
			sum += checksumOf(value)
		}
		rows := 0
		segments := t.segments.Cursor()
		for key, value := segments.First(); key != nil; key, value = segments.Next() {
			rows += t.segment(key, value).rows
		}
		if sum != want.IDSum || rows != want.Rows {
			panic("ids or segments are missing")
		}
		return nil
	})
}

// CheckRows is Check, and also reads every row.
func (x *Index) CheckRows() error {
	return cmp.Or(x.Check(), x.file.view(func(t *tables) error {
		segments := t.segments.Cursor()
		for key, value := segments.First(); key != nil; key, value = segments.Next() {
			s := t.segment(key, value)
			t.eachRow(&s, func(*row) {})
		}
		return nil
	}))
}
