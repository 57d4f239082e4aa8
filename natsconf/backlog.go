package natsconf

import (
	"context"
	"math"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/protocol"
)

const (
	// backlogBudget bounds the bytes that wait to be sent to all of a node's clients together.
	// The server's max_pending bounds only each connection.
	backlogBudget = 4 * protocol.MaxMessageBytes
	// The backlogs are looked at more often while there are any.
	busyLookEvery = 25 * time.Millisecond
	idleLookEvery = 100 * time.Millisecond
	// releaseTime is how long the server may keep a closed connection's backlog, while it tries to send it.
	releaseTime = server.DEFAULT_FLUSH_DEADLINE
)

// backlogs is what limitBacklogs remembers between two looks.
type backlogs struct {
	// sent holds, for each connection that had a backlog, the bytes that it had taken.
	sent map[uint64]int64
	// closed holds the backlogs of the connections that were closed, by when they will have been freed.
	closed map[time.Time]int
}

// limitBacklogs disconnects the clients that are not reading, whenever the backlogs are over the budget.
func (s *Server) limitBacklogs(ctx context.Context) {
	b := backlogs{closed: map[time.Time]int{}}
	for wait := idleLookEvery; retry.Sleep(ctx, wait) == nil; {
		began, ns := time.Now(), s.nats.Load()
		all, err := ns.Connz(&server.ConnzOptions{Limit: math.MaxInt32})
		if err != nil {
			continue
		}
		for _, client := range b.overBudget(began, all.Conns) {
			s.config.Logger.Warn("disconnecting a client that does not read its messages", "ip", client.IP, "port", client.Port, "unread_bytes", client.Pending)
			_ = ns.DisconnectClientByID(client.Cid) // it may have gone already
		}
		if wait = idleLookEvery; len(b.sent) > 0 {
			wait = busyLookEvery
		}
		wait = max(wait, min(20*time.Since(began), 3*idleLookEvery)) // with thousands of connections, a look takes a while
	}
}

// overBudget returns the clients to disconnect: if the budget is spent, all that have read nothing since the last look.
func (b *backlogs) overBudget(now time.Time, clients []*server.ConnInfo) (stalled []*server.ConnInfo) {
	total, sent := 0, map[uint64]int64{}
	for freed, bytes := range b.closed {
		if now.After(freed) {
			delete(b.closed, freed)
		} else {
			total += bytes
		}
	}
	for _, client := range clients {
		if client.Pending == 0 || client.IP == "" { // the node's own connections have no address
			continue
		}
		total += client.Pending
		sent[client.Cid] = client.OutBytes - int64(client.Pending)
		if before, waited := b.sent[client.Cid]; waited && sent[client.Cid] <= before {
			stalled = append(stalled, client)
		}
	}
	if b.sent = sent; total <= backlogBudget {
		return nil
	}
	for _, client := range stalled {
		b.closed[now.Add(releaseTime)] += client.Pending
	}
	return stalled
}
