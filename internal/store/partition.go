package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// Partition is ownership of one share of the threads: the right to append to them,
// until another owner takes over. It is safe for concurrent use.
type Partition struct {
	store   *Store
	number  int
	journal stream
	*shard
	// subject is the journal's, and writer names this owner in what it writes.
	subject, writer string
	unfinished      []string
	timers          chan Timers
	// inherited is the last sequence of the shard's index at the takeover. The index covers this partition once it has read that far.
	inherited uint64

	// ctx ends when the partition is lost or closed, and its cause says which.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	stopped chan struct{}

	// toWrite wakes the writer. toFlush starts the delay before a flush, and flushNow cuts the delay short.
	toWrite, toFlush, flushNow notifier

	// erasing lets one erasure at a time rewrite the partition's part of the index.
	erasing sync.Mutex
	// freeing is the marker's Freeing.
	freeing atomic.Bool

	mu monitor
	// next gathers new entries while sending is being written to the journal.
	next, sending *group
	// expected holds the threads that the writer lingers for.
	expected map[string]struct{}
	// held queues the entries of threads that wait for blobs.
	held map[string]*blobWait
	// unflushed is in the journal and not yet in the log, oldest first.
	unflushed      []journaled
	unflushedBytes int
	// written is the journal's last acknowledged sequence, and flushed the last one that is in the log.
	written, flushed uint64
	// groups counts those that the writer has taken, and acked those that are on disk.
	groups, acked uint64
	// flushRequests wait for the flusher.
	flushRequests []*flushRequest
	// ended is set once every entry has had its answer, and no more are taken.
	ended error
}

// Own takes a partition over, and flushes what its last owner left in the journal. ctx bounds only the takeover.
func (s *Store) Own(ctx context.Context, partition int) (*Partition, error) {
	if partition < 0 || partition >= len(s.journals) {
		return nil, fmt.Errorf("there is no partition %d; the data has %d", partition, len(s.journals))
	}
	p := &Partition{
		store: s, number: partition, journal: s.journals[partition], shard: s.shardFor(partition),
		subject: journalPrefix + strconv.Itoa(partition), writer: newToken(),
		stopped: make(chan struct{}), toWrite: newNotifier(), toFlush: newNotifier(), flushNow: newNotifier(),
		next: &group{}, sending: &group{}, expected: map[string]struct{}{}, held: map[string]*blobWait{}, timers: make(chan Timers, 1),
	}
	f, err := p.takeOver(ctx)
	if err != nil {
		return nil, s.noteDamage(ctx, fenced(err))
	}
	var erasures []string
	for id, d := range f.recovery {
		if d.erases() {
			erasures = append(erasures, id)
		} else { // in format 1 it may also be a time: the thread is woken, and then sets its timer
			p.unfinished = append(p.unfinished, id)
		}
	}
	slices.Sort(p.unfinished)
	p.ctx, p.cancel = context.WithCancelCause(s.ctx)
	s.setOwned(p, true)
	if !s.spawn(func() { p.run(f, erasures) }) {
		return nil, ErrClosed
	}
	return p, nil
}

// takeOver fences the journal, then the marker, and only then reads the journal. In any
// other order, the last owner could flush and trim entries that this one has not seen.
func (p *Partition) takeOver(ctx context.Context) (*flusher, error) {
	// The fence is an empty message with no condition, so a busy owner cannot block it. That owner's next append fails.
	epoch, err := p.journal.put(ctx, message(p.subject, nil))
	if err != nil {
		return nil, err
	}
	f, err := takeMarker(ctx, p, epoch)
	if err != nil {
		return nil, err
	}
	if err := p.recoverJournal(ctx, f, epoch); err != nil {
		return nil, err
	}
	if f.markersLost {
		if err := f.recoverFromIndex(ctx); err != nil {
			return nil, err
		}
	}
	p.written, p.flushed = epoch, epoch
	p.inherited, err = p.packs.end(ctx)
	return f, err
}

func (p *Partition) run(f *flusher, erasures []string) {
	var workers sync.WaitGroup
	chain := f.chain
	workers.Go(func() { p.loadTimers(chain, f.timerSet.inherited) })
	workers.Go(func() { p.end(f.run(p.ctx)) })
	workers.Go(func() { (&expirer{Partition: p}).run(p.ctx) })
	if len(erasures) > 0 {
		workers.Go(func() {
			if err := p.erase(p.ctx, erasures); err != nil && p.ctx.Err() == nil {
				p.store.logger.Error("cannot finish erasing deleted threads", "error", err)
			}
		})
	}
	p.end(p.write())
	p.refuseAll()
	workers.Wait()
	p.store.setOwned(p, false)
	close(p.stopped)
}

// end stops the partition. Only the first cause is kept.
func (p *Partition) end(err error) {
	if err = fenced(err); p.ctx.Err() == nil && !errors.Is(err, ErrFenced) && !errors.Is(err, ErrClosed) {
		p.store.logger.Error("giving up a partition", "partition", p.number, "error", err)
		err = fmt.Errorf("%w: %s", ErrClosed, err.Error())
	}
	p.cancel(err)
}

func fenced(err error) error {
	if errors.Is(err, errMoved) {
		return ErrFenced
	}
	return err
}

func (s *Store) setOwned(p *Partition, owned bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if owned {
		s.owned[p] = struct{}{}
	} else {
		delete(s.owned, p)
	}
}

// Unfinished lists the threads that were created or running when the partition was taken.
func (p *Partition) Unfinished() []string { return p.unfinished }

// Lost is closed once the partition is lost or closed. An owner learns that it is fenced by its next write.
func (p *Partition) Lost() <-chan struct{} { return p.ctx.Done() }

// Err returns ErrFenced or ErrClosed once Lost is closed, and nil before.
func (p *Partition) Err() error { return context.Cause(p.ctx) }

// Stalled reports whether an entry has waited for the disk for over two seconds: there is no quorum or no space.
func (p *Partition) Stalled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	long := time.Now().Add(-stallAfter)
	for _, h := range p.held {
		if h.since.Before(long) {
			return true
		}
	}
	return p.next.waitedSince(long) || p.sending.waitedSince(long)
}

// Lag counts the journal's messages that are not yet flushed.
func (p *Partition) Lag() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return int(p.written - p.flushed)
}

// Flush returns once every entry that was appended before it is flushed.
func (p *Partition) Flush(ctx context.Context) error { return p.flush(ctx, &flushRequest{}) }

func (p *Partition) flush(ctx context.Context, c *flushRequest) error {
	if err := p.awaitJournal(ctx, ""); err != nil {
		return err
	}
	p.mu.Lock()
	p.flushRequests = append(p.flushRequests, c)
	p.mu.Unlock()
	p.toFlush.notify()
	p.flushNow.notify()
	return p.mu.await(ctx, p.ctx, func() bool { return c.done })
}

// Close flushes what is left, for as long as ctx allows, and gives the partition up.
// If it fails, nothing that was acknowledged is lost: the next owner flushes it.
func (p *Partition) Close(ctx context.Context) error {
	var err error
	if p.ctx.Err() == nil {
		err = p.flush(ctx, &flushRequest{trim: true})
	}
	p.cancel(ErrClosed)
	<-p.stopped
	return err
}
