package rehearsal

import (
	"context"
	"sync"

	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/retry"
)

// message is a session's call or its fault.
type message struct {
	session kernel.ID
	alone   bool
	call    hostcall.Call
	fault   *hostcall.Fault
}

// inbox has no bound, since a sink may not block.
type inbox struct {
	mu       sync.Mutex
	messages []message
	filled   chan struct{}
}

func newInbox() *inbox { return &inbox{filled: make(chan struct{}, 1)} }

func (i *inbox) put(m message) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.messages = append(i.messages, m)
	retry.Wake(i.filled)
}

// take returns the zero message, which is no session's, if ctx ends first.
func (i *inbox) take(ctx context.Context) message {
	for {
		i.mu.Lock()
		if len(i.messages) > 0 {
			m := i.messages[0]
			i.messages = i.messages[1:]
			i.mu.Unlock()
			return m
		}
		i.mu.Unlock()
		select {
		case <-i.filled:
		case <-ctx.Done():
			return message{}
		}
	}
}

type sink struct {
	inbox   *inbox
	session kernel.ID
	alone   bool
}

func (s sink) Calls(calls []hostcall.Call) {
	for _, call := range calls {
		s.inbox.put(message{session: s.session, call: call})
	}
}

func (s sink) Fault(fault hostcall.Fault) {
	s.inbox.put(message{session: s.session, alone: s.alone, fault: &fault})
}
