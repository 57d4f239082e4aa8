package redact

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Encoders disagree on what to escape, so a secret is looked for in the text
// with its escapes undone. The text need not be JSON: it may only quote some.

// unescape undoes JSON's escapes, each of which is longer than its character.
func unescape(text string) string {
	before, char, width := nextEscape(text)
	if width == 0 {
		return text
	}
	plain := make([]byte, 0, len(text))
	for width > 0 {
		plain = utf8.AppendRune(append(plain, text[:before]...), char)
		text = text[before+width:]
		before, char, width = nextEscape(text)
	}
	return string(append(plain, text...))
}

// escapedSpans turns ordered spans of unescape(text) into spans of text.
func escapedSpans(text string, spans []span) []span {
	if len(spans) == 0 {
		return nil
	}
	var raw, plain int // the same place in both texts
	before, char, width := nextEscape(text)
	locate := func(offset int) int {
		for width > 0 && plain+before < offset {
			raw, plain = raw+before+width, plain+before+utf8.RuneLen(char)
			before, char, width = nextEscape(text[raw:])
		}
		return raw + offset - plain
	}
	for i, s := range spans {
		spans[i] = span{locate(s.start), locate(s.end)}
	}
	return spans
}

// nextEscape finds the first escape: the bytes before it, its character, and its width, which is 0 if there is none.
func nextEscape(text string) (before int, char rune, width int) {
	for ; ; before++ {
		i := strings.IndexByte(text[before:], '\\')
		if before += i; i < 0 || before+1 == len(text) {
			return 0, 0, 0
		}
		if i := strings.IndexByte(`"\/bfnrt`, text[before+1]); i >= 0 {
			return before, rune("\"\\/\b\f\n\r\t"[i]), 2
		}
		first, ok := codeUnit(text[before:])
		switch {
		case !ok:
		case !utf16.IsSurrogate(first):
			return before, first, unitWidth
		default:
			second, _ := codeUnit(text[before+unitWidth:])
			if pair := utf16.DecodeRune(first, second); pair != utf8.RuneError {
				return before, pair, 2 * unitWidth
			}
		}
	}
}

const unitWidth = len(`\u0000`)

func codeUnit(text string) (rune, bool) {
	if len(text) < unitWidth || !strings.HasPrefix(text, `\u`) {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:unitWidth], 16, 16)
	return rune(unit), err == nil
}
