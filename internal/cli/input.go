package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skein/skein/internal/text/plaintext"
	"github.com/skein/skein/protocol"
)

// asUsage turns unreadable text into a usage error. Text that is too long stays a refusal, as it would be from a node.
func asUsage[T any](text T, err error) (T, error) {
	if err != nil && !errors.As(err, new(plaintext.TooLongError)) {
		err = usageError{err}
	}
	return text, err
}

func readFile(path string, limit int) (string, error) {
	return asUsage(plaintext.ReadFile(path, limit))
}

func (a *app) readStdin(ctx context.Context, limit int) (string, error) {
	if isTerminal(os.Stdin) {
		a.log.note("Reading stdin; end with Ctrl-D.")
	}
	select {
	case read := <-inBackground(func() (string, error) { return plaintext.Read("stdin", os.Stdin, limit) }):
		return asUsage(read.value, read.err)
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
