package natsconf

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/skein/skein/internal/retry"
)

// meetingTime is how long a cluster's servers may take to find each other and elect a leader, before that is worth a warning.
const meetingTime = 10 * time.Second

// serverLog passes the server's log on to slog, keeps the first fatal error, and tells of writes that failed.
type serverLog struct {
	to      *slog.Logger
	fatal   chan error
	failed  chan<- struct{}
	started time.Time
}

func (l serverLog) log(level slog.Level, format string, args []any) {
	if level >= slog.LevelWarn && tellsOfFailedWrite(format, args) {
		retry.Wake(l.failed)
	}
	if time.Since(l.started) < meetingTime {
		level = levelAtStart(level, fmt.Sprintf(format, args...))
	}
	if l.to.Enabled(context.Background(), level) {
		l.to.Log(context.Background(), level, fmt.Sprintf(format, args...))
	}
}

// levelAtStart lowers the level of what a healthy server says while its peers are starting too.
func levelAtStart(level slog.Level, text string) slog.Level {
	switch {
	case strings.HasPrefix(text, "Waiting for routing"), strings.HasPrefix(text, "JetStream has not established contact"):
		return slog.LevelDebug
	case strings.HasPrefix(text, "Error trying to connect to route") && strings.HasSuffix(text, "connection refused"):
		return slog.LevelDebug
	}
	return level
}

func (l serverLog) Tracef(string, ...any) {}
func (l serverLog) Debugf(string, ...any) {}

func (l serverLog) Errorf(format string, args ...any) {
	if strings.HasSuffix(fmt.Sprintf(format, args...), `authentication error - User "`+string(route)+`"`) {
		format += "; check that every node has the same cluster secret"
	}
	l.log(slog.LevelError, format, args)
}

func (l serverLog) Noticef(format string, args ...any) {
	// Scripts wait for a line with the word "ready", which must be the node's own.
	l.log(slog.LevelDebug, strings.ReplaceAll(format, " ready", " up"), args)
}

func (l serverLog) Warnf(format string, args ...any) {
	// These two are advice about settings that a user of skein cannot change.
	if !strings.HasPrefix(format, "Plaintext passwords") && !strings.HasPrefix(format, "Maximum payloads") {
		l.log(slog.LevelWarn, format, args)
	}
}

func (l serverLog) Fatalf(format string, args ...any) {
	l.log(slog.LevelDebug, format, args)
	failure := fmt.Errorf(format, args...)
	for _, arg := range args {
		// Keep the cause itself, so that errors.Is finds syscall.EADDRINUSE.
		if cause, ok := arg.(error); ok && errors.Unwrap(cause) != nil {
			failure = cause
		}
	}
	select {
	case l.fatal <- failure:
	default:
	}
}
