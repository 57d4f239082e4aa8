package protocol

import (
	"time"

	"github.com/skein/skein/host"
)

// Schedules lists the schedules in the order of the configuration.
type Schedules struct {
	Schedules []Schedule `json:"schedules"`
}

// Schedule is one [[schedule]], and what it has done. Its times are in its zone.
type Schedule struct {
	Name string `json:"name"`
	// Either Cron or Every is set.
	Cron  string   `json:"cron,omitzero"`
	Every Duration `json:"every,omitzero"`
	Zone  string   `json:"zone"`
	Agent string   `json:"agent"`
	// Last is the latest tick that started a thread. Status is empty if that thread has been deleted, or is yet to start.
	Last   time.Time   `json:"last,omitzero"`
	Thread string      `json:"thread,omitzero"`
	Status host.Status `json:"status,omitzero"`
	// Skipped counts the ticks since then at which the thread was still at work.
	Skipped int `json:"skipped,omitzero"`
	// Next is in the past if a tick is overdue, as when no node is running.
	Next time.Time `json:"next,omitzero"`
}
