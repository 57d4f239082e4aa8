// Package store keeps all of skein's data in JetStream, and is the only package that knows
// the streams. Each partition has a journal, which is its write-ahead log: an entry is committed
// once it is there. The partition's owner then flushes it to its shard of the log and the index, and to the results.
// The store does not interpret events, run threads or choose owners. It only makes sure
// that a partition's latest owner is the only one that can write.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/store/account"
	"github.com/skein/skein/internal/store/quorum"
	"github.com/skein/skein/protocol"
)

// Why a partition takes no more entries. Both are protocol.ErrUnavailable.
var (
	ErrFenced error = protocol.ErrUnavailable.Errorf("another node has taken over the thread; ask again")
	ErrClosed error = protocol.ErrUnavailable.Errorf("the node is draining or has stopped; ask again")
)

// Options are those of Open. Replicas and Partitions apply only when the data is first created.
type Options struct {
	// Replicas and Partitions are 1 by default.
	Replicas, Partitions int
	// Logger is told of lasting failures. It is silent by default.
	Logger *slog.Logger
	// Heard, if set, reports whether a subject has a subscriber, so that live events are encoded only when someone listens.
	Heard func(subject string) bool
	// Disk is nil if the server's files are out of reach. Deletion then has the server overwrite each message, which is slow.
	Disk *Disk
	// IndexFile is the path of this node's copy of the index. By default it is a temporary file.
	IndexFile string
	// SnapshotDir is the folder for this node's snapshots of long threads. Without it there are none.
	SnapshotDir string
	// Expiry applies to the partitions that this process owns.
	Expiry Expiry
	// Fold returns the view of a thread from its events. The index is rebuilt with it.
	Fold func([]events.Event) (protocol.Thread, error)
	// Damaged, if set, is called whenever damage is found. It must not block.
	Damaged func()
}

// Store is one process's handle on the stored data. It is safe for concurrent use.
type Store struct {
	nc      *nats.Conn
	js      jetstream.JetStream
	logger  *slog.Logger
	options Options

	// ctx ends with Close, which waits for background.
	ctx        context.Context
	cancel     context.CancelCauseFunc
	background sync.WaitGroup

	meta, results, goals, blobs, documents stream
	shards                                 []*shard
	journals                               []stream

	created time.Time
	index   *localIndex
	// snapshots is unused without Options.SnapshotDir.
	snapshots snapshots
	// terms is nil with one replica.
	terms *terms
	// shared holds the hashes of shared blobs that are known to be on disk.
	shared sync.Map

	// scrubber is nil without Options.Disk.
	scrubber *scrubber
	// suspected says that there is a sign of damage.
	suspected atomic.Bool
	verifying sync.Mutex
	// checkingPacks guards packsChecked.
	checkingPacks sync.Mutex
	packsChecked  bool
	// lostBlobs holds the subjects of the blobs that events name and a verification did not find.
	lostBlobs sync.Map

	// restoring is what readRestores last found.
	restoring       atomic.Bool
	readingRestores sync.Mutex

	mu    sync.Mutex
	owned map[*Partition]struct{}
}

