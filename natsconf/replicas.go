package natsconf

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/skein/skein/internal/retry"
)

const (
	// checkTime bounds one comparison of the replicas with their leaders.
	checkTime = 1500 * time.Millisecond
	// A node that waits for its replicas says why after explainAfter, and again every explainEvery.
	explainAfter = 2 * time.Second
	explainEvery = 30 * time.Second
)

// consumerGroupPrefix starts the name of a consumer's Raft group.
const consumerGroupPrefix = "C-"

// CheckReplicas returns nil if this node's replicas hold all that was acknowledged before the
// call, so that the cluster can lose another node. Otherwise the error says what is behind.
func (s *Server) CheckReplicas(ctx context.Context) error {
	if s.config.Cluster == nil {
		return nil
	}
	if err := s.compareWithLeaders(ctx); err != nil {
		return err
	}
	if s.repairing.Load() {
		return errors.New("the node is finishing the repair of its replicas")
	}
	if found := s.findDefect(ctx); found != nil {
		return fmt.Errorf("the replica of %s lacks messages; it will be copied again once the other replicas are up", found.stream)
	}
	return nil
}

// AwaitReplicas returns once CheckReplicas passes, or ctx ends.
func (s *Server) AwaitReplicas(ctx context.Context) error {
	level := slog.LevelInfo // a short wait is usual
	for explainAt := time.Now().Add(explainAfter); ; {
		err := s.CheckReplicas(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() == nil && time.Now().After(explainAt) {
			s.config.Logger.Log(ctx, level, "this node's replicas are not current; still trying", "cause", err)
			level, explainAt = slog.LevelWarn, time.Now().Add(explainEvery)
		}
		if retry.Sleep(ctx, 100*time.Millisecond) != nil {
			return context.Cause(ctx)
		}
	}
}

// compareWithLeaders asks where each stream ends, and gives the local replicas a moment to get there.
// The server's own health check will not do: it passes for a group that is new to it, or has long had no leader.
func (s *Server) compareWithLeaders(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	if s.groups()[metaGroup].Leader == "" {
		if s.repairing.Load() {
			return errors.New("the cluster has no leader, and this node lacks the data to vote; start all the other nodes")
		}
		return errors.New("the cluster has no leader; start a majority of the nodes")
	}
	leaders, err := s.askLeaders(ctx)
	if err != nil {
		return err
	}
	for {
		if err := s.behind(leaders); err == nil || retry.Sleep(ctx, 50*time.Millisecond) != nil {
			return err
		}
	}
}

// askLeaders returns each stream as its leader describes it.
func (s *Server) askLeaders(ctx context.Context) ([]*server.StreamInfo, error) {
	var leaders server.JSApiStreamListResponse
	if err := s.askJetStream(ctx, server.JSApiStreamList, nil, &leaders); err != nil || len(leaders.Missing) > 0 {
		return nil, errors.New("a stream has no leader, or its leader does not answer")
	}
	return leaders.Streams, nil
}

func (s *Server) askJetStream(ctx context.Context, subject string, request []byte, response interface{ ToError() error }) error {
	reply, err := s.guard.RequestWithContext(ctx, subject, request)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(reply.Data, response); err != nil {
		return err
	}
	return response.ToError()
}

func (s *Server) behind(leaders []*server.StreamInfo) error {
	own, name := s.streams(), s.config.Cluster.Name
	for _, leader := range leaders {
		stream := leader.Config.Name
		if leader.Cluster == nil || leader.Cluster.Leader == "" {
			return fmt.Errorf("%s has no leader", stream)
		}
		if !slices.ContainsFunc(leader.Cluster.Replicas, func(p *server.PeerInfo) bool { return p.Name == name }) {
			continue // this node leads it, or holds no replica of it
		}
		if replica, found := own[stream]; !found || replica.State.LastSeq < leader.State.LastSeq {
			return fmt.Errorf("the replica of %s has reached message %d of %d", stream, replica.State.LastSeq, leader.State.LastSeq)
		}
	}
	for id, group := range s.groups() {
		// A consumer that only one node still has can elect no leader until a node under repair votes again, so
		// waiting for it would never end. If its position is lost instead, messages are only delivered again.
		if strings.HasPrefix(id, consumerGroupPrefix) && group.Leader == "" && group.Applied == 0 {
			continue
		}
		if group.Leader == "" || group.CatchingUp || group.Paused || group.Applied == 0 {
			return fmt.Errorf("the Raft group %s is catching up", id)
		}
	}
	return nil
}

// streams returns this server's replicas by name.
func (s *Server) streams() map[string]server.StreamDetail {
	streams := map[string]server.StreamDetail{}
	if account, err := s.nats.Load().JszAccount(&server.JSzOptions{Account: nodeAccount, Streams: true, Config: true, RaftGroups: true}); err == nil {
		for _, stream := range account.Streams {
			streams[stream.Name] = stream
		}
	}
	return streams
}

// groups returns this server's Raft groups by name: the cluster's own, the streams' and the consumers'.
func (s *Server) groups() map[string]server.RaftzGroup {
	all := map[string]server.RaftzGroup{}
	for _, account := range []string{server.DEFAULT_SYSTEM_ACCOUNT, nodeAccount} {
		for name, group := range (*s.nats.Load().Raftz(&server.RaftzOptions{AccountFilter: account}))[account] {
			all[name] = group
		}
	}
	return all
}
