package actors

import (
	"context"
	"errors"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/ownerlimit"
	"github.com/skein/skein/internal/retry"
)

// chargeTimeout bounds the wait to record a model call's cost, which is recorded even if the thread was stopped meanwhile.
const chargeTimeout = 30 * time.Second

// callModelWithinLimits makes a model call of a thread whose owner has a limit on spending.
func (t *thread) callModelWithinLimits(e kernel.CallModel, request models.Request, owner string) {
	config := &t.engine.config
	request.NeedsPrice = request.NeedsPrice || config.Owners.Of(owner).USDPerDay != nil
	t.job(e.Job, func(ctx context.Context) func(time.Time) {
		exceeded, err := retry.Do(ctx, func() (*ownerlimit.Exceeded, error) {
			err := config.Owners.CheckSpending(ctx, owner, time.Now())
			if exceeded, is := errors.AsType[ownerlimit.Exceeded](err); is {
				return &exceeded, nil
			}
			return nil, err
		})
		if exceeded != nil {
			return func(now time.Time) {
				t.draft = nil
				t.kernel.ModelRefused(now, e.Job, exceeded.Reason, "The thread cannot call the model: "+exceeded.Message+". A retry then carries on.")
			}
		}
		set := config.Models()
		var reply events.ModelReplied
		if err != nil {
			reply = events.ModelReplied{Error: host.ModelUnavailable, Detail: "What the owner has spent cannot be read: " + err.Error()}
		} else {
			reply = set.Complete(ctx, e.Model, request)
		}
		charging, cancel := context.WithTimeout(context.WithoutCancel(ctx), chargeTimeout)
		defer cancel()
		if err := config.Owners.Charge(charging, owner, reply.Usage, time.Now()); err != nil {
			config.Logger.Warn("a model call does not count towards its owner's limit", "thread", request.Thread, "error", err)
		}
		return func(now time.Time) { t.modelDone(now, e.Job, reply, set.Fingerprint(e.Model)) }
	})
}
