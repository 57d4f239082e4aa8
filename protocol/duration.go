package protocol

import (
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// Duration is written as Go writes one, such as "1h30m", with d for days and w for weeks.
type Duration time.Duration

func (d Duration) String() string { return str2duration.String(time.Duration(d)) }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := str2duration.ParseDuration(string(text))
	if err != nil {
		return ErrInvalid.Errorf(`%q is not a duration; write one like "30s", "10m", "2h" or "90d"`, text)
	}
	if parsed < 0 {
		return ErrInvalid.Errorf("the duration %q is negative", text)
	}
	*d = Duration(parsed)
	return nil
}
