package store

import (
	"math"
	"strconv"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// The private subjects and their prefixes.
const (
	journalPrefix = "store.journal."
	logPrefix     = "store.log."
	markerPrefix  = "store.marker."
	resultsPrefix = "store.results."
	sharedPrefix  = "store.shared."
	ownPrefix     = "store.own."
	ledgerPrefix  = "store.ledger."
	cellPrefix    = "store.cell."
	indexSubject  = "store.index"
	// A document has a subject of its own, so that the stream refuses a second copy: its writer's digest, then its id.
	documentPrefix          = "memory.written."
	documentsDeletedSubject = "memory.deleted"
	allDocuments            = "memory.>"
	// flushedSubject is in no stream. It carries a flushNotice for each batch of the log.
	flushedSubject = "store.flushed"
	// scrubPrefix is in no stream. Before the digest of a server's name, it asks how far that node has scrubbed its files.
	scrubPrefix = "store.scrub."
	// appendedPrefix is in no stream either. It says that a ledger has a new entry.
	appendedPrefix = "store.appended."
)

// Keys of streams' metadata.
const (
	keyFormat     = "skein.format"
	keyPartitions = "skein.partitions"
	keyShards     = "skein.shards"
	keyCreated    = "skein.created"
)

// partBytes is the size at which the journal, the log and blobs start another message.
const partBytes = 1 << 20

// MaxQueuedGoals is how many goals may wait. Past it, publishers are refused.
const MaxQueuedGoals = 500_000

func streamConfig(name string, subjects ...string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: name, Subjects: subjects, Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew,
		// The limit is never reached. With one, the server uses blocks of 4 MB rather than 8,
		// which halves its caches and the cost of reading or rewriting a block.
		MaxMsgsPerSubject: math.MaxInt64 / 2,
		// The minimum. No message has an id, and at start-up the server reads this much of each stream.
		Duplicates: 100 * time.Millisecond,
	}
}

const metaStream = "SKEIN_META"

func metaConfig(partitions, shards int) jetstream.StreamConfig {
	c := streamConfig(metaStream, ledgerPrefix+"*", cellPrefix+"*")
	c.AllowRollup = true
	c.Metadata = map[string]string{keyFormat: strconv.Itoa(events.Format), keyPartitions: strconv.Itoa(partitions), keyShards: strconv.Itoa(shards)}
	return c
}

// Each journal is a stream of its own, so that writes can be fenced by the stream's last
// sequence. That sequence survives the trimming of every message, which a subject's does not.
func journalConfig(partition int) jetstream.StreamConfig {
	n := strconv.Itoa(partition)
	return streamConfig("SKEIN_JOURNAL_"+n, journalPrefix+n)
}

func logConfig() jetstream.StreamConfig {
	c := streamConfig("SKEIN_LOG", logPrefix+"*", markerPrefix+"*")
	c.AllowAtomicPublish = true
	return c
}

func indexConfig() jetstream.StreamConfig {
	c := streamConfig("SKEIN_INDEX", indexSubject)
	c.AllowAtomicPublish = true
	return c
}

// shardRoute is what goes before a subject to address one of several shards. The server takes it off again, so all shards store the same subjects.
func shardRoute(n, shards int) string {
	if shards == 1 {
		return ""
	}
	return "shard." + strconv.Itoa(n) + "."
}

func shardConfig(c jetstream.StreamConfig, n, shards int) jetstream.StreamConfig {
	if route := shardRoute(n, shards); route != "" {
		c.Name, c.Subjects = c.Name+"_"+strconv.Itoa(n), prefixed(route, c.Subjects)
		c.SubjectTransform = &jetstream.SubjectTransformConfig{Source: route + ">", Destination: ">"}
	}
	return c
}

func resultsConfig() jetstream.StreamConfig {
	c := streamConfig(protocol.ResultsStream, resultsPrefix+"*")
	c.AllowAtomicPublish = true
	c.SubjectTransform = &jetstream.SubjectTransformConfig{Source: resultsPrefix + "*", Destination: protocol.ResultsPrefix + "{{wildcard(1)}}"}
	return c
}

// The creation time is recorded because each replica reports its own.
func goalsConfig(created time.Time) jetstream.StreamConfig {
	c := streamConfig("SKEIN_GOALS", protocol.SubjectGoals)
	c.MaxMsgs = MaxQueuedGoals
	c.Duplicates = 2 * time.Minute // for publishers that set Nats-Msg-Id
	c.Metadata = map[string]string{keyCreated: strconv.FormatInt(created.UnixMicro(), 36)}
	return c
}

func blobsConfig() jetstream.StreamConfig {
	return streamConfig("SKEIN_BLOBS", sharedPrefix+"*.*", ownPrefix+"*.*.*")
}

func documentsConfig() jetstream.StreamConfig { return streamConfig("SKEIN_MEMORY", allDocuments) }

// compactJSON is how markers and the index are stored.
func compactJSON[T any](v T) []byte { return s2.Encode(nil, protocol.Marshal(v)) }

func expandJSON[T any](data []byte, v *T) error {
	text, err := s2.Decode(nil, data)
	if err != nil {
		return err
	}
	return protocol.Unmarshal(text, v)
}
