package backup

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// fileOf gives each record a page.
func fileOf(t *testing.T, records ...Record) []byte {
	var file bytes.Buffer
	var page Page
	w := NewWriter(&file, events.Format)
	for _, r := range records {
		page.Add(r)
		if err := w.Add(page.Take()); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func check(t *testing.T, file []byte) (*Plan, error) {
	return Check(t.Context(), bytes.NewReader(file), func() {})
}

func TestEveryCutAndEveryChangedBitIsRefused(t *testing.T) {
	file := fileOf(t, Record{Kind: Events, Thread: "a", First: 1, Last: 3, Data: []byte("events")}, Record{Kind: Ended, Thread: "a", Last: 3})
	if _, err := check(t, file); err != nil {
		t.Fatal(err)
	}
	for i := range file {
		if _, err := check(t, file[:i]); !errors.Is(err, protocol.ErrInvalid) {
			t.Errorf("cut at %d: %v", i, err)
		}
		for bit := range 8 {
			changed := slices.Clone(file)
			changed[i] ^= 1 << bit
			if _, err := check(t, changed); !errors.Is(err, protocol.ErrInvalid) {
				t.Errorf("bit %d of byte %d: %v", bit, i, err)
			}
		}
	}
}

func TestRecordsThatNoNodeWritesAreRefused(t *testing.T) {
	for _, r := range []Record{{Kind: 'z'}, {Kind: Result, Thread: "a.>"}, {Kind: Events, Thread: "gap", First: 2, Last: 2}} {
		if _, err := check(t, fileOf(t, r)); !errors.Is(err, protocol.ErrInvalid) {
			t.Errorf("%+v: %v", r, err)
		}
	}
}

func TestWhatCameAfterTheCutIsLeftOut(t *testing.T) {
	plan, err := check(t, fileOf(t,
		Record{Kind: Goal, Thread: "queued"},
		Record{Kind: Events, Thread: "ended", First: 1, Last: 5},
		Record{Kind: Events, Thread: "went-on", First: 1, Last: 2},
		Record{Kind: Events, Thread: "half-erased", First: 4, Last: 6},
		Record{Kind: BlobPart},
		Record{Kind: BlobPart, Thread: "later"},
		Record{Kind: Result, Thread: "ended", Last: 5},
		Record{Kind: Result, Thread: "went-on", Last: 9},
		Record{Kind: Document, Thread: "half-erased"},
		Record{Kind: Unsure, Thread: "ended", Last: 1},
		Record{Kind: Ended, Thread: "ended", Last: 5},
		Record{Kind: Ended, Thread: "ended", Last: 5},
		Record{Kind: Ended, Thread: "went-on", Last: 9},
		Record{Kind: Ended, Thread: "later", Last: 5},
		Record{Kind: Ended, Thread: "half-erased", Last: 6},
		Record{Kind: Deleted, Thread: "half-erased"},
		Record{Kind: Deleted, Thread: "half-erased"},
	))
	if err != nil {
		t.Fatal(err)
	}
	var sent []string
	err = plan.Send(func(page []byte, _ int) error {
		records, err := Records(page)
		for _, r := range records {
			sent = append(sent, fmt.Sprintf("%c:%s", r.Kind, r.Thread))
		}
		return err
	})
	want := []string{"e:ended", "e:went-on", "b:", "r:ended", "p:ended", "?:went-on", "x:half-erased", "g:queued"}
	if err != nil || !slices.Equal(sent, want) || plan.Threads != 2 {
		t.Errorf("%d threads and %v, %v; want 2 and %v", plan.Threads, sent, err, want)
	}
}
