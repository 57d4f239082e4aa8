package store

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

func TestDamageIsNotAbsence(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	s, p := r.own(0)
	for _, id := range []string{"lost", "short"} {
		ok(t, appendNow(p, with(notes(id, 1, ""), running)))
		ok(t, p.Flush(r.ctx))
		ok(t, appendNow(p, with(notes(id, 2, ""), completed)))
	}
	ok(t, p.Close(r.ctx))
	ok(t, s.shards[0].log.purge(r.ctx, jetstream.WithPurgeSubject(logPrefix+"lost")))
	ok(t, s.shards[0].log.remove(r.ctx, must(s.shards[0].log.tip(r.ctx, logPrefix+"short"))))
	r.logSpan(s, notes("gap", 1, ""))
	r.logSpan(s, notes("gap", 4, ""))
	hash := events.Hash([]byte("this"))
	ok(t, s.PutBlob(r.ctx, "forged", events.Blob{Hash: hash, Data: []byte("other")}))

	s, p = r.own(0)
	for id, says := range map[string]string{"lost": "the log has 0 of them", "short": "the log has 1 of them", "gap": "lacks its events 2 to 3"} {
		if _, err := p.Load(r.ctx, id); !errors.Is(err, protocol.ErrDamaged) || !strings.Contains(err.Error(), says) {
			t.Errorf("loading %s: %v", id, err)
		}
	}
	if _, err := s.Blob(r.ctx, "forged", hash); !errors.Is(err, protocol.ErrDamaged) {
		t.Errorf("a blob that is not its hash: %v", err)
	}
	equal(t, "a free id", r.texts(p, "free"), nil)
	equal(t, "damage", must(s.Verify(r.ctx)).Damage, []protocol.Damage{
		{Thread: "gap", Events: true, Detail: "its events are lost from event 2 on"},
		{Thread: "lost", Events: true, Detail: "its events are lost from event 1 on"},
		{Thread: "short", Events: true, Detail: "its events are lost from event 2 on"},
	})
}

func TestLostMarkersLoseNoUnfinishedThread(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	s, p := r.own(0)
	p.Append(with(notes("done", 1, ""), completed), nil)
	p.Append(with(notes("runs", 1, ""), running), nil)
	ok(t, p.Close(r.ctx))
	ok(t, s.shards[0].log.purge(r.ctx, jetstream.WithPurgeSubject(markerSubject(0))))
	for range 2 {
		_, p = r.own(0)
		equal(t, "unfinished", p.Unfinished(), []string{"runs"})
	}
}