// Open opens the data, and creates what is missing of it. Several nodes may do
// so at once. It waits for JetStream to be ready until ctx ends.
func Open(ctx context.Context, nc *nats.Conn, o Options) (*Store, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	s := &Store{nc: nc, js: js, logger: o.Logger, options: o, index: new(localIndex), owned: map[*Partition]struct{}{}}
	if s.logger == nil {
		s.logger = slog.New(slog.DiscardHandler)
	}
	s.snapshots.program = identifyProgram()
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	if err := s.openStreams(ctx, max(o.Replicas, 1), max(o.Partitions, 1)); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) openStreams(ctx context.Context, replicas, partitions int) (err error) {
	plan := account.Account{JetStream: s.js, Replicas: replicas, Partitions: partitions, Shards: 1}
	s.meta, err = s.ensure(ctx, metaStream, func(ctx context.Context) (_ jetstream.Stream, err error) {
		if plan.Shards, err = plan.MostShards(ctx); err != nil {
			return nil, err
		}
		return plan.CreateStream(ctx, metaConfig(partitions, plan.Shards))
	})
	if err != nil {
		return err
	}
	stored := s.meta.CachedInfo().Config
	format, formatErr := strconv.Atoi(stored.Metadata[keyFormat])
	if format > events.Format {
		return fmt.Errorf("the stored data has format %d, and this skein reads up to format %d; run the newer skein that wrote it", format, events.Format)
	}
	partitions, err = strconv.Atoi(stored.Metadata[keyPartitions])
	shards, shardsErr := strconv.Atoi(cmp.Or(stored.Metadata[keyShards], "1")) // format 1 has one
	if cmp.Or(formatErr, err, shardsErr) != nil || shards < 1 || partitions < shards {
		return fmt.Errorf("the stream %s was not made by skein; give skein a data folder or a NATS account of its own", stored.Name)
	}
	if stored.Replicas > 1 {
		if err := s.followElections(); err != nil {
			return err
		}
	}
	plan.Replicas, plan.Partitions, plan.Shards = stored.Replicas, partitions, shards
	var all errgroup.Group
	open := func(into *stream, config jetstream.StreamConfig) {
		all.Go(func() (err error) {
			*into, err = s.ensure(ctx, config.Name, func(ctx context.Context) (jetstream.Stream, error) { return plan.CreateStream(ctx, config) })
			return err
		})
	}
	// JetStream gives each server as many streams as the others, whatever they hold. The large ones go first, so that they are spread too.
	for n := range shards {
		s.shards = append(s.shards, &shard{number: n})
		open(&s.shards[n].log, shardConfig(logConfig(), n, shards))
	}
	if err := all.Wait(); err != nil {
		return err
	}
	for n, sh := range s.shards {
		open(&sh.packs, shardConfig(indexConfig(), n, shards))
	}
	open(&s.results, resultsConfig())
	open(&s.goals, goalsConfig(time.Now()))
	open(&s.blobs, blobsConfig())
	open(&s.documents, documentsConfig())
	s.journals = make([]stream, partitions)
	for n := range s.journals {
		open(&s.journals[n], journalConfig(n))
	}
	if err := all.Wait(); err != nil {
		return err
	}
	s.meta.keepsLast, s.documents.keepsLast = true, true
	for n, sh := range s.shards {
		sh.log.keepsLast, sh.packs.keepsLast = true, true
		sh.log.route, sh.packs.route = shardRoute(n, shards), shardRoute(n, shards)
	}
	s.documents.committed.raise(s.documents.CachedInfo().State.LastSeq)
	created, err := strconv.ParseInt(s.goals.CachedInfo().Config.Metadata[keyCreated], 36, 64)
	if err != nil {
		return damaged("%s does not say when it was created", s.goals.name)
	}
	s.created = time.UnixMicro(created).UTC()
	if format < events.Format {
		if err := s.upgrade(ctx); err != nil {
			return err
		}
	}
	if err := s.checkGaps(ctx); err != nil {
		return err
	}
	// This comes after the check, since it accepts the streams' gaps as they are.
	if err := s.Documents().finishDeleting(ctx); err != nil {
		s.logger.Error("cannot finish deleting documents; the next start or `skein memory delete` tries again", "error", err)
	}
	if _, _, err := s.readRestores(ctx); err != nil || s.options.Disk == nil {
		return err
	}
	return s.startScrubbing(*s.options.Disk)
}

// ensure opens a stream, or creates it. It never changes one that exists.
func (s *Store) ensure(ctx context.Context, name string, create func(context.Context) (jetstream.Stream, error)) (stream, error) {
	st := stream{store: s, name: name, committed: new(highWater)}
	err := s.retry(ctx, "open "+name, func(ctx context.Context) (err error) {
		if st.Stream, err = s.js.Stream(ctx, name); errors.Is(err, jetstream.ErrStreamNotFound) {
			st.Stream, err = create(ctx)
		}
		return err
	})
	st.replicated = err == nil && st.CachedInfo().Config.Replicas > 1
	return st, err
}

// Close gives up the partitions that are still owned, without flushing them, and stops
// all background work. It leaves the connection open.
func (s *Store) Close() {
	s.mu.Lock()
	s.cancel(ErrClosed)
	s.mu.Unlock()
	s.background.Wait()
}

// spawn runs work in a goroutine that Close waits for. After Close it returns false.
func (s *Store) spawn(work func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.background.Go(work)
	return true
}

// Created returns when the data was first stored. It is the same on every node.
func (s *Store) Created() time.Time { return s.created }

// all returns every stream.
func (s *Store) all() []stream {
	return slices.Concat([]stream{s.meta, s.goals}, s.lasting(), s.journals)
}

// Streams describes every stream.
func (s *Store) Streams(ctx context.Context) ([]protocol.StreamStatus, error) {
	streams := s.all()
	list := make([]protocol.StreamStatus, len(streams))
	for i, st := range streams {
		info, err := st.info(ctx)
		if err != nil {
			return nil, err
		}
		list[i] = quorum.Describe(info)
	}
	return list, nil
}
