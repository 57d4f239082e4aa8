package projections

import (
	"errors"
	"testing"

	"github.com/skein/skein/protocol"
)

// FuzzPosition holds that an id is refused as invalid, or is a position that survives another trip and fits any text.
func FuzzPosition(f *testing.F) {
	for _, id := range []string{"", "7", "7-3-1", "9-9-0-1-2-4294967295-3-5", "3-7", "1-", "-1", "4294967296", "1-1-1-1-1-1-1-1-1"} {
		f.Add(id, "Hé y")
	}
	f.Fuzz(func(t *testing.T, id, text string) {
		p, err := ParsePosition(id)
		if err != nil {
			if !errors.Is(err, protocol.ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		if again, err := ParsePosition(p.String()); err != nil || again != p || p.turn > p.Seq {
			t.Fatalf("%q is %+v, and then %+v: %v", id, p, again, err)
		}
		if (p.text.starts(text) && p.text.bytes > len(text)) || (p.reasoning.startsReasoning(text) && p.reasoning.bytes > len(text)) {
			t.Fatalf("%q has more than all of %q", id, text)
		}
	})
}
