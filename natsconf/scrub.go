package natsconf

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/nats-io/nats-server/v2/server"
)

// CanScrub reports whether Scrub works with the nats-server that this program was built with.
func CanScrub() bool { return server.VERSION == filestoreVersion }

// Scrub rewrites this server's files for a stream, its Raft log included, so that they no longer hold any
// removed message. The replica must first have caught up with a state of the stream's leader:
// its last sequence, and how many messages it had. Until then Scrub fails, and can be called again.
func (s *Server) Scrub(ctx context.Context, name string, lastSeq, messages uint64) error {
	ns := s.nats.Load()
	account, err := ns.LookupAccount(nodeAccount)
	if err != nil {
		return err
	}
	replica, err := openReplica(account, name)
	if errors.Is(err, server.NewJSStreamNotFoundError()) {
		return nil // other servers have its replicas
	} else if err != nil {
		return err
	}
	var local server.StreamState
	replica.messages.FastState(&local)
	if local.LastSeq < lastSeq || local.LastSeq-local.Msgs < lastSeq-messages {
		return fmt.Errorf("this server's replica of %s is behind its leader", name)
	}
	if replica.raft != nil {
		if err := replica.trimRaftLog(func() error { return ns.JetStreamSnapshotStream(nodeAccount, name) }); err != nil {
			return fmt.Errorf("cannot trim the Raft log of %s: %w", name, err)
		}
		if err := compactBlocks(ctx, replica.raftLog); err != nil {
			return err
		}
	}
	return compactBlocks(ctx, replica.messages)
}

// trimRaftLog removes every committed entry from the Raft log, by taking a snapshot. It does so only between two writes,
// with all of those entries applied: a follower that catches up from a snapshot taken inside an atomic batch goes wrong.
func (r replica) trimRaftLog(snapshot func() error) error {
	r.writes.RLock()
	defer r.writes.RUnlock()
	_, committed, applied := r.raft.Progress()
	if applied < committed {
		return errors.New("it is still being applied")
	}
	var log server.StreamState
	if r.raftLog.FastState(&log); log.Msgs == 0 || log.FirstSeq > committed {
		return nil
	}
	return snapshot()
}

// ScrubRecord returns the path of the file that keeps how far this server's files are scrubbed.
func (s *Server) ScrubRecord() string {
	return filepath.Join(s.nats.Load().StoreDir(), "..", "scrubbed")
}
