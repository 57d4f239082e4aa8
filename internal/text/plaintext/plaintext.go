// Package plaintext reads text as people save it. It knows no file's format.
package plaintext

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// TooLongError is for text past the limit that its reader set.
type TooLongError struct {
	Name  string
	Limit int
}

func (e TooLongError) Error() string {
	return fmt.Sprintf("%s is over the limit of %d bytes", e.Name, e.Limit)
}

// Read reads what a person saved or typed, as UTF-8 with "\n" ending its lines.
// It takes UTF-16 after a byte-order mark too. Name is the source's, for errors.
func Read(name string, r io.Reader, limit int) (string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", name, err)
	}
	if len(data) > limit {
		return "", TooLongError{name, limit}
	}
	text, number := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", fmt.Errorf("%s:%d: the text is not UTF-8, or holds a NUL; save it as UTF-8", name, number)
		}
	}
	return text, nil
}

// ReadFile is Read for a file.
func ReadFile(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return Read(path, file, limit)
}
