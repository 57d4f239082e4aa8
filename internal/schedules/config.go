// Package schedules starts threads at set times. It owns when a schedule ticks, and the stored record that makes each
// tick start one thread through restarts and failovers. It reaches threads and storage only through interfaces.
package schedules

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/skein/skein/protocol"
)

const (
	// Label is the key of the label that names a thread's schedule.
	Label = "schedule"

	maxNameBytes     = 64
	shortestInterval = 100 * time.Millisecond
)

// Overlap says what a tick does while the thread of the last is still at work.
type Overlap string

// The choices.
const (
	OverlapSkip  Overlap = "skip"
	OverlapAllow Overlap = "allow"
)

// Config is one [[schedule]]. It needs a Name, a Goal, and either Cron or Every.
type Config struct {
	// Name starts the ids of its threads, and is the value of their label "schedule".
	Name string `toml:"name"`
	// Cron has five fields: minute, hour, day of month, month and day of week.
	Cron string `toml:"cron"`
	// Every is an interval. Its ticks fall on multiples of it in UTC, so "1h" ticks on the hour.
	Every protocol.Duration `toml:"every"`
	// Zone is the time zone of Cron, such as "Europe/Berlin". The default is UTC.
	Zone string `toml:"zone"`
	Goal string `toml:"goal"`
	// Agent is protocol.DefaultAgent by default.
	Agent string `toml:"agent"`
	// Priority is batch by default.
	Priority protocol.Priority `toml:"priority"`
	// Overlap is OverlapSkip by default.
	Overlap Overlap `toml:"overlap"`
}

// Validate reports the first setting that cannot be right, by its key.
func (c Config) Validate() error {
	switch {
	case c.Name == "":
		return errors.New(`it has no name; add one such as name = "digest"`)
	case protocol.CheckID(c.Name) != nil || len(c.Name) > maxNameBytes:
		return fmt.Errorf(`name %.80q is not valid; use up to %d letters, digits, "_" and "-"`, c.Name, maxNameBytes)
	case c.Overlap != "" && c.Overlap != OverlapSkip && c.Overlap != OverlapAllow:
		return fmt.Errorf(`overlap %.40q is unknown; use "skip" or "allow"`, c.Overlap)
	}
	_, err := c.timetable()
	return cmp.Or(err, c.goal(time.Time{}).Validate())
}

// goal returns the goal of a tick. Its id follows from the tick, so submitting it again starts nothing.
func (c Config) goal(tick time.Time) protocol.Goal {
	return protocol.Goal{
		ID: threadID(c.Name, tick), Text: c.Goal, Agent: c.Agent,
		Labels: map[string]string{Label: c.Name}, Priority: cmp.Or(c.Priority, protocol.PriorityBatch),
	}
}

func threadID(name string, tick time.Time) string {
	return name + "-" + strings.Replace(tick.UTC().Format("20060102T150405.999999999Z"), ".", "_", 1)
}

// timing differs between two schedules whose ticks may differ.
func (c Config) timing() string {
	if c.Cron == "" {
		return c.Every.String()
	}
	return strings.Join(strings.Fields(c.Cron), " ") + " " + cmp.Or(c.Zone, "UTC")
}
