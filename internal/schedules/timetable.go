package schedules

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"github.com/netresearch/go-cron"
)

// allHours is the hour field of a cron expression that matches every hour.
const allHours = 1<<24 - 1

// timetable says when a schedule ticks.
type timetable struct {
	zone *time.Location
	// cron is nil for an interval. It is evaluated in UTC, which stands for the wall clock: see next.
	cron  *cron.SpecSchedule
	every time.Duration
}

func (c Config) timetable() (t timetable, err error) {
	if t.zone, err = time.LoadLocation(c.Zone); err != nil || c.Zone == "Local" {
		return t, fmt.Errorf(`zone %.60q is unknown; use a name such as "Europe/Berlin" or "UTC"`, c.Zone)
	}
	switch t.every = time.Duration(c.Every); {
	case c.Cron != "" && c.Every != 0:
		return t, errors.New("every and cron are both set; keep one")
	case c.Cron != "":
		t.cron, err = parseCron(c.Cron)
		return t, err
	case c.Every == 0:
		return t, errors.New(`it does not say when to run; add cron = "0 8 * * *" or every = "1h"`)
	case t.every < shortestInterval:
		return t, fmt.Errorf("every is %s; the shortest interval is %s", c.Every, shortestInterval)
	}
	return t, nil
}

func parseCron(text string) (*cron.SpecSchedule, error) {
	const form = `write minute, hour, day of month, month and day of week, as in "0 8 * * 1-5"`
	if strings.Contains(text, "TZ=") {
		return nil, fmt.Errorf("cron %.80q names a time zone; move it to the key zone", text)
	}
	parser := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.Extended | cron.DowOrDom)
	parsed, err := parser.Parse(strings.TrimSpace(text))
	if err != nil {
		return nil, fmt.Errorf("cron %.80q is not valid: %w; %s", text, err, form)
	}
	spec, isCalendar := parsed.(*cron.SpecSchedule)
	if !isCalendar {
		return nil, fmt.Errorf(`cron %.80q names no time of day; for an interval, use every = "1h"`, text)
	}
	spec.Location, spec.MaxSearchYears = time.UTC, 40 // the fifth Monday of February is that rare
	if spec.Next(time.Now()).IsZero() {
		return nil, fmt.Errorf("cron %.80q matches no date; %s", text, form)
	}
	return spec, nil
}

// next returns the first tick after a time.
//
// The library sees only wall-clock times, one period of constant UTC offset at a time, so that changes of the clocks
// follow these rules in every zone. A time that is skipped ticks at the change. A time that is repeated ticks the first
// time only. An expression that matches every hour just goes on ticking, as the hours pass.
func (t timetable) next(after time.Time) time.Time {
	if t.cron == nil {
		return after.Truncate(t.every).Add(t.every)
	}
	hourly := t.cron.Hour&allHours == allHours
	for within := after; ; {
		offset := t.offset(within)
		start, end := within.In(t.zone).ZoneBounds()
		from := after.Add(offset)
		if before := start.Add(-time.Second); !hourly && !start.IsZero() && t.offset(before) > offset {
			from = latest(from, before.Add(t.offset(before)))
		}
		wall := t.cron.Next(from.UTC())
		if !end.IsZero() && !end.After(within) { // ZoneBounds does that on the last day of a leap year
			end = within.Add(24 * time.Hour)
		}
		if tick := wall.Add(-offset); end.IsZero() || tick.Before(end) {
			return tick
		}
		if !hourly && wall.Add(-t.offset(end)).Before(end) {
			return end
		}
		within, after = end, end.Add(-time.Second)
	}
}

func (t timetable) offset(at time.Time) time.Duration {
	_, seconds := at.In(t.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// due returns the last tick after since and up to now, or zero if there is none.
func (t timetable) due(since, now time.Time) (tick time.Time) {
	// Looking back further and further spares a walk through every tick of a long downtime.
	for back := time.Second; ; back *= 2 {
		from := latest(since, now.Add(-back))
		for next := t.next(from); !next.After(now); next = t.next(next) {
			tick = next
		}
		if !tick.IsZero() || from.Equal(since) {
			return tick
		}
	}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
