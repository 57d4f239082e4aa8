package natsconf

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/testsupport/testport"
)

// trio is three servers with one replicated stream, DATA.
type trio struct {
	*testing.T
	ctx     context.Context
	servers []*Server
	// leader leads DATA, and conn is connected to it.
	leader *Server
	conn   *nats.Conn
}

func startTrio(t *testing.T) *trio {
	ctx, cancel := context.WithTimeout(t.Context(), 6*patience)
	t.Cleanup(cancel)
	c, peers := &trio{T: t, ctx: ctx}, testport.Addresses(3)
	for i, route := range peers {
		name := fmt.Sprint("n", i)
		c.servers = append(c.servers, start(t, Config{
			Dir: t.TempDir(), Listen: anyPort, Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError})),
			Cluster: &Cluster{Name: name, Listen: route, Peers: peers, Secret: sharedSecret},
		}))
	}
	c.awaitAll()
	config := jetstream.StreamConfig{Name: "DATA", Subjects: []string{"data"}, Replicas: 3, AllowAtomicPublish: true}
	leader := must(must(jetstream.New(c.servers[0].guard)).CreateStream(ctx, config)).CachedInfo().Cluster.Leader
	at := slices.IndexFunc(c.servers, func(s *Server) bool { return s.config.Cluster.Name == leader })
	c.servers[0], c.servers[at] = c.servers[at], c.servers[0]
	c.leader, c.conn = c.servers[0], c.servers[0].guard
	return c
}

func (c *trio) awaitAll() {
	c.Helper()
	for _, s := range c.servers {
		check(c, s.AwaitReplicas(c.ctx))
	}
}

// stage sends an atomic batch of parts that each fill an entry of the Raft log, and returns the small message that commits it.
func (c *trio) stage(parts int) *nats.Msg {
	id, data := rand.Text(), make([]byte, 300_000)
	message := func(seq int) *nats.Msg {
		return &nats.Msg{Subject: "data", Header: nats.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(seq)}}}
	}
	for seq := 1; seq <= parts; seq++ {
		part := message(seq)
		rand.Read(data)
		part.Data = data
		check(c, c.conn.PublishMsg(part))
	}
	commit := message(parts + 1)
	commit.Header.Set("Nats-Batch-Commit", "1")
	return commit
}

func (c *trio) write() { must(c.conn.RequestMsgWithContext(c.ctx, c.stage(4))) }

// awaitMessages returns as soon as the leader has stored that many.
func (c *trio) awaitMessages(count uint64) {
	for c.leader.streams()["DATA"].State.LastSeq < count {
		check(c, c.ctx.Err())
		_ = retry.Sleep(c.ctx, 100*time.Microsecond) // the loop sees that ctx has ended
	}
}

func (c *trio) expectEqualReplicas() {
	c.Helper()
	c.awaitAll()
	want := c.leader.streams()["DATA"].State
	for _, s := range c.servers {
		if got := s.streams()["DATA"].State; got.LastSeq != want.LastSeq || got.Msgs != want.Msgs || got.Bytes != want.Bytes {
			c.Errorf("%s has %+v, and the leader %+v", s.config.Cluster.Name, got, want)
		}
	}
}

// The second batch ends in the same entry of the Raft log in which the third begins, and the snapshot is taken during the third.
func TestCatchingUpFromASnapshotInsideABatch(t *testing.T) {
	t.Parallel()
	c := startTrio(t)
	c.awaitAll()
	c.servers[2].Close()
	for _, commit := range []*nats.Msg{c.stage(8), c.stage(1), c.stage(14)} {
		check(t, c.conn.PublishMsg(commit))
	}
	c.awaitMessages(9 + 2)
	check(t, c.leader.nats.Load().JetStreamSnapshotStream(nodeAccount, "DATA"))
	c.awaitMessages(9 + 2 + 15)
	c.servers[1].Close()
	c.servers[2] = start(t, c.servers[2].config)
	// With the third server down, a shifted replica cannot be replaced yet, and must not count as current.
	eventually(t, func() error {
		err := c.servers[2].CheckReplicas(c.ctx)
		if last := c.servers[2].streams()["DATA"].State.LastSeq; err == nil && last != 9+2+15 {
			t.Fatalf("the replica counts as current with %d messages", last)
		}
		if c.servers[2].repairing.Load() {
			return nil
		}
		return err
	})
	c.servers[1] = start(t, c.servers[1].config)
	c.expectEqualReplicas()
}

func TestARunningNodeRepairsAFlippedBit(t *testing.T) {
	t.Parallel()
	c := startTrio(t)
	c.write()
	c.awaitAll()
	path := c.leader.files.path(streamsDir, "DATA/msgs/1.blk")
	var block []byte
	eventually(t, func() error {
		if block = must(os.ReadFile(path)); uint64(len(block)) < c.leader.streams()["DATA"].State.Bytes {
			return fmt.Errorf("only %d bytes are written", len(block))
		}
		return nil
	})
	damaged := slices.Clone(block)
	damaged[len(block)/2] ^= 1
	check(t, os.WriteFile(path, damaged, 0o600))
	c.servers[1].Verify()
	eventually(t, func() error {
		if now, err := os.ReadFile(path); err != nil || !bytes.Equal(now, block) {
			return fmt.Errorf("the block is not repaired: it has %d of %d bytes", len(now), len(block))
		}
		return nil
	})
	c.expectEqualReplicas()
}

func TestARebuildingNodeTakesNoPartInElections(t *testing.T) {
	t.Parallel()
	c := startTrio(t)
	c.write()
	c.awaitAll()
	for _, s := range c.servers {
		s.Close()
	}
	// This node has part of the log, as if it had been stopped while it was being rebuilt.
	check(t, writePrivate(c.servers[1].files.path(rebuildingFile), nil))
	rebuilding, other := start(t, c.servers[1].config), start(t, c.servers[2].config)
	term := other.groups()[metaGroup].Term
	eventually(t, func() error {
		meta := other.groups()[metaGroup]
		if meta.Leader != "" {
			t.Fatal("the two nodes have elected a leader")
		}
		if meta.Term < term+2 {
			return fmt.Errorf("the term is only %d", meta.Term)
		}
		return nil
	})
	c.leader = start(t, c.servers[0].config)
	c.servers = []*Server{c.leader, rebuilding, other}
	c.expectEqualReplicas()
}

func TestOnlyALeaderReadsItsFiles(t *testing.T) {
	t.Parallel()
	c := startTrio(t)
	c.write()
	c.awaitAll()
	for _, s := range c.servers {
		if got := len(s.Read("DATA", 0, 1)); (got == 1) != (s == c.leader) {
			t.Errorf("%s read %d messages, and %s leads", s.config.Cluster.Name, got, c.leader.config.Cluster.Name)
		}
	}
	for _, s := range c.servers {
		s.Close()
	}
	// A server opens its streams before their Raft groups, and alone it never finds a leader.
	if got := start(t, c.servers[1].config).Read("DATA", 0, 1); len(got) > 0 {
		t.Errorf("a server with no leader read message %d", got[0].Sequence)
	}
}
