// Package events defines what a thread's log holds, and its JSON form, which is
// also the stored form. It derives nothing from events and stores none.
package events

import (
	"fmt"
	"strconv"
	"time"

	"github.com/skein/skein/protocol"
)

// Format is the version of the stored data. A node refuses data of a higher one.
const Format = 2

// Event is one entry of a thread's log. In JSON its body's fields stand beside
// thread, seq, type and time.
type Event struct {
	Thread string
	// Seq counts from 1 within the thread, with no gap.
	Seq int
	// Time is in UTC, in whole microseconds.
	Time time.Time
	Body Body
}

// Body is what happened. It is a pointer to one of this package's event types.
type Body interface {
	// Type is the event's name in JSON.
	Type() string
}

// AppendJSON appends the event's JSON to b.
func (e Event) AppendJSON(b []byte) []byte {
	// Ids and types hold nothing that JSON escapes.
	b = append(append(append(b, `{"thread":"`...), e.Thread...), `","seq":`...)
	b = strconv.AppendInt(b, int64(e.Seq), 10)
	b = append(append(append(b, `,"type":"`...), e.Body.Type()...), `","time":"`...)
	b = append(e.Time.AppendFormat(b, time.RFC3339Nano), '"')
	body := len(b)
	if b = protocol.Append(b, e.Body); len(b) == body+len("{}") {
		return append(b[:body], '}')
	}
	b[body] = ','
	return b
}

// MarshalJSON implements json.Marshaler.
func (e Event) MarshalJSON() ([]byte, error) { return e.AppendJSON(nil), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (e *Event) UnmarshalJSON(data []byte) error {
	var head struct {
		Thread string    `json:"thread"`
		Seq    int       `json:"seq"`
		Type   string    `json:"type"`
		Time   time.Time `json:"time"`
	}
	if err := protocol.Unmarshal(data, &head); err != nil {
		return err
	}
	body := newBody(head.Type)
	if body == nil {
		return fmt.Errorf("event %d of thread %s has the unknown type %q; a newer skein may have written it", head.Seq, head.Thread, head.Type)
	}
	*e = Event{Thread: head.Thread, Seq: head.Seq, Time: head.Time, Body: body}
	return protocol.Unmarshal(data, &body)
}

// Decode reads a JSON array of events, as one message of the log holds them.
func Decode(data []byte) ([]Event, error) {
	var list []Event
	err := protocol.Unmarshal(data, &list)
	return list, err
}
