package index

import (
	"bytes"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skein/skein/protocol"
)

// Words returns what a search needs besides a thread's preview: its goal and its answer, each if a preview may cut it.
// Given a preview, it is not empty if the record should have words.
func Words(t *protocol.Thread) (words string) {
	for _, text := range [...]string{t.Goal, t.Answer} {
		if len(text) > protocol.PreviewBytes-utf8.UTFMax {
			words += protocol.Cut(text, protocol.SearchedBytes) + " "
		}
	}
	return words
}

// searchWords splits a search into words in lower case, without the quotes and commas that people put around them.
func searchWords(search string) [][]byte {
	words := bytes.Fields([]byte(strings.ToLower(search)))
	for i, word := range words {
		if bare := bytes.Trim(word, `"'“”‘’,`); len(bare) > 0 {
			words[i] = bare
		}
	}
	return words
}

// distinctWords returns each word of a text once, in lower case. A search finds the same in both, as it has no phrases.
func distinctWords(text string) []byte {
	words, seen := make([]byte, 0, len(text)), map[string]bool{}
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		if !seen[word] {
			seen[word], words = true, append(append(words, word...), ' ')
		}
	}
	return words
}

// signature is a Bloom filter of the four-byte pieces of some words. It lets a search skip most threads without reading their words.
type signature []byte

func newSignature(words []byte) signature {
	s := make(signature, (len(words)+3)/4)
	for word := range bytes.FieldsSeq(words) {
		for at, bit := range s.bits(word) {
			s[at] |= bit
		}
	}
	return s
}

// bits visits the bit of each piece of a word.
func (s signature) bits(word []byte) iter.Seq2[uint64, byte] {
	return func(yield func(at uint64, bit byte) bool) {
		for ; len(word) >= 4; word = word[1:] {
			n := uint64(le.Uint32(word)*0x9e3779b1) * uint64(8*len(s)) >> 32
			if !yield(n/8, 1<<(n%8)) {
				return
			}
		}
	}
}

// mayHave reports false only if no word contains this one.
func (s signature) mayHave(word []byte) bool {
	if len(s) == 0 {
		return false
	}
	for at, bit := range s.bits(word) {
		if s[at]&bit == 0 {
			return false
		}
	}
	return true
}

// hasWords reports whether each word occurs in a thread's preview, or in the words of its record.
func (t *tables) hasWords(r *row, words [][]byte) bool {
	if slices.ContainsFunc(words, func(word []byte) bool { return !bytes.Contains(r.words, word) && !r.signature.mayHave(word) }) {
		return false
	}
	var stored []byte
	for _, word := range words {
		if bytes.Contains(r.words, word) {
			continue
		}
		if stored == nil {
			stored = t.wordsOf(r.key)
		}
		if !bytes.Contains(stored, word) {
			return false
		}
	}
	return true
}

func (t *tables) wordsOf(key []byte) []byte {
	value := t.words.Get(key)
	t.touch(len(value) + randomRead/4) // a search reads neighbours
	return unseal(key, value)
}
