package store

import (
	"context"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
)

const electedPrefix = "$JS.EVENT.ADVISORY.STREAM.LEADER_ELECTED."

// terms follows the elections of replicated streams. A request that the old leader
// took is never answered, so an election cancels the attempt rather than let it time out.
type terms struct {
	mu       sync.Mutex
	byStream map[string]term
}

type term struct {
	ctx context.Context
	end context.CancelFunc
}

func (s *Store) followElections() error {
	ts := &terms{byStream: map[string]term{}}
	subscription, err := s.nc.Subscribe(electedPrefix+"*", func(advisory *nats.Msg) {
		name := strings.TrimPrefix(advisory.Subject, electedPrefix)
		ts.mu.Lock()
		defer ts.mu.Unlock()
		if t, found := ts.byStream[name]; found {
			t.end()
			delete(ts.byStream, name)
		}
	})
	if err != nil {
		return err
	}
	s.terms = ts
	context.AfterFunc(s.ctx, func() { _ = subscription.Unsubscribe() }) // it fails only if the connection is closed
	return nil
}

func (ts *terms) current(stream string) context.Context {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t, found := ts.byStream[stream]
	if !found {
		t.ctx, t.end = context.WithCancel(context.Background())
		ts.byStream[stream] = t
	}
	return t.ctx
}

// retry is Store.retry for a request to the stream's leader.
func (st stream) retry(ctx context.Context, what string, try func(context.Context) error) error {
	ts := st.store.terms
	if ts == nil {
		return st.store.retry(ctx, what, try)
	}
	return st.store.retry(ctx, what, func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(ts.current(st.name), cancel)()
		return try(ctx)
	})
}
