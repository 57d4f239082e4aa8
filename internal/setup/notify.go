package setup

import (
	"context"
	"time"

	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/internal/webhook"
)

// lastNotifyTime bounds how long a command's own node sends notifications as it stops.
const lastNotifyTime = 3 * time.Second

// Webhook returns the [[webhook]] of that name that is in service.
func (l *Live) Webhook(name string) (config.WebhookConfig, bool) {
	return l.Current().Config.Webhook(name)
}

func (l *Live) notifier(s *Setup, results *store.Store) webhook.Notifier {
	return webhook.Notifier{Store: results, Receivers: s.Config.Notify, Since: s.built, Logger: l.logger}
}

// Notify sends notifications until ctx ends, and starts again with each configuration.
func (l *Live) Notify(ctx context.Context, results *store.Store) error {
	for ctx.Err() == nil {
		s := l.Current()
		current, cancel := context.WithCancel(ctx)
		done := make(chan struct{})
		go func() { l.notifier(s, results).Run(current); close(done) }()
		select {
		case <-s.Replaced:
		case <-ctx.Done():
		}
		cancel()
		<-done
	}
	return nil
}

// NotifyLast is for a command's own node, once its results are stored. What it cannot send, the next node does.
func (l *Live) NotifyLast(ctx context.Context, results *store.Store) error {
	ctx, cancel := context.WithTimeout(ctx, lastNotifyTime)
	defer cancel()
	l.notifier(l.Current(), results).SendOnce(ctx)
	return nil
}
