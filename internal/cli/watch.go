package cli

import (
	"context"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/retry"
)

type watchCmd struct{ ThreadArg }

func (c *watchCmd) Run(ctx context.Context, a *app) error {
	s, err := c.open(ctx, a)
	if err != nil {
		return err
	}
	progress := s.newProgress(c.ID, 0, &story{screen: a.out, depth: digest})
	if a.JSON {
		progress.tell = func(event client.Event) { printJSON(a.out, event) }
	}
	thread, err := progress.until(ctx, func(ctx context.Context) (client.Thread, error) { return s.observe(ctx, c.ID) })
	if err != nil {
		return err
	}
	if thread.Settled() {
		a.advise(a.log, thread)
	} else {
		a.unattended(a.log, thread)
	}
	return exitStatus(thread)
}

// observe returns a thread once it has settled or nothing runs it. It does not
// use Wait, which would make a command's node run the thread. Watching must have no effect.
func (s *session) observe(ctx context.Context, id string) (client.Thread, error) {
	// Another command that waits for the thread needs a moment to find this one's node.
	const poll, grace = 100 * time.Millisecond, time.Second
	for attended := time.Now(); ; {
		thread, err := s.Thread(ctx, id)
		if err != nil || thread.Settled() {
			return thread, err
		}
		if !s.hosts() || s.busy(ctx) {
			attended = time.Now()
		} else if time.Since(attended) > grace {
			return thread, nil
		}
		if err := s.app.out.failure(); err != nil {
			return thread, err
		}
		if err := retry.Sleep(ctx, poll); err != nil {
			return thread, err
		}
	}
}

// busy reports whether the command's node runs any thread.
func (s *session) busy(ctx context.Context) bool {
	status, err := s.Status(ctx)
	return err == nil && len(status.Nodes) > 0 && status.Nodes[0].Active > 0
}
