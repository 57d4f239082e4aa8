package backup

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// FuzzPage holds that a page is refused as damaged or survives another trip, and that a file
// which holds it is refused once it is cut short or has a changed byte.
func FuzzPage(f *testing.F) {
	var sample Page
	sample.Add(Record{Kind: Events, Thread: "t", First: 1, Last: 300, Data: []byte("{}")})
	sample.Add(Record{Kind: BlobPart, Name: "hash", Last: 1 << 20})
	f.Add(sample.data, uint16(21), byte(3))
	f.Add(sample.data, uint16(26), byte(0x80))
	f.Add(sample.data[:5], uint16(0), byte(1))
	f.Fuzz(func(t *testing.T, data []byte, at uint16, flip byte) {
		records, err := Records(s2.Encode(nil, data))
		if err != nil {
			if !errors.Is(err, protocol.ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		var page Page
		for _, record := range records {
			page.Add(record)
		}
		var file bytes.Buffer
		w := NewWriter(&file, events.Format)
		if err := errors.Join(w.Add(page.Take()), w.Close()); err != nil {
			t.Fatal(err)
		}
		var again []Record
		keep := func(r Record) error { again = append(again, r); return nil }
		if err := read(bytes.NewReader(file.Bytes()), keep); err != nil || !reflect.DeepEqual(again, records) {
			t.Fatalf("%+v reads back as %+v: %v", records, again, err)
		}
		i, changed := int(at)%file.Len(), slices.Clone(file.Bytes())
		changed[i] ^= max(flip, 1)
		for _, damaged := range [][]byte{changed, file.Bytes()[:i], append(file.Bytes(), flip)} {
			if err := read(bytes.NewReader(damaged), keep); !errors.Is(err, protocol.ErrInvalid) {
				t.Fatalf("a file that is damaged at byte %d gives %v", i, err)
			}
		}
	})
}
