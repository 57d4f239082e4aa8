package natsconf

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/protocol"
)

// These subjects are in the nodes' private account. They work without JetStream, and so without a quorum.
const (
	surveySubject   = "cluster.replicas.survey"
	verifySubject   = "cluster.replicas.verify"
	snapshotSubject = "cluster.replicas.snapshot"
	surveyTime      = 300 * time.Millisecond
)

// nodeState is what a node tells the others about its disk.
type nodeState struct {
	Name string `json:"name"`
	// Blank says that it has never held any of a cluster's data.
	Blank bool `json:"blank,omitzero"`
	// Rebuilding says that it started without its Raft logs.
	Rebuilding bool                    `json:"rebuilding,omitzero"`
	Replicas   map[string]replicaState `json:"replicas"`
}

// replicaState is a replica's content at some point of its Raft log between Applied and Committed.
type replicaState struct {
	Applied   uint64 `json:"applied"`
	Committed uint64 `json:"committed"`
	Last      uint64 `json:"last"`
	// Absent counts the sequences up to Last that have no message.
	Absent uint64 `json:"absent"`
	// The rest is for the node's own use. Copies is how many replicas the stream has, and Batches says that it takes atomic batches.
	Group    string    `json:"-"`
	LastTime time.Time `json:"-"`
	Copies   int       `json:"-"`
	Batches  bool      `json:"-"`
}

func (s *Server) state() nodeState {
	before, streams, after := s.groups(), s.streams(), s.groups()
	meta, running := after[metaGroup]
	state := nodeState{
		Name: s.config.Cluster.Name, Blank: running && meta.PIndex == 0 && len(streams) == 0 && !s.files.has(damagedDir),
		Rebuilding: s.files.has(rebuildingFile), Replicas: map[string]replicaState{},
	}
	for name, stream := range streams {
		group := after[stream.RaftGroup]
		// Each replica expires messages by its own clock, so such streams cannot be compared.
		if group.Leader == "" || group.CatchingUp || group.Paused || group.Applied == 0 || stream.Config.MaxAge > 0 || stream.Config.AllowMsgTTL {
			continue
		}
		state.Replicas[name] = replicaState{
			Applied: before[stream.RaftGroup].Applied, Committed: group.Committed,
			Last: stream.State.LastSeq, Absent: stream.State.LastSeq - stream.State.Msgs,
			Group: stream.RaftGroup, LastTime: stream.State.LastTime, Copies: stream.Config.Replicas, Batches: stream.Config.AllowAtomicPublish,
		}
	}
	return state
}

func (s *Server) answerSurvey(request *nats.Msg) {
	if string(request.Data) != s.config.Cluster.Name {
		_ = request.Respond(protocol.Marshal(s.state())) // the node then counts as silent
	}
}

// survey returns the states of the other nodes that answer in time.
func (s *Server) survey(ctx context.Context) (others []nodeState) {
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	answers, err := s.guard.SubscribeSync(nats.NewInbox())
	if err != nil {
		return nil
	}
	defer answers.Unsubscribe() //nolint:errcheck // it fails only if the connection is closed
	err = s.guard.PublishRequest(surveySubject, answers.Subject, []byte(s.config.Cluster.Name))
	for connected := s.nats.Load().NumRemotes(); err == nil && len(others) < connected; {
		var answer *nats.Msg
		var other nodeState
		if answer, err = answers.NextMsgWithContext(ctx); err == nil && protocol.Unmarshal(answer.Data, &other) == nil {
			others = append(others, other)
		}
	}
	return others
}

// defect is a replica that lacks messages although its Raft log is complete, so the server will never repair it.
type defect struct {
	stream, group string
	// replaceable says that the stream's other replicas are all up, so this one can go.
	replaceable bool
}

// findDefect compares this node's replicas with the others', and returns nil if it finds nothing missing.
func (s *Server) findDefect(ctx context.Context) *defect {
	own := s.settledReplicas(ctx)
	if len(own) == 0 {
		return nil
	}
	others := s.survey(ctx)
	for _, stream := range slices.Sorted(maps.Keys(own)) {
		mine, copies, lacking := own[stream], 1, false
		for _, other := range others {
			if theirs, found := other.Replicas[stream]; found {
				copies, lacking = copies+1, lacking || mine.lacksSomeOf(theirs)
			}
		}
		if lacking || s.shifted(ctx, stream, mine) {
			return &defect{stream, mine.Group, copies >= mine.Copies}
		}
	}
	return nil
}

// settledReplicas tries for a moment to catch each replica between two writes, when its state says the most.
func (s *Server) settledReplicas(ctx context.Context) map[string]replicaState {
	replicas := s.state().Replicas
	for tries := 20; tries > 0; tries-- {
		busy := maps.Clone(replicas)
		maps.DeleteFunc(busy, func(_ string, r replicaState) bool { return r.Applied == r.Committed })
		if len(busy) == 0 || retry.Sleep(ctx, 5*time.Millisecond) != nil {
			break
		}
		for stream, r := range s.state().Replicas {
			if _, again := busy[stream]; again {
				replicas[stream] = r
			}
		}
	}
	return replicas
}

// lacksSomeOf is how a missing or emptied file shows after a crash. Messages are only added at the end, and
// absent ones never come back. So a replica cannot end sooner than one that is no further along, nor have more absent than one that is further.
func (r replicaState) lacksSomeOf(other replicaState) bool {
	return r.Applied >= other.Committed && r.Last < other.Last ||
		other.Applied >= r.Committed && other.Last >= r.Last && r.Absent > other.Absent
}

// shifted finds a fault of nats-server 2.15, even while the stream is busy. A leader's Raft snapshot can fall inside an
// atomic batch. A follower that catches up from it counts the rest of that batch as rejected, skips as many later messages,
// and from then on stores each message under too low a sequence. The leader's next message is then no newer than this replica's last.
func (s *Server) shifted(ctx context.Context, stream string, r replicaState) bool {
	if !r.Batches || r.Applied != r.Committed { // it may be in the middle of a batch, whose messages share one time
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	var next server.JSApiMsgGetResponse
	err := s.askJetStream(ctx, fmt.Sprintf(server.JSApiMsgGetT, stream), protocol.Marshal(server.JSApiMsgGetRequest{Seq: r.Last + 1}), &next)
	return err == nil && next.Message != nil && !next.Message.Time.After(r.LastTime)
}
