package protocol

import (
	"regexp"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// Duration is written as Go writes one, such as "1h30m", with d for days and w for weeks.
type Duration time.Duration

func (d Duration) String() string { return str2duration.String(time.Duration(d)) }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// unitWords shortens the units that people and models spell out. A lone "M" stays an error, since it may mean months.
var unitWords = strings.NewReplacer(
	"weeks", "w", "week", "w", "days", "d", "day", "d", "hours", "h", "hour", "h", "W", "w", "D", "d", "H", "h",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m", "seconds", "s", "second", "s", "secs", "s", "sec", "s",
)

// unitAmidSpaces finds the only spaces that may be dropped: "1 30m" is not 130 minutes.
var unitAmidSpaces = regexp.MustCompile(` *([A-Za-z]+) *`)

// UnmarshalText implements encoding.TextUnmarshaler. It also reads units in words, as in "3 days".
func (d *Duration) UnmarshalText(text []byte) error {
	const longest = 100
	if len(text) > longest {
		return ErrInvalid.Errorf(`a duration has at most %d bytes, and this one has %d; write one like "30s" or "90d"`, longest, len(text))
	}
	parsed, err := str2duration.ParseDuration(unitWords.Replace(unitAmidSpaces.ReplaceAllString(string(text), "$1")))
	if err != nil {
		return ErrInvalid.Errorf(`%q is not a duration; write one like "30s", "10m", "2h" or "90d"`, text)
	}
	if parsed < 0 {
		return ErrInvalid.Errorf("the duration %q is negative", text)
	}
	*d = Duration(parsed)
	return nil
}
