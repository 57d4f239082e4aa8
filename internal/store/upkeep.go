package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// upkeep is a cell in which the nodes note what has happened to the data as a whole.
type upkeep struct {
	// Deletions rises whenever messages with a thread's text have been removed. Each node then scrubs its files.
	Deletions uint64 `json:"deletions,omitzero"`
	// Documents holds the subjects of documents whose deletion has begun and not finished.
	Documents []string `json:"documents,omitempty"`
	// Gaps holds, by stream, how many of its sequences are known to have no message. More is a sign of damage.
	Gaps map[string]uint64 `json:"gaps,omitempty"`
	// ExpiredBefore is the time before which ids and markers may have expired.
	ExpiredBefore time.Time `json:"expired_before,omitzero"`
	// ExpiredPacks holds, by stream, the latest pack that freed ids and may have been removed.
	ExpiredPacks map[string]uint64 `json:"expired_packs,omitempty"`
	// Damaged is set from a sign of damage until a verification finds none.
	Damaged bool `json:"damaged,omitzero"`
	// Upgraded is set from an upgrade of the format until the index has been brought up to date.
	Upgraded bool `json:"upgraded,omitzero"`
}

// explains reports whether deletions account for the counts of sequences that streams lack.
func (u upkeep) explains(missing map[string]uint64) bool {
	for name, count := range missing {
		if count > u.Gaps[name] {
			return false
		}
	}
	return true
}

const upkeepCell = "upkeep"

func (s *Store) readUpkeep(ctx context.Context) (u upkeep, revision uint64, err error) {
	value, revision, err := s.Cell(upkeepCell).Get(ctx)
	if value != nil {
		err = protocol.Unmarshal(value, &u)
	}
	return u, revision, err
}

// updateUpkeep applies a change, again if another node wrote first, and returns what it stored.
func (s *Store) updateUpkeep(ctx context.Context, change func(*upkeep)) (upkeep, error) {
	for {
		u, revision, err := s.readUpkeep(ctx)
		if err != nil {
			return u, err
		}
		change(&u)
		if _, err = s.Cell(upkeepCell).Set(ctx, revision, protocol.Marshal(u)); !errors.Is(err, protocol.ErrConflict) {
			return u, err
		}
	}
}

// lasting returns the streams from which only a deletion or an expiry removes messages.
func (s *Store) lasting() []stream {
	var logs, packs []stream
	for _, sh := range s.shards {
		logs, packs = append(logs, sh.log), append(packs, sh.packs)
	}
	return slices.Concat(logs, packs, []stream{s.results, s.blobs, s.documents})
}

func gaps(state jetstream.StreamState) uint64 { return state.LastSeq - state.Msgs }

// acceptGaps is updateUpkeep, and also records the gaps that some streams have now as expected.
func (s *Store) acceptGaps(ctx context.Context, streams []stream, change func(*upkeep)) error {
	found := map[string]uint64{}
	for _, st := range streams {
		state, err := st.state(ctx)
		if err != nil {
			return err
		}
		found[st.name] = gaps(state)
	}
	_, err := s.updateUpkeep(ctx, func(u *upkeep) {
		for name, known := range u.Gaps {
			found[name] = max(found[name], known)
		}
		u.Gaps = found
		change(u)
	})
	return err
}

// upgrade makes data of an older format this one's. Every message of format 1 is valid in format 2. What is left to do is
// noted before the number changes, and done in the background, so a crash at any point only repeats work:
// the files are scrubbed of threads that were deleted or had expired, and the index learns which threads are forks,
// and the words of long goals and answers.
func (s *Store) upgrade(ctx context.Context) error {
	if err := s.acceptGaps(ctx, s.lasting(), func(u *upkeep) { u.Deletions, u.Upgraded = u.Deletions+1, true }); err != nil {
		return err
	}
	config := s.meta.CachedInfo().Config
	config.Metadata = maps.Clone(config.Metadata)
	config.Metadata[keyFormat] = strconv.Itoa(events.Format)
	return s.retry(ctx, "upgrade the data's format", func(ctx context.Context) error {
		_, err := s.js.UpdateStream(ctx, config)
		return err
	})
}
