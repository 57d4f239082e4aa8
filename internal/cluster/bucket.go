package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store/quorum"
	"github.com/skein/skein/protocol"
)

const (
	bucketName = "SKEIN_LEASES"
	tableKey   = "table"
)

// electedSubject is where JetStream tells of the bucket's new leader.
const electedSubject = "$JS.EVENT.ADVISORY.STREAM.LEADER_ELECTED.KV_" + bucketName

// The subjects between nodes, in their private account. A member's id follows each prefix.
const (
	changedSubject = "cluster.changed"
	commandPrefix  = "cluster.command."
	reloadPrefix   = "cluster.reload."
	reportPrefix   = "cluster.report."
)

// bucket keeps the table. A read may be stale, so a table counts only once this member has written it.
type bucket struct {
	kv     jetstream.KeyValue
	leases int
}

func openBucket(ctx context.Context, nc *nats.Conn, replicas, leases int) (bucket, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return bucket{}, err
	}
	kv, err := retry.Do(ctx, func() (jetstream.KeyValue, error) {
		ctx, cancel := context.WithTimeout(ctx, roundTime)
		defer cancel()
		kv, err := js.KeyValue(ctx, bucketName)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			return js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucketName, Replicas: replicas})
		}
		return kv, err
	})
	return bucket{kv, leases}, err
}

func (b bucket) read(ctx context.Context) (t table, revision uint64, err error) {
	entry, err := b.kv.Get(ctx, tableKey)
	switch {
	case errors.Is(err, jetstream.ErrKeyNotFound):
	case err != nil:
		return t, 0, err
	default:
		if err := protocol.Unmarshal(entry.Value(), &t); err != nil {
			return t, 0, fmt.Errorf("the bucket %s is damaged: %w; stop the nodes and delete it", bucketName, err)
		}
		revision = entry.Revision()
	}
	if len(t.Leases) != b.leases { // it is new, or the data has been replaced
		t.Leases = make([]lease, b.leases)
	}
	return t, revision, nil
}

func (b bucket) write(ctx context.Context, t table, revision uint64) error {
	_, err := b.kv.Update(ctx, tableKey, protocol.Marshal(t), revision)
	return err
}

func (b bucket) status(ctx context.Context) (protocol.StreamStatus, error) {
	status, err := b.kv.Status(ctx)
	if err != nil {
		return protocol.StreamStatus{}, err
	}
	return quorum.Describe(status.(*jetstream.KeyValueBucketStatus).StreamInfo()), nil
}
