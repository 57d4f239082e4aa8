package faults

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skein/skein/e2e/rig"
)

// damage rewrites the newest file of messages of each stream.
func (s *site) damage(change func([]byte) []byte) {
	damaged := 0
	for _, stream := range rig.Must(filepath.Glob(s.Path("data/nats/jetstream/*/streams/*"))) {
		blocks := rig.Must(filepath.Glob(filepath.Join(stream, "msgs", "*.blk")))
		if len(blocks) == 0 {
			continue
		}
		newest := slices.MaxFunc(blocks, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
		if data := rig.Must(os.ReadFile(newest)); len(data) > 0 {
			rig.Check(s.t, os.WriteFile(newest, change(data), 0o600))
			damaged++
		}
	}
	if damaged < 4 {
		s.t.Fatalf("only %d streams have files", damaged)
	}
}

func TestATornLastWrite(t *testing.T) {
	t.Parallel()
	// A write that power cut short was never acknowledged, and lies after all that was.
	// One that is damaged later may have been, and only its own thread may suffer.
	for name, test := range map[string]struct {
		change    func([]byte) []byte
		lastWhole bool
	}{
		"half a record": {func(b []byte) []byte { return append(b, b[:25]...) }, true},
		"zeros":         {func(b []byte) []byte { return append(b, make([]byte, 4096)...) }, true},
		"cut":           {func(b []byte) []byte { return b[:len(b)-5] }, false},
		"garbled":       {func(b []byte) []byte { return append(b[:len(b)-12], bytes.Repeat([]byte{0xa5}, 12)...) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "", "").up()
			nc := s.Conn()
			var whole []string
			for i := range 4 {
				id := fmt.Sprint("before-", i)
				rig.Check(t, enqueue(nc, id, rig.Patience))
				s.must(s.c.Wait(s.ctx(), id))
				whole = append(whole, id)
			}
			s.Stop()
			s.up()
			rig.Check(t, enqueue(s.Conn(), "last", rig.Patience))
			s.must(s.c.Wait(s.ctx(), "last"))
			s.until("it is flushed, and so the last of each stream", func() bool { return rig.Must(s.c.Status(s.ctx())).Partitions[0].Lag == 0 })
			if test.lastWhole {
				whole = append(whole, "last")
			} else {
				s.mayBeDamaged = "last"
			}
			s.Kill()
			s.damage(test.change)
			s.up()
			rig.Check(t, enqueue(s.Conn(), "after", rig.Patience))
			s.must(s.c.Wait(s.ctx(), "after"))
			s.Kill()
			s.up()
			s.audit(append(whole, "after")...)
			contains(t, s.Skein("threads", "--ids"), append(whole, "after")...)
		})
	}
}
