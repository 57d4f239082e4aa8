package index

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/skein/skein/protocol"
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// seal appends a checksum of the key and the value, since the engine has none for its pages.
func seal(key, value []byte) []byte {
	return le.AppendUint32(value, crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value))
}

func checksumOf(sealed []byte) uint32 { return le.Uint32(sealed[len(sealed)-4:]) }

// unseal checks a value and returns it without its checksum. Like the engine, it panics on damage; see file.guard.
func unseal(key, sealed []byte) reader {
	end := len(sealed) - 4
	if end < 0 || crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, sealed[:end]) != checksumOf(sealed) {
		panic("a value is missing or does not match its checksum")
	}
	return sealed[:end]
}

// writer appends the fields of a value, and reader takes them in the same order.
type (
	writer []byte
	reader []byte
)

func (w *writer) int(n int64)     { *w = binary.AppendVarint(*w, n) }
func (w *writer) fixed(n int64)   { *w = le.AppendUint64(*w, uint64(n)) }
func (w *writer) float(f float64) { w.fixed(int64(math.Float64bits(f))) }

func (w *writer) bytes(b []byte) {
	w.int(int64(len(b)))
	*w = append(*w, b...)
}

func (w *writer) bool(b bool) {
	if *w = append(*w, 0); b {
		(*w)[len(*w)-1] = 1
	}
}

func (w *writer) usage(u protocol.Usage) {
	w.int(int64(u.InputTokens))
	w.int(int64(u.OutputTokens))
	w.int(int64(u.CachedTokens))
	w.float(u.USD)
	w.bool(u.Unpriced)
	w.bool(u.Estimated)
}

func (r *reader) take(size int) (b []byte) {
	b, *r = (*r)[:size], (*r)[size:]
	return b
}

func (r *reader) int() int64 {
	n, size := binary.Varint(*r)
	r.take(size)
	return n
}

func (r *reader) fixed() int64   { return int64(le.Uint64(r.take(8))) }
func (r *reader) float() float64 { return math.Float64frombits(uint64(r.fixed())) }
func (r *reader) bytes() []byte  { return r.take(int(r.int())) }
func (r *reader) bool() bool     { return r.take(1)[0] == 1 }

func (r *reader) usage() protocol.Usage {
	return protocol.Usage{
		InputTokens: int(r.int()), OutputTokens: int(r.int()), CachedTokens: int(r.int()),
		USD: r.float(), Unpriced: r.bool(), Estimated: r.bool(),
	}
}
