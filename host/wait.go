package host

import "time"

// Wait says what ends a wait: whichever of these comes first. The zero Wait returns at once.
type Wait struct {
	// Message waits for a user's message. One that is unread already ends the wait at once.
	Message bool
	// Question is shown to the user, and waits for a message that is sent after that.
	Question string
	// Event waits for an event of this name. One that came earlier ends the wait at once.
	Event string
	// After counts from the start of the wait, and Until is a time. The earlier one applies.
	After time.Duration
	Until time.Time
}

// WakeCause is what ended a wait.
type WakeCause string

// The causes.
const (
	ByMessage WakeCause = "message"
	ByEvent   WakeCause = "event"
	ByTime    WakeCause = "time"
	// ByStop means that the thread was stopped. Return Stopped.
	ByStop WakeCause = "stop"
)

// Woken is how a wait ended.
type Woken struct {
	By WakeCause
	// Text is the message's or the event's.
	Text string
	// Message gives that text to the model; an event's is marked as untrusted. CheckSignals does not return it again.
	Message Message
	// Now is when the wait ended, in UTC.
	Now time.Time
}

// Wait returns when a message, an event or a time has come. Meanwhile the thread
// holds no worker and spends none of its time budget, and it survives restarts.
func (h *Host) Wait(wait Wait) Woken { return h.kernel.Wait(wait) }

// Now returns the time, in UTC. It is logged, so a replay gets the same.
func (h *Host) Now() time.Time { return h.kernel.Wait(Wait{}).Now }
