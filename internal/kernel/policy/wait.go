package policy

import (
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

// Pause is an action's request to wait before it has a result. The kernel logs it, and calls the action again after the wait.
type Pause struct {
	events.Wait
	// State comes back in Resumption. If it is empty and the Wait is for a result, the call is not
	// made again: only a completion or the deadline ends it.
	State string
}

// Resumption tells an action how the wait that it asked for has ended.
type Resumption struct {
	By host.WakeCause
	// Text is the message's or the event's.
	Text  string
	State string
	Now   time.Time
	// Again says that a node may have resumed the call from this wait before, and then stopped.
	Again bool
}
