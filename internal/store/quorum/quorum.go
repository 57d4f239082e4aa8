// Package quorum tells a stream's real leader from one that has been deposed.
//
// A server that was cut off or frozen goes on answering reads as the leader
// until it hears of its successor, and its answer may come first. A message that
// it returns was really stored. But its "there is none" and "this is the last"
// may be out of date, and they look the same as the real leader's.
package quorum

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/protocol"
)

// heardWithin is less than the 4 seconds of silence after which JetStream's followers elect another leader.
const heardWithin = 3 * time.Second

// ErrBehind says that an answer may be out of date. Ask again.
var ErrBehind = errors.New("the server that answered may be behind the stream's leader")

// State returns a stream's state, if the server that answers leads it and has just heard from a majority.
// One that has only now read old answers passes too, so compare with a sequence that is known, if there is one.
func State(ctx context.Context, stream jetstream.Stream, options ...jetstream.StreamInfoOpt) (jetstream.StreamState, error) {
	info, err := stream.Info(ctx, options...)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	if info.Config.Replicas > 1 && !leads(info.Cluster, info.Config.Replicas) {
		return jetstream.StreamState{}, ErrBehind
	}
	return info.State, nil
}

// Describe returns a stream's size, and its leader's view of its replicas.
func Describe(info *jetstream.StreamInfo) protocol.StreamStatus {
	status := protocol.StreamStatus{Name: info.Config.Name, Replicas: info.Config.Replicas, Messages: info.State.Msgs, Bytes: info.State.Bytes}
	if info.Cluster == nil || info.Cluster.Leader == "" {
		return status
	}
	status.Leader, status.Current = info.Cluster.Leader, []string{info.Cluster.Leader}
	for _, peer := range info.Cluster.Replicas {
		if peer.Current && !peer.Offline && heard(peer) {
			status.Current = append(status.Current, peer.Name)
		} else {
			status.Behind = append(status.Behind, peer.Name)
		}
	}
	slices.Sort(status.Current)
	return status
}

// heard reports whether the leader has just heard from a follower. An Active of zero means never.
func heard(peer *jetstream.PeerInfo) bool { return 0 < peer.Active && peer.Active < heardWithin }

func leads(cluster *jetstream.ClusterInfo, replicas int) bool {
	if cluster == nil || cluster.LeaderSince == nil {
		return false
	}
	votes := 1
	for _, peer := range cluster.Replicas {
		if heard(peer) {
			votes++
		}
	}
	return votes > replicas/2
}
