package kernel_test

import (
	"math/rand/v2"
	"reflect"

	"github.com/skein/skein/projections"
)

// saveSnapshot keeps the state of a thread that leaves memory. Half of the simulations do without.
func (s *sim) saveSnapshot(id string, state *projections.State) {
	if disk := s.disk[id]; disk != nil && s.seed%2 == 1 {
		disk.snapshot, disk.snapshotSeq = state.Snapshot(), state.Seq
	}
}

func (s *sim) load(id string) (state *projections.State) {
	var err error
	if disk := s.disk[id]; disk != nil && disk.snapshot != nil {
		state, err = projections.FromSnapshot(disk.snapshot, disk.events[disk.snapshotSeq:])
	} else {
		state, err = projections.Fold(s.log(id))
	}
	if err != nil {
		s.failf(id, "%v", err)
	}
	return state
}

// checkSnapshots cuts the log at random. At each cut, the state that has come through all earlier snapshots must be the
// fold of the log so far. The comparison reaches every field, so one that a snapshot loses shows here.
func (s *sim) checkSnapshots(id string) {
	if s.seed%4 != 0 { // the comparisons are slow
		return
	}
	log, random := s.log(id), rand.New(rand.NewPCG(s.seed, 2))
	whole, resumed := new(projections.State), new(projections.State)
	for whole.Seq < len(log) {
		tail := log[whole.Seq:min(whole.Seq+1+random.IntN(40), len(log))]
		var err error
		if resumed, err = projections.FromSnapshot(resumed.Snapshot(), tail); err != nil {
			s.failf(id, "after the snapshot at event %d: %v", whole.Seq, err)
		}
		for _, e := range tail {
			if err := whole.Apply(e); err != nil {
				s.failf(id, "%v", err)
			}
		}
		if !reflect.DeepEqual(resumed.Trimmed(), whole.Trimmed()) {
			s.failf(id, "the snapshot before event %d and the events up to %d give another state than the whole log", tail[0].Seq, whole.Seq)
		}
	}
}
