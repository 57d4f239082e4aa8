package console

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// failures are a version's latest, grouped by their cause.
type failures struct {
	protocol.Version
	Causes []*cause
}

type cause struct {
	Reason host.Reason
	Detail passage
	Runs   []failedRun
}

type failedRun struct {
	protocol.FailedRun
	// Fate says what became of the thread. Rescued says that another version completed it.
	Fate    string
	Rescued bool
}

// failuresOf reads the causes from the threads, since the versions' record holds none of their text.
func (v *visit) failuresOf(version protocol.Version) (failures, error) {
	f := failures{Version: version}
	for _, failed := range slices.Backward(version.LastFailures) {
		run, detail := failedRun{FailedRun: failed, Fate: "deleted"}, passage{}
		log, err := v.eventsAfter(v.ctx, failed.Thread, failed.Seq-1)
		if err != nil && !errors.Is(err, protocol.ErrNotFound) && !errors.Is(err, protocol.ErrDamaged) {
			return f, err
		}
		if len(log) > 0 {
			if ended, ok := log[0].Body.(*events.RunEnded); ok {
				detail = excerpt(eventAddress(log[0]), ended.Detail)
			}
			run.Fate, run.Rescued = fateAfter(log[1:])
		}
		i := slices.IndexFunc(f.Causes, func(c *cause) bool { return c.Reason == failed.Reason && c.Detail.Text == detail.Text })
		if i < 0 {
			i, f.Causes = len(f.Causes), append(f.Causes, &cause{Reason: failed.Reason, Detail: detail})
		}
		f.Causes[i].Runs = append(f.Causes[i].Runs, run)
	}
	return f, nil
}

// fateAfter reads the events that follow a failure.
func fateAfter(log []events.Event) (fate string, rescued bool) {
	fate = "not rescued"
	for _, e := range log {
		switch body := e.Body.(type) {
		case *events.RunStarted:
			if body.Cause != events.CauseRescue {
				return fate, false
			}
			fate = fmt.Sprintf("version %d carries it on", body.Version)
		case *events.RunEnded:
			if body.Status == host.StatusCompleted {
				return fmt.Sprint("rescued: completed on version ", body.Version), true
			}
			fate = fmt.Sprintf("%s on version %d too", body.Status, body.Version)
		}
	}
	return fate, false
}
