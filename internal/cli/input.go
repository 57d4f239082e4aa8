package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skein/skein/protocol"
)

// readText reads text as people save it: with a byte-order mark or CRLF, or neither.
func readText(name string, r io.Reader, limit int) (string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	switch {
	case err != nil:
		return "", usagef("cannot read %s: %w", name, err)
	case len(data) > limit:
		return "", fmt.Errorf("%s is over the limit of %d bytes", name, limit)
	case !utf8.Valid(data):
		return "", usagef("%s is not UTF-8 text; save it as UTF-8", name)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), nil
}

func readFile(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", usageError{err}
	}
	defer file.Close()
	return readText(path, file, limit)
}

func (a *app) readStdin(ctx context.Context, limit int) (string, error) {
	if isTerminal(os.Stdin) {
		a.log.note("Reading stdin; end with Ctrl-D.")
	}
	select {
	case read := <-inBackground(func() (string, error) { return readText("stdin", os.Stdin, limit) }):
		return read.value, read.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// outcome is what a function returned.
type outcome[T any] struct {
	value T
	err   error
}

func inBackground[T any](work func() (T, error)) <-chan outcome[T] {
	done := make(chan outcome[T], 1)
	go func() {
		value, err := work()
		done <- outcome[T]{value, err}
	}()
	return done
}

// text returns an argument, or stdin if it is "-".
func (a *app) text(ctx context.Context, arg string) (string, error) {
	if !utf8.ValidString(arg) {
		return "", usagef("the text %.40q is not UTF-8; set the terminal to UTF-8", arg)
	}
	if arg != "-" {
		return arg, nil
	}
	text, err := a.readStdin(ctx, protocol.MaxGoalBytes)
	return strings.TrimRight(text, "\n"), err
}

// maxIDBytes is room for millions of ids.
const maxIDBytes = 64 << 20

// ids returns the ids among the arguments, with those on stdin for "-", each
// once. It reads them all first, so that a bad one is found before any is acted on.
func (a *app) ids(ctx context.Context, args []string) ([]string, error) {
	if i := slices.Index(args, "-"); i >= 0 {
		text, err := a.readStdin(ctx, maxIDBytes)
		if err != nil {
			return nil, err
		}
		args = slices.Concat(args[:i], strings.Fields(text), args[i+1:])
	}
	var ids []string
	seen := map[string]bool{}
	for _, id := range args {
		if err := protocol.CheckID(id); err != nil {
			return nil, usageError{err}
		}
		if !seen[id] {
			ids, seen[id] = append(ids, id), true
		}
	}
	return ids, nil
}
