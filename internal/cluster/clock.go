package cluster

import (
	"time"
)

const (
	// heartbeatEvery is how often a member renews its leases when nothing else makes it.
	heartbeatEvery = 500 * time.Millisecond
	// leaseTime is how long the others wait for a member's next heartbeat. The member
	// itself trusts its leases for less, which leaves room for clocks that run at different rates.
	leaseTime = 6 * time.Second
	trustTime = leaseTime - time.Second
	// roundTime bounds one try at the table, since a request that a dying server took is never answered.
	roundTime = 1500 * time.Millisecond
	// steadyTime is how long the table must have taken a member's writes before
	// that member ends another's leases. While JetStream elects, nobody can renew.
	steadyTime = roundTime + time.Second
)

// age returns the time since t. The monotonic clock stands still while a machine sleeps, so the wall clock counts too.
func age(t time.Time) time.Duration { return max(time.Since(t), time.Since(t.Round(0))) }

// failureDetector times the other members' heartbeats by this node's own clock, so nodes need not agree on the time.
type failureDetector struct {
	seen map[string]lastHeartbeat
	// wrote is this member's last write, and steady the first of those that came without a gap.
	wrote, steady time.Time
}

type lastHeartbeat struct {
	heartbeat uint64
	at        time.Time
	// alive says that the member has been seen to renew.
	alive bool
}

// expired notes the heartbeats in a table, and returns the members other than self whose leases have run out.
func (w *failureDetector) expired(now time.Time, t table, self string) (ids []string) {
	steady := now.Sub(w.wrote) < steadyTime && now.Sub(w.steady) >= steadyTime
	seen := make(map[string]lastHeartbeat, len(t.Members))
	for _, m := range t.Members {
		s, known := w.seen[m.ID]
		if m.Heartbeat > s.heartbeat { // a read may be stale
			s = lastHeartbeat{heartbeat: m.Heartbeat, at: now, alive: known}
		}
		if seen[m.ID] = s; steady && m.ID != self && now.Sub(s.at) >= leaseTime {
			ids = append(ids, m.ID)
		}
	}
	w.seen = seen
	return ids
}

func (w *failureDetector) written(now time.Time) {
	if now.Sub(w.wrote) >= steadyTime {
		w.steady = now
	}
	w.wrote = now
}
