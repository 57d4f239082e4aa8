package sandbox

import (
	"context"
	"sync"

	"github.com/skein/skein/internal/sandbox/wire"
)

// spare is the next code step's process, started in advance.
type spare struct {
	mu sync.Mutex
	// ready gives the process, or is closed if there is none after all. It is nil before the first step.
	ready chan *process
}

// launch returns a process for a worker. It is called by that worker's goroutine.
func (p *Pool) launch(config wire.Config) (*process, error) {
	if config.Role != wire.Step {
		return launch(p.program, config)
	}
	next := make(chan *process)
	defer p.working.Go(func() { p.keepSpare(next) })
	p.spare.mu.Lock()
	ready := p.spare.ready
	p.spare.ready = next
	p.spare.mu.Unlock()
	if ready != nil {
		if spare, ok := <-ready; ok {
			return spare, nil
		}
	}
	return launch(p.program, config)
}

func (p *Pool) keepSpare(ready chan<- *process) {
	defer close(ready)
	spare, err := launch(p.program, p.limits.step)
	if err != nil {
		return // the next step will get the same error
	}
	wanted, cancel := context.WithTimeout(p.ctx, p.limits.idle)
	defer cancel()
	select {
	case ready <- spare:
	case <-wanted.Done():
		spare.reap()
	}
}
