package natsconf

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/protocol"
)

// system is the user of the server's own account, which alone may change who is in the cluster. It connects only in process.
const system Role = "system"

func addSystemUser(opts *server.Options, key secret) {
	account := server.NewAccount(server.DEFAULT_SYSTEM_ACCOUNT)
	opts.Accounts, opts.SystemAccount = append(opts.Accounts, account), account.Name
	opts.Users = append(opts.Users, &server.User{
		Username: string(system), Password: key.password(system), Account: account,
		AllowedConnectionTypes: map[string]struct{}{jwt.ConnectionTypeInProcess: {}},
	})
}

// peerIDs returns the Raft ids of the cluster's other nodes by name, whether they are up or not.
// A node that has not been seen since this one started is known only by its id.
func (s *Server) peerIDs() map[string]string {
	ids := map[string]string{}
	for id, peer := range s.groups()[metaGroup].Peers {
		if peer.Name == "" {
			peer.Name = "id:" + id
		}
		ids[peer.Name] = id
	}
	return ids
}

// Peers returns the names of the cluster's other nodes, whether they are up or not.
func (s *Server) Peers() (names []string) {
	for name := range s.peerIDs() {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// ReachesMajority reports whether this server and those that it has routes to are most of the cluster.
func (s *Server) ReachesMajority() bool {
	peers := len(s.Peers())
	return peers > 0 && 2*(s.nats.Load().NumRemotes()+1) > peers+1
}

// RemovePeer takes a node that has stopped out of the cluster for good. It returns
// once the others have copied the streams that the node held.
func (s *Server) RemovePeer(ctx context.Context, name string) error {
	if err := s.checkRemoval(ctx, name); err != nil {
		return err
	}
	id := s.peerIDs()[name]
	nc, err := s.NodeConn(nats.UserInfo(string(system), s.secret.password(system)))
	if err != nil {
		return err
	}
	defer nc.Close()
	for {
		// The request is lost if the cluster is electing a leader. Whether it worked shows in the cluster's own group.
		if _, member := s.groups()[metaGroup].Peers[id]; member {
			err = requestRemoval(ctx, nc, id)
		} else if err = s.checkCopies(ctx, id); err == nil {
			return nil
		}
		if retry.Sleep(ctx, 100*time.Millisecond) != nil {
			return fmt.Errorf("the removal of %s has not finished (%v); follow it with `skein status`: %w", name, err, context.Cause(ctx)) //nolint:errorlint // err may be nil
		}
	}
}

func (s *Server) checkRemoval(ctx context.Context, name string) error {
	up, peers := []string{s.config.Cluster.Name}, s.Peers()
	for _, other := range s.survey(ctx) {
		up = append(up, other.Name)
	}
	switch {
	case slices.Contains(up, name):
		return protocol.ErrConflict.Errorf("the node %s is running; stop it first", name)
	case len(up) <= s.nats.Load().NumRemotes():
		return protocol.ErrUnavailable.Errorf("a node is connected and has not answered; ask again")
	case !slices.Contains(peers, name):
		return protocol.ErrNotFound.Errorf("the cluster has no node %.80q; `skein status` names those that are missing", name)
	case len(up) < smallestCluster:
		return protocol.ErrConflict.Errorf("%d nodes must be running to hold the replicas, and only %s are; start or add another first", smallestCluster, strings.Join(up, " and "))
	}
	return nil
}

func requestRemoval(ctx context.Context, nc *nats.Conn, id string) error {
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	reply, err := nc.RequestWithContext(ctx, server.JSApiRemoveServer, protocol.Marshal(server.JSApiMetaServerRemoveRequest{Peer: id}))
	if err != nil {
		return err
	}
	var response server.JSApiMetaServerRemoveResponse
	if err := json.Unmarshal(reply.Data, &response); err != nil {
		return err
	}
	return response.ToError()
}

// checkCopies returns nil once every stream has all its replicas elsewhere than on the node with an id, and those that are up are current.
func (s *Server) checkCopies(ctx context.Context, gone string) error {
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	streams, err := s.askLeaders(ctx)
	for _, stream := range streams {
		if stream.Cluster == nil || len(stream.Cluster.Replicas)+1 != stream.Config.Replicas ||
			slices.ContainsFunc(stream.Cluster.Replicas, func(p *server.PeerInfo) bool { return p.Peer == gone || !p.Current && !p.Offline }) {
			return fmt.Errorf("%s is still being copied", stream.Config.Name)
		}
	}
	return err
}
