package actors

import (
	"time"

	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/kernel"
)

// complete runs a late result through the hooks and the redactor outside the actor, so that the log never holds
// it raw. Later commands are held back meanwhile, which is why the first completion counts.
func (t *thread) complete(r *request) {
	call, err := t.kernel.Completes(time.Now(), *r.Completion)
	if call == nil {
		t.answer(r, kernel.Orders{}, err)
		return
	}
	invocation := t.invocation(call.Effective())
	invocation.Key, invocation.Effect, invocation.WholeBytes = r.Completion.Key, call.Started.Effect, t.kernel.State().Run.WholeOutputBytes()
	var ran actions.Result
	t.prepare(r, func() error {
		ran = t.engine.config.Actions().Complete(t.ctx, invocation, *r.Completion)
		ran.Memory.Release() // the request's own bytes are counted until it is answered
		return nil
	}, func(now time.Time) error { return t.kernel.Complete(now, *r.Completion, ran.ForKernel()) })
}
