package webhook

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/outbound"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store"
)

// Notifier sends the stored results to receivers, at least once. One node of a cluster runs it at a time.
type Notifier struct {
	Store     *store.Store
	Receivers []Receiver
	// Since is when the configuration was loaded. A receiver that is new hears of nothing earlier.
	Since  time.Time
	Logger *slog.Logger
}

// Run sends until ctx ends.
func (n Notifier) Run(ctx context.Context) {
	n.each(func(o *outbox) {
		retry.Forever(ctx, o.logger, "send notifications", func(ctx context.Context) error { return o.run(ctx, false) })
	})
}

// SendOnce makes one attempt at each notification that is due, until ctx ends. What it leaves stays due.
func (n Notifier) SendOnce(ctx context.Context) {
	n.each(func(o *outbox) {
		if err := o.run(ctx, true); err != nil && ctx.Err() == nil {
			o.logger.Warn("cannot send notifications; `skein node` will", "error", err)
		}
	})
}

// each gives every receiver a goroutine, connections and stored progress of its own, so that none holds up another.
func (n Notifier) each(work func(*outbox)) {
	var running sync.WaitGroup
	defer running.Wait()
	alike := map[string]int{}
	for _, receiver := range n.Receivers {
		name := cmp.Or(receiver.Name, receiver.URL)
		alike[name]++
		client := outbound.NewClient(&http.Transport{ForceAttemptHTTP2: true, MaxIdleConnsPerHost: sendsAtOnce, IdleConnTimeout: time.Minute})
		client.Timeout = sendTimeout
		o := &outbox{
			receiver: receiver, store: n.Store, since: n.Since, logger: n.Logger.With("receiver", cmp.Or(receiver.Name, receiver.host())),
			cell:   n.Store.Cell(cellPrefix + events.Hash(fmt.Appendln(nil, name, alike[name]))),
			client: client,
		}
		running.Go(func() {
			defer client.CloseIdleConnections()
			work(o)
		})
	}
}
