package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/skein/skein/client"
)

type schedulesCmd struct{}

func (schedulesCmd) Run(ctx context.Context, a *app) error {
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	schedules, err := s.Schedules(ctx)
	if err != nil {
		return err
	}
	err = listing[client.Schedule]{
		header: []string{"NAME", "WHEN", "AGENT", "LAST", "NEXT", "STATUS"},
		row:    scheduleRow,
		none:   "There are no schedules. Add a [[schedule]] to skein.toml.",
	}.print(a, all(schedules))
	if len(schedules) > 0 && s.temporary.Load() {
		a.log.note("No node is running, so no schedule starts a thread. Start `skein node`.")
	}
	return err
}

func scheduleRow(schedule client.Schedule) []span {
	when := "every " + schedule.Every.String()
	if schedule.Cron != "" {
		when = schedule.Cron + " " + schedule.Zone
	}
	status := statusSpan(schedule.Status)
	if status.text = cmp.Or(status.text, "-"); schedule.Skipped > 0 {
		status.text += fmt.Sprintf(", %s skipped", grouped(schedule.Skipped))
	}
	return append(cells(schedule.Name, when, schedule.Agent, tickTime(schedule.Last), tickTime(schedule.Next)), status)
}

// tickTime keeps the schedule's own zone, so that the time can be compared with its cron expression.
func tickTime(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Format(time.DateTime + "Z07:00")
}
