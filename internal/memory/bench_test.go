package memory

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// BenchmarkLargeMemory has 100,000 documents of 65 words in one scope. As in
// prose, the nth commonest of 50,000 words is about 1/n as frequent as the first.
func BenchmarkLargeMemory(b *testing.B) {
	const documents = 100_000
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, 50_000)
	text := func(words int) string {
		var s strings.Builder
		for range words {
			fmt.Fprintf(&s, "w%d ", zipf.Uint64())
		}
		return s.String()
	}
	data, dir := b.TempDir(), b.TempDir()
	nc, stop := serve(b, natsconf.Config{Dir: data})
	writer := open(b, nc, Options{})
	writer.Close() // it stores the documents, but need not index them
	var ids []string
	for i := range documents {
		ids = append(ids, add(b, writer, by(fmt.Sprint("t", i), note(text(5), text(60))))...)
	}
	ready := func() *Memory {
		m := open(b, nc, Options{Dir: dir})
		for m.caughtUp(b.Context()) != nil {
			b.Log("still indexing")
		}
		return m
	}

	b.Run("rebuild", func(b *testing.B) {
		for b.Loop() {
			check(os.RemoveAll(dir))
			ready().Close()
		}
	})
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			ready().Close()
		}
	})
	m := ready()
	for _, c := range [][2]string{
		{"rare words", "w9000 w20000"}, {"commonest words", "w0 w1 w2 w3 w4"}, {"a goal", text(20)}, {"2 MB", text(450_000)},
	} {
		b.Run("search/"+c[0], func(b *testing.B) {
			for b.Loop() {
				if len(must(m.Search(b.Context(), protocol.MemoryQuery{Query: c[1]}))) == 0 {
					b.Fatal("found nothing")
				}
			}
		})
	}
	b.Run("add and find", func(b *testing.B) {
		for b.Loop() {
			add(b, m, note(text(5), text(60)))
			check(m.caughtUp(b.Context()))
		}
	})
	erased := 0
	b.Run("erase a document", func(b *testing.B) {
		for b.Loop() {
			erased++
			check(m.Delete(b.Context(), ids[erased-1:erased]))
		}
	})
	m.Close()
	stop()
	for _, c := range [][2]string{{"empty", b.TempDir()}, {"full", data}} {
		b.Run("start the server/"+c[0], func(b *testing.B) {
			for b.Loop() {
				_, stop := serve(b, natsconf.Config{Dir: c[1]})
				b.StopTimer()
				stop()
				b.StartTimer()
			}
		})
	}
}
