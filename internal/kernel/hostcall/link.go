package hostcall

import (
	"slices"

	"github.com/skein/skein/host"
)

// Pipe is a run's way to its kernel. Either method may end the calling
// goroutine with runtime.Goexit, if the run is over.
type Pipe interface {
	// Send queues a call, whose memory is the Pipe's from then on. Queued calls
	// must be on their way by the time that Receive blocks or the run ends.
	Send(Call)
	// Receive returns the next answer, waiting for it if need be.
	Receive() Answer
}

// Link implements host.Kernel over a Pipe, for one run. It copies whatever it
// keeps or sends, since the orchestrator may change its own values later.
type Link struct {
	pipe    Pipe
	view    *View
	surface host.Surface
	last    []host.Message        // the last request that was not an aside
	logged  map[int]*host.Message // by Seq: what the kernel has, and so need not be sent
}

// NewLink returns the Link of a run that starts from history.
func NewLink(pipe Pipe, history []host.Message) *Link {
	l := &Link{pipe: pipe, logged: make(map[int]*host.Message, len(history))}
	l.remember(history...)
	return l
}

func (l *Link) ask(call Call) Answer {
	l.pipe.Send(call)
	answer := l.pipe.Receive()
	l.view = answer.View
	return answer
}

func (l *Link) remember(messages ...host.Message) {
	kept := make([]host.Message, len(messages))
	for i, m := range messages {
		if m.Seq != 0 {
			kept[i] = own(m)
			l.logged[m.Seq] = &kept[i]
		}
	}
}

func own(m host.Message) host.Message {
	m.Calls = slices.Clone(m.Calls)
	return m
}

func same(a, b *host.Message) bool {
	return a.Seq == b.Seq && a.Role == b.Role && a.Text == b.Text && a.CallID == b.CallID && a.IsError == b.IsError &&
		a.Untrusted == b.Untrusted && a.Opaque == b.Opaque && slices.Equal(a.Calls, b.Calls)
}
