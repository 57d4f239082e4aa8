// Package account fits skein's streams to the limits of a NATS account, and tells JetStream's
// permanent refusals from those that pass. It does not know what the streams hold.
package account

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/protocol"
)

const (
	// minConsumers is for each stream. Every node follows two of them, and a consumer outlives its node by a minute.
	minConsumers = 10
	// minStorage is for each replica.
	minStorage = 2 * protocol.MaxMessageBytes
	// Where max_bytes is required, the streams share the account's storage, or defaultReserved if that has no limit.
	minReserved     = 1 << 30
	defaultReserved = 16 << 30
	// A journal is trimmed all the time, so it needs little more than room for the largest message.
	minJournalBytes = 48 << 20
	maxJournalBytes = 256 << 20
	bucketBytes     = 1 << 20
	// One full shard holds up its threads while the others have room, so a small log is not split.
	minShardBytes = 512 << 20

	logStream, indexStream = "SKEIN_LOG", "SKEIN_INDEX"
)

// percentOf gives each stream its share of what the journals leave. The rest is for the bucket of leases.
var percentOf = map[string]int64{
	logStream: 45, "SKEIN_BLOBS": 20, protocol.ResultsStream: 15, indexStream: 6, "SKEIN_GOALS": 6, "SKEIN_MEMORY": 5, "SKEIN_META": 2,
}

// Account creates the streams of one deployment.
type Account struct {
	JetStream            jetstream.JetStream
	Replicas, Partitions int
	// Shards is how many streams the log has, and the index. Zero means one.
	Shards int
}

// MostShards returns the most shards for which the account has room, among the numbers that divide the partitions evenly.
func (a Account) MostShards(ctx context.Context) (int, error) {
	a.Shards = 1
	limits, err := a.limits(ctx)
	if err != nil {
		return 0, err
	}
	for a.Shards = a.Partitions; a.Shards > 1; a.Shards-- {
		enoughStreams := limits.MaxStreams <= 0 || a.streams() <= limits.MaxStreams
		enoughBytes := !limits.MaxBytesRequired || a.maxBytes(limits, logStream) >= minShardBytes
		if a.Partitions%a.Shards == 0 && enoughStreams && enoughBytes {
			break
		}
	}
	return a.Shards, nil
}

// CreateStream sets max_bytes if the account requires it. If the account is too small, the error is permanent and says what it needs.
func (a Account) CreateStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	limits, err := a.limits(ctx)
	if err != nil {
		return nil, err
	}
	if config.Replicas = a.Replicas; limits.MaxBytesRequired {
		config.MaxBytes = a.maxBytes(limits, config.Name)
	}
	stream, err := a.JetStream.CreateStream(ctx, config)
	return stream, a.explain(config.Name, err)
}

// CreateBucket is CreateStream for a key-value bucket that holds one small value.
func (a Account) CreateBucket(ctx context.Context, name string) (jetstream.KeyValue, error) {
	limits, err := a.limits(ctx)
	if err != nil {
		return nil, err
	}
	config := jetstream.KeyValueConfig{Bucket: name, Replicas: a.Replicas}
	if limits.MaxBytesRequired {
		config.MaxBytes = bucketBytes
	}
	bucket, err := a.JetStream.CreateKeyValue(ctx, config)
	return bucket, a.explain("KV_"+name, err)
}

func (a Account) streams() int { return len(percentOf) + 2*max(a.Shards-1, 0) + a.Partitions + 1 }

// limits returns the account's, with MaxStore for one replica. The error names every one that is too low.
func (a Account) limits(ctx context.Context) (jetstream.AccountLimits, error) {
	info, err := a.JetStream.AccountInfo(ctx)
	if err != nil {
		return jetstream.AccountLimits{}, err
	}
	limits, copies := info.Limits, int64(a.Replicas)
	if len(info.Tiers) > 0 {
		tier, found := info.Tiers[fmt.Sprint("R", a.Replicas)]
		if !found {
			return limits, retry.Permanent(fmt.Errorf("the NATS account has no limits for the tier R%d, so it may store nothing there; give it that tier", a.Replicas))
		}
		limits, copies = tier.Limits, 1 // a tier counts a message once
	}
	storage := int64(minStorage)
	if limits.MaxBytesRequired {
		storage = minReserved
	}
	var needs []string
	if has := limits.MaxStreams; has > 0 && has < a.streams() {
		needs = append(needs, fmt.Sprintf("max_streams from %d to %d", has, a.streams()))
	}
	if has := limits.MaxConsumers; has > 0 && has < minConsumers {
		needs = append(needs, fmt.Sprintf("max_consumers from %d to %d", has, minConsumers))
	}
	if has := limits.MaxStore; has >= 0 && has < storage*copies {
		needs = append(needs, fmt.Sprintf("max_file from %s to %s", size(has), size(storage*copies)))
	}
	if has := limits.StoreMaxStreamBytes; limits.MaxBytesRequired && has > 0 && has < minJournalBytes {
		needs = append(needs, fmt.Sprintf("disk_max_stream_bytes from %s to %s", size(has), size(minJournalBytes)))
	}
	if len(needs) > 0 {
		return limits, retry.Permanent(errors.New("the NATS account's limits are too low; raise " + strings.Join(needs, ", and ")))
	}
	if limits.MaxStore > 0 {
		limits.MaxStore /= copies
	}
	return limits, nil
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func (a Account) maxBytes(limits jetstream.AccountLimits, stream string) int64 {
	total := limits.MaxStore
	if total < 0 {
		total = defaultReserved
	}
	bytes := min(max(total/100, minJournalBytes), maxJournalBytes)
	kind := strings.TrimRight(stream, "_0123456789")
	if percent, found := percentOf[kind]; found {
		bytes = (total - bytes*int64(a.Partitions)) / 100 * percent
	}
	if kind == logStream || kind == indexStream {
		bytes /= int64(max(a.Shards, 1))
	}
	if limits.StoreMaxStreamBytes > 0 {
		return min(bytes, limits.StoreMaxStreamBytes)
	}
	return bytes
}

// explain marks a failure to create a stream as permanent if it is, and says what to change.
func (a Account) explain(stream string, err error) error {
	api, ok := errors.AsType[*jetstream.APIError](err)
	advice := "check the account and its JetStream settings"
	switch {
	case !ok:
		return err
	case api.ErrorCode == codeMaxStreams:
		advice = fmt.Sprintf("skein needs %d streams, so raise max_streams or give it an account of its own", a.streams())
	case api.ErrorCode == codeNoStorage, api.ErrorCode == codeAccountFull, api.ErrorCode == codeNoPeers && strings.Contains(api.Description, "insufficient storage"):
		advice = fmt.Sprintf("where max_bytes is required, skein reserves all of the account's max_file, or %s if it has none, "+
			"so give it an account of its own with a max_file that the servers can hold", size(defaultReserved))
	case !IsPermanent(err):
		return err
	}
	return retry.Permanent(fmt.Errorf("NATS refuses the stream %s: %w; %s", stream, err, advice))
}
