package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Page is some whole lines of a file.
type Page struct {
	Text string
	// Next is the number of the line that follows, or 0 at the file's end.
	Next int
}

// Read returns up to count lines from line first, counted from 1. It stops
// before the line that would take it past size bytes, unless that is the first.
func (w *Workspace) Read(ctx context.Context, path string, first, count, size int) (_ Page, err error) {
	defer func() { err = explain(path, err) }()
	file, _, _, err := w.open(path)
	if err != nil {
		return Page{}, err
	}
	defer file.Close()

	var text strings.Builder
	var last, next int
	var invalid error
	err = eachLine(ctx, file, func(number int, line string) bool {
		switch last = number; {
		case number < first:
		case number > first && (number-first >= count || text.Len()+len(line) > size):
			next = number
		case !utf8.ValidString(line):
			invalid = fmt.Errorf("line %d: %w", number, errNotUTF8)
		default:
			text.WriteString(line)
		}
		return next == 0 && invalid == nil
	})
	if invalid != nil {
		return Page{}, invalid
	}
	if err == nil && first > max(last, 1) {
		err = fmt.Errorf("there is no line %d; the last is %d", first, last)
	}
	return Page{Text: text.String(), Next: next}, err
}

// Check returns why there is nothing to read at path, or nil.
func (w *Workspace) Check(path string) error {
	at, err := w.locate(path, false)
	if err == nil {
		defer at.parent.Close()
		_, err = w.stat(at.parent, at.name)
	}
	return explain(path, err)
}

// List returns a folder's entries, sorted. A folder's name ends in "/".
func (w *Workspace) List(path string) (_ []string, err error) {
	defer func() { err = explain(path, err) }()
	at, err := w.locate(path, false)
	if err != nil {
		return nil, err
	}
	defer at.parent.Close()
	folder, err := w.openFolder(at.parent, at.name)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	entries, err := fs.ReadDir(folder.FS(), ".")
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		switch _, err := w.stat(folder, entry.Name()); {
		case errors.Is(err, errHidden):
		case entry.IsDir():
			names = append(names, oneLine(entry.Name())+"/")
		default:
			names = append(names, oneLine(entry.Name()))
		}
	}
	return names, nil
}

// oneLine quotes a name that could pass for several.
func oneLine(name string) string {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}
