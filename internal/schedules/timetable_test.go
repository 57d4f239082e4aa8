package schedules

import (
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/protocol"
)

func mustTimetable(t *testing.T, c Config) timetable {
	t.Helper()
	times, err := c.timetable()
	if err != nil {
		t.Fatal(err)
	}
	return times
}

func TestTicks(t *testing.T) {
	for _, test := range []struct{ zone, cron, after, want string }{
		{"Europe/Berlin", "0 8 * * 1-5", "2027-03-25T12:00:00Z", "03-26 08:00+01:00, 03-29 08:00+02:00"},
		// A time that is skipped, and one that is repeated.
		{"Europe/Berlin", "30 2 * * *", "2027-03-27T12:00:00Z", "03-28 03:00+02:00, 03-29 02:30+02:00"},
		{"Europe/Berlin", "30 2 * * *", "2027-10-30T12:00:00Z", "10-31 02:30+02:00, 11-01 02:30+01:00"},
		{"Europe/Berlin", "30 2 * * *", "2027-10-31T01:10:00Z", "11-01 02:30+01:00"},
		{"America/New_York", "0 1,2 * * *", "2027-11-07T00:00:00Z", "11-07 01:00-04:00, 11-07 02:00-05:00, 11-08 01:00-05:00"},
		{"America/Santiago", "@daily", "2027-09-04T12:00:00Z", "09-05 01:00-03:00, 09-06 00:00-03:00"},
		{"Australia/Lord_Howe", "15 2 * * *", "2027-10-02T00:00:00Z", "10-03 02:30+11:00, 10-04 02:15+11:00"},
		{"Pacific/Apia", "0 12 30 12 *", "2011-12-01T00:00:00Z", "12-31 00:00+14:00"},
		// An hourly job runs once in each hour that passes.
		{"Europe/Berlin", "30 * * * *", "2027-03-28T00:00:00Z", "03-28 01:30+01:00, 03-28 03:30+02:00"},
		{"Europe/Berlin", "0 * * * *", "2027-10-30T23:30:00Z", "10-31 02:00+02:00, 10-31 02:00+01:00, 10-31 03:00+01:00"},
		// Either kind of day will do, as in crontab.
		{"", "0 0 13 * FRI", "2027-01-07T00:00:00Z", "01-08 00:00Z, 01-13 00:00Z, 01-15 00:00Z"},
		{"", " 0  0 * * 7 ", "2027-01-01T00:00:00Z", "01-03 00:00Z"},
		{"", "0 0 L * *", "2028-02-01T00:00:00Z", "02-29 00:00Z, 03-31 00:00Z"},
		{"", "0 0 * * mon#1", "2027-01-01T00:00:00Z", "01-04 00:00Z, 02-01 00:00Z"},
		{"Europe/Berlin", "0 9 2 1 *", "2040-12-30T00:00:00Z", "01-02 09:00+01:00"},
	} {
		times := mustTimetable(t, Config{Cron: test.cron, Zone: test.zone})
		tick, _ := time.Parse(time.RFC3339, test.after)
		var got []string
		for range strings.SplitSeq(test.want, ", ") {
			tick = times.next(tick)
			got = append(got, tick.In(times.zone).Format("01-02 15:04Z07:00"))
		}
		if strings.Join(got, ", ") != test.want {
			t.Errorf("%q in %s: got %s, want %s", test.cron, test.zone, got, test.want)
		}
	}
}

func TestADailyScheduleTicksOnceOnEachDayOfTheYear(t *testing.T) {
	for zone := range strings.FieldsSeq(`Europe/Berlin Europe/Dublin America/New_York America/Santiago America/Havana America/St_Johns
		Asia/Beirut Africa/Cairo Africa/Casablanca Australia/Lord_Howe Pacific/Chatham Antarctica/Troll Asia/Kolkata`) {
		for _, at := range []string{"0 0", "30 0", "0 1", "45 1", "0 2", "15 2", "50 2", "0 3", "30 3", "30 23"} {
			times := mustTimetable(t, Config{Cron: at + " * * *", Zone: zone})
			tick := time.Date(2028, 1, 1, 0, 0, 0, 0, times.zone).Add(-time.Second)
			for day := 1; day <= 366; day++ {
				before := tick
				if tick = times.next(tick); tick.In(times.zone).YearDay() != day {
					t.Fatalf("%q in %s: tick %d is at %v", at, zone, day, tick.In(times.zone))
				}
				if due := times.due(before, tick.Add(40*time.Minute)); !due.Equal(tick) {
					t.Fatalf("%q in %s: %v is due, not %v", at, zone, due, tick)
				}
			}
		}
	}
}

func TestBadSettings(t *testing.T) {
	hour := protocol.Duration(time.Hour)
	for want, c := range map[string]Config{
		"no name":           {Every: hour, Goal: "Go."},
		`name "a.b"`:        {Name: "a.b", Every: hour, Goal: "Go."},
		"goal is empty":     {Name: "a", Every: hour},
		"when to run":       {Name: "a", Goal: "Go."},
		"both set":          {Name: "a", Every: hour, Cron: "@daily", Goal: "Go."},
		"shortest interval": {Name: "a", Every: 60, Goal: "Go."},
		`zone "Berlin"`:     {Name: "a", Cron: "@daily", Zone: "Berlin", Goal: "Go."},
		`zone "Local"`:      {Name: "a", Cron: "@daily", Zone: "Local", Goal: "Go."},
		"key zone":          {Name: "a", Cron: "CRON_TZ=UTC 0 8 * * *", Goal: "Go."},
		"found 6":           {Name: "a", Cron: "0 0 8 * * *", Goal: "Go."},
		`"0 25 * * *"`:      {Name: "a", Cron: "0 25 * * *", Goal: "Go."},
		`" " is not valid`:  {Name: "a", Cron: " ", Goal: "Go."},
		"matches no date":   {Name: "a", Cron: "0 0 30 2 *", Goal: "Go."},
		"use every":         {Name: "a", Cron: "@every 1h", Goal: "Go."},
		`overlap "yes"`:     {Name: "a", Every: hour, Goal: "Go.", Overlap: "yes"},
		`priority "high"`:   {Name: "a", Every: hour, Goal: "Go.", Priority: "high"},
	} {
		if err := c.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
