package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Partition is the right to append to one share of the threads, until another
// owner takes it. It is safe for concurrent use.
type Partition struct {
	store   *Store
	number  int
	journal stream
	// subject is the journal's, and writer names this owner in what it writes.
	subject, writer string
	unfinished      []Unfinished
	// inherited is the index's last pack when the partition had been taken.
	inherited uint64

	// ctx ends when the partition is lost or closed, and its cause says which.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	stopped chan struct{}

	// toWrite wakes the writer. toFile starts the wait for a filing, and hurry cuts it short.
	toWrite, toFile, hurry bell

	// erasing lets one erasure at a time rewrite the partition's part of the index.
	erasing sync.Mutex

	mu monitor
	// next gathers entries while sending, which is empty between appends, is on its way to the journal.
	next, sending *group
	// held queues the entries of threads that wait for blobs.
	held map[string]*hold
	// unfiled is in the journal and not yet in the log, oldest first.
	unfiled      []journaled
	unfiledBytes int
	// written and filed are the journal's sequences that have been acknowledged, and filed.
	written, filed uint64
	// groups counts those that the writer has taken, and acked those that are on disk.
	groups, acked uint64
	// chores wait for the filer.
	chores []*chore
	// ended is set once every entry has had its answer, and no more are taken.
	ended error
}

// Unfinished is a thread that its partition's new owner must wake.
type Unfinished struct {
	ID string
	// At is when its first approval expires. It is zero if the thread was running.
	At time.Time
}

// Own takes a partition from whoever has it, and files what they left. ctx bounds only the taking.
func (s *Store) Own(ctx context.Context, partition int) (*Partition, error) {
	if partition < 0 || partition >= len(s.journals) {
		return nil, fmt.Errorf("there is no partition %d; the data has %d", partition, len(s.journals))
	}
	p := &Partition{
		store: s, number: partition, journal: s.journals[partition],
		subject: journalPrefix + strconv.Itoa(partition), writer: newToken(),
		stopped: make(chan struct{}), toWrite: newBell(), toFile: newBell(), hurry: newBell(),
		next: &group{}, sending: &group{}, held: map[string]*hold{},
	}
	f, err := p.takeOver(ctx)
	if err != nil {
		return nil, fenced(err)
	}
	erasures := map[duty][]string{}
	for id, d := range f.duties {
		switch {
		case d.erases():
			erasures[d] = append(erasures[d], id)
		case d == dutyRun:
			p.unfinished = append(p.unfinished, Unfinished{ID: id})
		default:
			p.unfinished = append(p.unfinished, Unfinished{ID: id, At: time.UnixMicro(int64(d)).UTC()})
		}
	}
	slices.SortFunc(p.unfinished, func(a, b Unfinished) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) })
	p.ctx, p.cancel = context.WithCancelCause(s.ctx)
	s.setOwned(p, true)
	if !s.spawn(func() { p.run(f, erasures) }) {
		return nil, ErrClosed
	}
	return p, nil
}

// takeOver fences the journal, then takes the marker, and only then reads. In
// any other order the last owner could file and trim behind this one's back.
func (p *Partition) takeOver(ctx context.Context) (*filer, error) {
	// An empty message, with no condition: a busy owner cannot keep it out, and its next append fails.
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
	p.written, p.filed = epoch, epoch
	p.inherited, err = p.store.packs.end(ctx)
	return f, err
}

func (p *Partition) run(f *filer, erasures map[duty][]string) {
	var workers sync.WaitGroup
	workers.Go(func() { p.end(f.run(p.ctx)) })
	for d, ids := range erasures {
		workers.Go(func() {
			if err := p.erase(p.ctx, ids, d); err != nil && p.ctx.Err() == nil {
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

// end stops the partition. The first cause stands.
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

// Unfinished lists the threads that were created or running when the partition
// was taken, and then those that waited with a deadline, the earliest first.
func (p *Partition) Unfinished() []Unfinished { return p.unfinished }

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

// Lag counts the journal's messages that are not yet filed.
func (p *Partition) Lag() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return int(p.written - p.filed)
}

// Flush returns once every entry that was appended before it is filed.
func (p *Partition) Flush(ctx context.Context) error { return p.flush(ctx, &chore{}) }

func (p *Partition) flush(ctx context.Context, c *chore) error {
	if err := p.awaitJournal(ctx, ""); err != nil {
		return err
	}
	p.mu.Lock()
	p.chores = append(p.chores, c)
	p.mu.Unlock()
	p.toFile.ring()
	p.hurry.ring()
	return p.mu.await(ctx, p.ctx, func() bool { return c.done })
}

// Close files what is left, for as long as ctx allows, and gives the partition
// up. If it fails, nothing that was acknowledged is lost: the next owner files it.
func (p *Partition) Close(ctx context.Context) error {
	var err error
	if p.ctx.Err() == nil {
		err = p.flush(ctx, &chore{trim: true})
	}
	p.cancel(ErrClosed)
	<-p.stopped
	return err
}
