package workspace

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skein/skein/internal/actions/redact"
)

const (
	// MaxTextBytes bounds one line of a file that is read, and the whole of a file that is changed.
	MaxTextBytes = 32 << 20
	sniffBytes   = 8 << 10
)

var (
	errBinary  = errors.New("it is a binary file, not text")
	errNotUTF8 = errors.New("it is not valid UTF-8, and its encoding is unknown, so its text would be damaged; convert it first, for example with iconv")
)

// decode drops a byte-order mark, and turns UTF-16 that has one into UTF-8. Other bytes stay as they are.
func decode(r io.Reader) (io.Reader, error) {
	text := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), sniffBytes)
	head, err := text.Peek(sniffBytes)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case isBinary(string(head)):
		return nil, errBinary
	}
	return text, nil
}

// eachLine calls visit with each line and its number until visit returns
// false. A line ends in "\n" if it had any ending. The lines of private keys are redacted.
func eachLine(ctx context.Context, file io.Reader, visit func(number int, line string) bool) error {
	text, err := decode(file)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, MaxTextBytes)
	searched := 0 // so that a long line is not searched again after each read
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := len(data)
		if i := bytes.IndexByte(data[searched:], '\n'); i >= 0 {
			end = searched + i + 1
		} else if !atEOF || end == 0 {
			searched = end
			return 0, nil, ctx.Err()
		}
		searched = 0
		return end, data[:end], ctx.Err()
	})
	number := 1
	var keys redact.KeyLines
	for ; lines.Scan(); number++ {
		line := lines.Bytes()
		if bytes.HasSuffix(line, []byte("\r\n")) {
			line = append(line[:len(line)-2], '\n')
		}
		if !visit(number, keys.Next(string(line))) {
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is over the limit of %d bytes", number, MaxTextBytes)
	}
	return lines.Err()
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// isBinary judges a file by its first sniffBytes, as Git does.
func isBinary(head string) bool { return strings.ContainsRune(head, 0) }
