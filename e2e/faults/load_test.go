package faults

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/skein/skein/client"
)

// load keeps a few threads in flight, half through the queue and half through the API, whatever becomes of the node.
type load struct {
	stop    func()
	mu      sync.Mutex
	acked   []string
	settled int
}

func (s *site) startLoad() *load {
	ctx, cancel := context.WithCancel(s.t.Context())
	var senders sync.WaitGroup
	l, nc := &load{stop: func() { cancel(); senders.Wait() }}, s.lastingConn()
	s.t.Cleanup(l.stop)
	c := client.New(nc)
	for sender := range 12 {
		senders.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				id := fmt.Sprintf("load-%d-%d", sender, n)
				try, cancel := context.WithTimeout(ctx, 2*time.Second)
				var err error
				if sender%2 == 0 {
					err = enqueue(nc, id, 2*time.Second)
				} else {
					_, err = c.Submit(try, goal(id))
				}
				if err == nil {
					l.change(func() { l.acked = append(l.acked, id) })
					if _, err := c.Wait(try, id); err == nil {
						l.change(func() { l.settled++ })
					}
				} else {
					time.Sleep(20 * time.Millisecond) // a refusal comes at once
				}
				cancel()
			}
		})
	}
	return l
}

func (l *load) change(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

// progress returns a condition that holds once n more threads have settled.
func (l *load) progress(n int) func() bool {
	l.change(func() { n += l.settled })
	return func() (enough bool) {
		l.change(func() { enough = l.settled >= n })
		return enough
	}
}

// end returns the goals that were acknowledged.
func (l *load) end() []string {
	l.stop()
	return slices.Clone(l.acked)
}
