package lineedit

import (
	"bufio"
	"bytes"
	"strings"
	"unicode"

	"github.com/nyaosorg/go-readline-ny/keys"
)

const (
	// The terminal sends these around pasted text, once it has been asked to.
	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
	// longestSequence ends an escape sequence that has no final byte.
	longestSequence = 32
)

// key is one key press, or one paste.
type key struct {
	code keys.Code
	// pasted is set if code is pasteStart.
	pasted string
}

// aliases holds the other codes that terminals send for a key.
var aliases = map[string]keys.Code{
	"\x1bOA": keys.Up, "\x1bOB": keys.Down, "\x1bOC": keys.Right, "\x1bOD": keys.Left,
	"\x1bOH": keys.Home, "\x1b[1~": keys.Home, "\x1b[7~": keys.Home,
	"\x1bOF": keys.End, "\x1b[4~": keys.End, "\x1b[8~": keys.End,
	"\x1b[1;3C": keys.AltF, "\x1b[1;3D": keys.AltB,
	"\n": newline, "\x1b\r": newline, "\t": tab,
}

var toStandIns = strings.NewReplacer("\r\n", newline, "\r", newline, "\n", newline, "\t", tab)

// readKey waits for a key. Of a paste it keeps just over limit bytes, so that the caller can tell that it is too long.
func readKey(in *bufio.Reader, limit int) (key, error) {
	first, _, err := in.ReadRune()
	code := string(first)
	switch {
	case err != nil:
		return key{}, err
	case first == '\r' && in.Buffered() > 0:
		// Nobody types that fast, so this is a paste from a terminal that does not mark them.
		if next, _ := in.Peek(1); next[0] == '\n' {
			_, _ = in.Discard(1) // it is buffered
		}
		if next, _ := in.Peek(min(in.Buffered(), 1)); len(next) > 0 && (next[0] >= ' ' || unicode.IsSpace(rune(next[0]))) {
			code = newline
		}
	case first == '\x1b':
		if code, err = readSequence(in); err == nil && code == pasteStart {
			return readPaste(in, limit)
		}
	}
	if alias, known := aliases[code]; known {
		return key{code: alias}, err
	}
	return key{code: keys.Code(code)}, err
}

// readSequence reads what follows an escape: a control sequence, or a key with Alt.
func readSequence(in *bufio.Reader) (string, error) {
	next, _, err := in.ReadRune()
	switch {
	case next == '\x1b':
		return "\x1b", in.UnreadRune()
	case string(next) == string(keys.CtrlC):
		return string(next), nil
	}
	sequence := "\x1b" + string(next)
	for more := next == '[' || next == 'O'; more && err == nil && len(sequence) < longestSequence; more = next < '@' && next >= ' ' {
		next, _, err = in.ReadRune()
		sequence += string(next)
	}
	return sequence, err
}

func readPaste(in *bufio.Reader, limit int) (key, error) {
	var text []byte
	for !bytes.HasSuffix(text, []byte(pasteEnd)) {
		next, err := in.ReadByte()
		if err != nil {
			return key{}, err
		}
		if text = append(text, next); len(text) > limit+2*len(pasteEnd) {
			text = append(text[:limit+1], text[limit+2:]...)
		}
	}
	return key{code: pasteStart, pasted: string(text[:len(text)-len(pasteEnd)])}, nil
}
