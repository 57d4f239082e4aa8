package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/store/account"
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
	for range retry.Attempts(ctx) {
		try, cancel := context.WithTimeout(ctx, roundTime)
		kv, err := js.KeyValue(try, bucketName)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			kv, err = account.Account{JetStream: js, Replicas: replicas, Partitions: leases - 1}.CreateBucket(try, bucketName)
		}
		if cancel(); err == nil || account.IsPermanent(err) {
			return bucket{kv, leases}, err
		}
	}
	return bucket{}, context.Cause(ctx)
}

// formatLine comes before the table's JSON, and names the stored format that its members write. Format 1 has no such
// line, and its nodes cannot read a table that has one. That keeps them from taking leases after an upgrade.
const formatLine = "format %d\n"

func decodeTable(value []byte) (t table, format int, err error) {
	if _, err := fmt.Sscanf(string(value), formatLine, &format); err != nil {
		format = 1
	} else {
		_, value, _ = bytes.Cut(value, []byte("\n"))
	}
	if format > events.Format {
		return t, format, fmt.Errorf("the cluster has been upgraded to format %d; replace this node's skein with the newer one", format)
	}
	if err := protocol.Unmarshal(value, &t); err != nil {
		return t, format, fmt.Errorf("the bucket %s is damaged: %w; stop the nodes and delete it", bucketName, err)
	}
	return t, format, nil
}

func (b bucket) read(ctx context.Context) (t table, revision uint64, err error) {
	entry, err := b.kv.Get(ctx, tableKey)
	switch {
	case errors.Is(err, jetstream.ErrKeyNotFound):
	case err != nil:
		return t, 0, err
	default:
		if t, _, err = decodeTable(entry.Value()); err != nil {
			return t, 0, err
		}
		revision = entry.Revision()
	}
	if len(t.Leases) != b.leases { // it is new, or the data has been replaced
		t.Leases = make([]lease, b.leases)
	}
	return t, revision, nil
}

func (b bucket) write(ctx context.Context, t table, revision uint64) error {
	_, err := b.kv.Update(ctx, tableKey, append(fmt.Appendf(nil, formatLine, events.Format), protocol.Marshal(t)...), revision)
	return err
}

func (b bucket) status(ctx context.Context) (protocol.StreamStatus, error) {
	status, err := b.kv.Status(ctx)
	if err != nil {
		return protocol.StreamStatus{}, err
	}
	return quorum.Describe(status.(*jetstream.KeyValueBucketStatus).StreamInfo()), nil
}
