package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/internal/store/index"
	"github.com/skein/skein/protocol"
)

// damaged reports stored data that is lost, or breaks a rule of the format.
func damaged(format string, args ...any) error {
	return protocol.ErrDamaged.Errorf("the stored data is damaged: %v; `skein doctor` lists all the damage", fmt.Errorf(format, args...))
}

var errSuspected = fmt.Errorf("%w: the stored data may be damaged", index.ErrDamaged)

// suspect notes a sign of damage, for this process and for later ones. From then on no
// id counts as free, and no thread's log as whole, until the index has confirmed it.
func (s *Store) suspect(ctx context.Context, sign error) error {
	if s.options.Damaged != nil {
		s.options.Damaged()
	}
	if !s.suspected.Swap(true) {
		s.logger.Error("found damage", "error", sign)
	}
	if u, _, err := s.readUpkeep(ctx); err != nil || u.Damaged {
		return err
	}
	_, err := s.updateUpkeep(ctx, func(u *upkeep) { u.Damaged = true })
	return err
}

// noteDamage passes on the error of a read. A cluster repairs damage from a good replica, so there the caller is told to ask again.
func (s *Store) noteDamage(ctx context.Context, err error) error {
	if !errors.Is(err, protocol.ErrDamaged) {
		return err
	}
	_ = s.suspect(ctx, err) // if it is not recorded, the next read finds the damage again
	if s.meta.replicated {
		return protocol.ErrUnavailable.Errorf("%v", err)
	}
	return err
}

// checkGaps looks for signs of damage that cost nothing to find: a server drops what it cannot read of a file when it starts.
func (s *Store) checkGaps(ctx context.Context) error {
	u, _, err := s.readUpkeep(ctx)
	s.suspected.Store(u.Damaged || slices.ContainsFunc(s.lasting(), func(st stream) bool {
		return gaps(st.CachedInfo().State) > u.Gaps[st.name]
	}))
	return err
}

// checkEnds compares streams with how far a partition's last marker says they had reached. A file that is cut short leaves no gap.
func (p *Partition) checkEnds(ctx context.Context, reached ends) error {
	s := p.store
	for st, seq := range map[*stream]uint64{&p.packs: reached.Indexed, &s.results: reached.Results, &s.blobs: reached.Blobs} {
		if st.replicated || seq <= st.CachedInfo().State.LastSeq {
			st.committed.raise(seq)
			continue
		}
		end, err := st.end(ctx)
		if err == nil && end < seq {
			err = s.suspect(ctx, damaged("%s ends at message %d, and had reached %d", st.name, end, seq))
			s.index.rebuildIf(s.index.state().file, errSuspected) // loading it verifies the data
		}
		if err != nil {
			return err
		}
		st.committed.raise(min(seq, end))
	}
	return nil
}

// repairEnd appends filler if the stream's last message cannot be read, because a follower would wait for that message for ever.
func (st stream) repairEnd(ctx context.Context, filler *nats.Msg) error {
	end, err := st.end(ctx)
	if err != nil || end == 0 || st.replicated {
		return err
	}
	last, err := st.next(ctx, ">", end-1)
	if last == nil && err == nil {
		_, err = st.put(ctx, filler)
	}
	return err
}

// checkAbsent is for a subject whose last message was not found. The server gives that answer for an unreadable message too, but still counts it.
func (st stream) checkAbsent(ctx context.Context, subject string) error {
	if st.replicated {
		return nil
	}
	count, err := st.count(ctx, subject)
	if err != nil || count == 0 {
		return err
	}
	last, err := st.last(ctx, subject) // it may have been stored just now
	if err == nil && last == nil {
		return damaged("the last message on %s cannot be read", subject)
	}
	return err
}

// checkJournalStart finds a journal that was trimmed past the last marker, which means that the log has lost its later markers.
func (f *flusher) checkJournalStart(ctx context.Context) error {
	if f.journal.replicated {
		return nil
	}
	journal, err := f.journal.state(ctx)
	if err != nil || journal.FirstSeq <= f.through+1 {
		return err
	}
	// Another owner's marker, and its trim, may have come since the markers were read.
	if tip, err := f.log.tip(ctx, markerSubject(f.number)); err != nil || tip != f.last {
		return err
	}
	return damaged("%s has lost its newest messages", f.log.name)
}

// replaceMarker takes over a partition whose markers are damaged or lost. The journal is flushed again
// from its first message. Own then takes the unfinished threads from the index.
func (p *Partition) replaceMarker(ctx context.Context, epoch uint64, cause error) (*flusher, error) {
	if err := p.store.suspect(ctx, cause); err != nil {
		return nil, err
	}
	journal, err := p.journal.state(ctx)
	if err != nil {
		return nil, err
	}
	m := marker{Epoch: epoch, Through: journal.FirstSeq - 1}
	seq, err := p.log.put(ctx, message(markerSubject(p.number), compactJSON(m)))
	f := newFlusher(p)
	f.markersLost = true
	f.add(seq, m)
	return f, err
}

// recoverFromIndex has every thread of the partition that has not ended woken, which does no harm to one that only waits.
func (f *flusher) recoverFromIndex(ctx context.Context) error {
	if _, err := f.store.catchUpIndex(ctx); err != nil {
		return err
	}
	recovery := map[string]recoveryAction{}
	unfinished := func(k index.Kind) bool { return !k.Status.Final() }
	for _, evaluation := range []string{"", protocol.AnyEvaluation} {
		err := f.store.scanLinks(ctx, protocol.Filter{Evaluation: evaluation}, unfinished, func(thread index.Links) {
			if f.store.PartitionOf(thread.ID) == f.number {
				recovery[thread.ID] = recoverRun
			}
		})
		if err != nil {
			return err
		}
	}
	return f.mark(ctx, nil, marker{Through: f.through, Recovery: recovery})
}
