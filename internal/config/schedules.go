package config

import "github.com/skein/skein/internal/schedules"

// ScheduleConfig is one [[schedule]].
type ScheduleConfig = schedules.Config

const maxSchedules = 1000

func (c *Config) checkSchedules() error {
	if len(c.Schedules) > maxSchedules {
		return c.source.errorf(keyPath("schedule").item(maxSchedules), "there are %d schedules, and the limit is %d", len(c.Schedules), maxSchedules)
	}
	for i, schedule := range c.Schedules {
		if schedule.Agent == "" {
			continue
		}
		if err := c.checkAgentName(keyPath("schedule").item(i).child("agent"), schedule.Agent); err != nil {
			return err
		}
	}
	return checkList(c, "schedule", c.Schedules, func(s ScheduleConfig) string { return s.Name })
}
