package hostcall

import (
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// Woken is host.Woken in the types that can be sent to a worker.
type Woken struct {
	By        host.WakeCause
	Message   host.Message
	UnixMicro int
}

// Wait implements host.Kernel.
func (l *Link) Wait(wait host.Wait) host.Woken {
	asked := events.Wait{Message: wait.Message, Question: wait.Question, Event: wait.Event, After: protocol.Duration(wait.After)}
	if wait.After < 0 {
		asked.After = protocol.Duration(time.Nanosecond) // over at once, whereas zero would set no limit
	}
	if !wait.Until.IsZero() {
		// JSON cannot hold every time.
		last := time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)
		asked.Until = time.Unix(min(max(wait.Until.Unix(), 0), last.Unix()), int64(wait.Until.Nanosecond())).UTC()
	}
	woken := l.ask(Call{Kind: Wait, Text: string(protocol.Marshal(asked))}).Woken
	l.remember(woken.Message)
	return host.Woken{By: woken.By, Text: woken.Message.Text, Message: woken.Message, Now: time.UnixMicro(int64(woken.UnixMicro)).UTC()}
}
