package cli

import (
	"context"
	"slices"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/retry"
)

// await is what "waits like run" means: it shows a thread's progress from the
// event after, asks for approvals and answers if a person is there, and reports how the thread settles.
func (s *session) await(ctx context.Context, id string, after int) error {
	return s.awaitAfter(ctx, id, after, "")
}

// awaitAfter is await for a thread that waited for an approval which has just been decided.
func (s *session) awaitAfter(ctx context.Context, id string, after int, decided string) error {
	progress := s.newProgress(id, after, &story{screen: s.app.log, depth: glance})
	prompter := &prompter{session: s}
	for {
		thread, err := progress.until(ctx, func(ctx context.Context) (client.Thread, error) { return s.waitPast(ctx, id, decided) })
		decided = ""
		answered := false
		if err == nil && len(thread.Approvals) > 0 && prompter.present() {
			if thread.Reply != "" && !s.app.JSON {
				s.app.out.exact(thread.Reply) // before the question, and not again in the report
				thread.Reply = ""
			}
			decided, err = prompter.ask(ctx, thread)
		} else if err == nil && thread.Question != "" && prompter.present() {
			answered, err = prompter.answer(ctx, thread)
		}
		switch {
		case ctx.Err() != nil:
			s.interrupted(id)
			return ctx.Err()
		case err != nil:
			return err
		case decided == "" && !answered:
			return s.app.report(thread)
		}
	}
}

// waitPast is Wait, but allows for a parent that has not yet heard of the decision on its child's approval.
func (s *session) waitPast(ctx context.Context, id, decided string) (client.Thread, error) {
	for {
		thread, err := s.Wait(ctx, id)
		if err != nil || !awaits(thread, decided) {
			return thread, err
		}
		if err := retry.Sleep(ctx, 20*time.Millisecond); err != nil {
			return thread, err
		}
	}
}

func awaits(thread client.Thread, approval string) bool {
	return slices.ContainsFunc(thread.Approvals, func(a client.Approval) bool { return a.ID == approval })
}

func (s *session) interrupted(id string) {
	a := s.app
	if a.log.terminal {
		a.log.line() // past the echo of ^C
	}
	if s.temporary.Load() {
		a.log.printf("Interrupted. Thread %s is saved. To carry on:\n  %s", id, a.suggest("resume", id))
		return
	}
	a.log.printf("Interrupted. Thread %s carries on in the node. To wait for it again, or to stop it:\n  %s\n  %s",
		id, a.suggest("resume", id), a.suggest("stop", id))
}
