package natsconf

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/skein/skein/protocol"
)

// Lead asks the leaders of streams to hand over to this server. It skips a stream that this server leads
// already, or has no current replica of. Writes in flight are sent again after a handover, which takes
// some milliseconds. A failed one costs an election, so it is tried only while all replicas are up.
func (s *Server) Lead(ctx context.Context, streams []string) error {
	ns := s.nats.Load()
	streams = slices.DeleteFunc(slices.Clone(streams), func(stream string) bool {
		return ns.JetStreamIsStreamLeader(nodeAccount, stream) || !ns.JetStreamIsStreamCurrent(nodeAccount, stream)
	})
	if len(streams) == 0 {
		return nil
	}
	if err := s.CheckReplicas(ctx); err != nil {
		return err
	}
	for _, stream := range streams {
		if err := s.requestHandover(ctx, stream); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) requestHandover(ctx context.Context, stream string) error {
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	var info server.JSApiStreamInfoResponse
	if err := s.askJetStream(ctx, fmt.Sprintf(server.JSApiStreamInfoT, stream), nil, &info); err != nil {
		return err
	}
	if info.StreamInfo == nil || info.Cluster == nil {
		return fmt.Errorf("%s has no leader", stream)
	}
	for _, peer := range info.Cluster.Replicas {
		if peer.Offline || peer.Active == 0 || peer.Active > checkTime {
			return fmt.Errorf("the replica of %s on %s does not answer", stream, peer.Name)
		}
	}
	request := server.JSApiLeaderStepdownRequest{Placement: &server.Placement{Preferred: s.config.Cluster.Name}}
	return s.askJetStream(ctx, fmt.Sprintf(server.JSApiStreamLeaderStepDownT, stream), protocol.Marshal(request), new(server.JSApiStreamLeaderStepDownResponse))
}
