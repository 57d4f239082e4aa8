package telemetry

import (
	"context"
	"log/slog"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
)

// log tells of the turns in a thread's life. A failure's detail is left out, since it may quote the thread.
func (o *Observer) log(state *projections.State, e events.Event) {
	say := func(level slog.Level, message string, fact slog.Attr) {
		o.logger.LogAttrs(context.Background(), level, message,
			slog.String("thread", e.Thread), slog.String("agent", state.Settings.Agent), fact, slog.Int("seq", e.Seq))
	}
	moved := func(status host.Status, reason host.Reason) {
		if status == host.StatusFailed {
			say(slog.LevelInfo, "a thread failed", slog.String("reason", string(reason)))
		} else {
			say(slog.LevelDebug, "a thread's status changed", slog.String("status", string(status)))
		}
	}
	switch body := e.Body.(type) {
	case *events.RunStarted:
		say(slog.LevelDebug, "a run started", slog.Int("version", body.Version))
	case *events.StatusChanged:
		moved(body.Status, body.Reason)
	case *events.RunEnded:
		if body.Next == "" {
			moved(body.Status, body.Reason)
		}
	}
}
