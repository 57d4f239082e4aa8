package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
)

// status is an exit status. As an error, it means that the command has already printed its message.
type status int

const (
	statusFailed  status = 1
	statusUsage   status = 2
	statusPending status = 3
)

func (s status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is a fault in what the user typed, found before any node was asked.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func misuse(err error) error {
	command := "skein"
	if parse := new(kong.ParseError); errors.As(err, &parse) && parse.Context != nil {
		command = parse.Context.Model.Name
		if selected := parse.Context.Selected(); selected != nil {
			command = selected.FullPath()
		}
	}
	return usagef("%w\nSee `%s --help`.", err, command)
}

// exit reports how a command ended, and returns its exit status.
func (a *app) exit(ctx context.Context, err error) int {
	a.log.live(nil)
	if err == nil {
		err = a.out.failure()
	}
	var (
		explained   status
		interrupted interruption
	)
	switch {
	case err == nil:
		return 0
	case errors.As(err, &explained):
		return int(explained)
	case errors.As(context.Cause(ctx), &interrupted):
		return interrupted.status()
	case errors.Is(a.out.failure(), syscall.EPIPE):
		return interruption{syscall.SIGPIPE}.status()
	}
	a.log.line(red.of("skein: "), plain.of(err.Error()))
	if errors.As(err, new(usageError)) || errors.Is(err, skein.ErrConfig) || lacksModel(err) {
		return int(statusUsage)
	}
	return int(statusFailed)
}

// lacksModel reports whether a goal was refused because no model is configured.
func lacksModel(err error) bool {
	return errors.Is(err, client.ErrInvalid) && strings.HasPrefix(err.Error(), "no model")
}
