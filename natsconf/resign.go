package natsconf

import (
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	nodeAccount = "SKEIN_NODE"
	// successionTime bounds the wait for other servers to take over. It takes some milliseconds, if they can.
	successionTime = time.Second
)

// resign has a cluster's server pass on all that it leads, since a stream whose leader just vanishes
// stands still for an election of 4 to 9 seconds. It comes last: a server that has resigned stands
// for no election, yet refuses its vote to a shorter log, so two servers could be left with no leader.
func (s *Server) resign() {
	if s.nats.Load().NumRemotes() == 0 {
		return
	}
	go s.nats.Load().LameDuckShutdown()
	for start := time.Now(); time.Since(start) < successionTime && s.nats.Load().NumRemotes() > 1 && !s.succeeded(); {
		time.Sleep(5 * time.Millisecond)
	}
}

// succeeded reports whether each of the server's Raft groups has another leader.
func (s *Server) succeeded() bool {
	for _, group := range s.groups() {
		if group.Leader == "" || group.State == server.Leader.String() {
			return false
		}
	}
	return true
}
