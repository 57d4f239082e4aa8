package cluster

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/retry"
)

// standbyEvery is how often a node that stands by looks at the table. It adds to the pause when the last older node stops.
const standbyEvery = 100 * time.Millisecond

// AwaitOlderNodes returns once no node that knows only an older stored format is running, or can join again.
// It must come before the store is opened, which upgrades the data. Until then the older nodes do all the work,
// and this one only keeps its replicas. If it has to wait for a live node, it calls standBy once.
func (p Place) AwaitOlderNodes(ctx context.Context, logger *slog.Logger, standBy func()) error {
	if p.Alone {
		return nil
	}
	js, err := jetstream.New(p.Conn)
	if err != nil {
		return err
	}
	announce := sync.OnceFunc(func() {
		logger.Info("nodes of an older release are running; this node keeps its replicas, and takes work once the last of them has stopped")
		standBy()
	})
	for detector := new(failureDetector); ; {
		if done := takeOverTable(ctx, js, detector); done {
			return nil
		}
		for _, heartbeat := range detector.seen {
			if heartbeat.alive {
				announce()
			}
		}
		if err := retry.Sleep(ctx, standbyEvery); err != nil {
			return err
		}
	}
}

// takeOverTable replaces a table of an older format if its members have all left or expired, and reports whether no
// such table is left. It writes by compare-and-set, so an older node either joins first or finds a table that it cannot read.
func takeOverTable(ctx context.Context, js jetstream.JetStream, detector *failureDetector) bool {
	ctx, cancel := context.WithTimeout(ctx, roundTime)
	defer cancel()
	kv, err := js.KeyValue(ctx, bucketName)
	if err != nil {
		return errors.Is(err, jetstream.ErrBucketNotFound)
	}
	entry, err := kv.Get(ctx, tableKey)
	if err != nil {
		return errors.Is(err, jetstream.ErrKeyNotFound)
	}
	t, format, err := decodeTable(entry.Value())
	if format >= events.Format || err != nil { // the store and the bucket report what they cannot read
		return true
	}
	expired := detector.expired(time.Now(), t, "")
	if !slices.ContainsFunc(t.Members, func(m member) bool { return !slices.Contains(expired, m.ID) }) {
		return bucket{kv: kv}.write(ctx, table{}, entry.Revision()) == nil
	}
	// Only a write that succeeds shows that the others could have renewed their leases.
	if time.Since(detector.wrote) > heartbeatEvery {
		if _, err := kv.Update(ctx, tableKey, entry.Value(), entry.Revision()); err == nil {
			detector.written(time.Now())
		}
	}
	return false
}
