package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/store/backup"
	"github.com/skein/skein/protocol"
)

// contested is a stream whose reads are mostly answered by an old copy of it, as when a deposed leader is the nearer one.
type contested struct {
	jetstream.Stream
	old jetstream.Stream
	// silence is how long the deposed leader says that it has not heard from the others.
	silence time.Duration

	mu     sync.Mutex
	random *rand.Rand
}

func (c *contested) first() jetstream.Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.random.IntN(3) > 0 {
		return c.old
	}
	return c.Stream
}

func (c *contested) GetMsg(ctx context.Context, seq uint64, options ...jetstream.GetMsgOpt) (*stored, error) {
	return c.first().GetMsg(ctx, seq, options...)
}

func (c *contested) GetLastMsgForSubject(ctx context.Context, subject string) (*stored, error) {
	return c.first().GetLastMsgForSubject(ctx, subject)
}

func (c *contested) Info(ctx context.Context, options ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	from := c.first()
	info, err := from.Info(ctx, options...)
	if err == nil && from == c.old {
		info.Config.Replicas = 3
		info.Cluster = &jetstream.ClusterInfo{LeaderSince: &day, Replicas: []*jetstream.PeerInfo{{Active: c.silence}, {Active: c.silence}}}
	}
	return info, err
}

func flushedStreams(s *Store) []*stream {
	return []*stream{&s.meta, &s.shards[0].log, &s.shards[0].packs, &s.results, &s.blobs}
}

// freeze copies a store, from which nothing has been removed, to a server of its own.
func (r *rig) freeze(s *Store) *Store {
	old := newRig(r, 1).open(0)
	for i, st := range flushedStreams(s) {
		must(st.scan(r.ctx, 0, must(st.end(r.ctx)), func(msg *stored) (bool, error) {
			same := message(strings.Replace(msg.Subject, protocol.ResultsPrefix, resultsPrefix, 1), msg.Data)
			same.Header.Set(headerSize, msg.Header.Get(headerSize))
			equal(r, "the copy's sequence", must(flushedStreams(old)[i].put(r.ctx, same)), msg.Sequence)
			return true, nil
		}))
	}
	return old
}

func (r *rig) contest(old *Store, seed uint64, silence time.Duration) *Store {
	s := r.open(int(seed))
	for i, st := range flushedStreams(s) {
		st.Stream = &contested{Stream: st.Stream, old: flushedStreams(old)[i].Stream, silence: silence, random: rand.New(rand.NewPCG(seed, uint64(i)))}
	}
	return s
}

func TestADeposedLeaderHidesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	s, p := r.own(0)
	file := func(e events.Entry) {
		e.Own = []events.Blob{events.NewBlob([]byte(secret(fmt.Sprint(e.Thread, e.Events[0].Seq))))}
		ok(t, appendNow(p, e))
		ok(t, p.Flush(r.ctx))
	}
	file(with(notes("ended", 1, "before"), running))
	file(with(notes("going", 1, "before"), running))
	must(s.Ledger("l").Append(r.ctx, 0, []byte("before")))
	old := r.freeze(s)
	file(with(notes("ended", 2, "after"), completed))
	file(notes("going", 2, "after"))
	file(with(notes("new", 1, "after"), running))
	file(notes("new", 2, "later"))
	must(s.Ledger("l").Append(r.ctx, 1, []byte("after")))

	// What the threads have done is found even if the deposed leader has just had old answers from its followers.
	indexed := must(s.shards[0].packs.end(r.ctx))
	for seed := range uint64(6) {
		s := r.contest(old, seed, time.Millisecond)
		p := must(s.Own(r.ctx, 0))
		equal(t, "unfinished", p.Unfinished(), []string{"going", "new"})
		equal(t, "how far the index must be read before it knows that an id is free", p.inherited, indexed)
		for range 2 { // without the index, and with it
			equal(t, "an ended thread", r.texts(p, "ended"), []string{"before", "after"})
			equal(t, "a running thread", r.texts(p, "going"), []string{"before", "after"})
			equal(t, "a new thread", r.texts(p, "new"), []string{"after", "later"})
			equal(t, "listed", len(r.ids(s, protocol.Filter{})), 3)
		}
		equal(t, "a page of an ended thread", len(must(p.Page(r.ctx, "ended", 0, 0)).Events), 2)
		equal(t, "a page of a running thread", len(must(p.Page(r.ctx, "going", 0, 2)).Events), 2)
		s.Close()
	}

	for seed := range uint64(3) {
		s := r.contest(old, seed, 5*time.Second)
		entries, _, err := s.Ledger("l").Read(r.ctx)
		ok(t, err)
		equal(t, "the ledger", len(entries), 2)
		must(s.Blob(r.ctx, "new", events.Hash([]byte(secret("new2")))))
		for i, st := range flushedStreams(s) {
			var at Position
			must(st.export(r.ctx, &at, &backup.Page{}, func(*stored) error { return nil }))
			equal(t, "messages in a backup of "+st.name, uint64(at.Read), must(flushedStreams(p.store)[i].state(r.ctx)).Msgs)
		}
		s.Close()
	}

	ok(t, must(r.contest(old, 0, 5*time.Second).Own(r.ctx, 0)).Delete(r.ctx, "ended"))
	s, p = r.own(0)
	r.checkDeleted(s, p, "ended")
	equal(t, "its blobs", must(s.blobs.count(r.ctx, ownPrefix+"ended.*.*")), 0)
	equal(t, "the others", len(r.ids(s, protocol.Filter{})), 2)
}
