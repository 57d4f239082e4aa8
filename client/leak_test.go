package client_test

import (
	"context"
	"errors"
	"testing"

	"go.uber.org/goleak"

	"github.com/skein/skein/client"
	"github.com/skein/skein/natsconf"
)

// It is not parallel, so every new goroutine is its own. No context ends: Close must be enough.
func TestAClosedClientLeavesNoGoroutine(t *testing.T) {
	site, ctx := newSerialSite(t, echo), context.Background()
	before := goleak.IgnoreCurrent()
	c := site.connect(natsconf.Client)
	must(c.Text(ctx, "a"))
	must(c.Run(ctx, client.Goal{ID: "a", Text: "one"}))

	begun, ended := make(chan struct{}, 10), make(chan error)
	go func() {
		ended <- c.Results(ctx, "billing", func(client.Thread) error { begun <- struct{}{}; return nil })
	}()
	<-begun
	site.stop()
	site.start()
	for _, err := range c.Follow(ctx, "a", 0) {
		if err != nil {
			break
		}
		c.Close()
	}
	if err := <-ended; !errors.Is(err, client.ErrClosed) {
		t.Errorf("Results = %v", err)
	}
	site.stop()
	goleak.VerifyNone(t, before)
}
