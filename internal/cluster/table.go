package cluster

import (
	"slices"
)

// table is all that the nodes agree on. It is one value, changed by
// compare-and-set, so a node that renews its leases and one that ends them cannot both succeed.
type table struct {
	// Members are in the order that they joined.
	Members []member `json:"members"`
	// Leases has one for each partition, and then one for the singleton jobs.
	Leases []lease `json:"leases"`
}

// member is one run of one node: a node that restarts joins as a new member.
type member struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Binary string `json:"binary"`
	// Heartbeat changes each time that the member writes the table, which renews all its leases.
	Heartbeat uint64 `json:"beat"`
	Leaving   bool   `json:"leaving,omitzero"`
}

// lease is free if it is zero.
type lease struct {
	Holder string `json:"holder,omitzero"`
	// Since tells this lease from an earlier one of the same holder, which another's may have followed.
	Since uint64 `json:"since,omitzero"`
}

// update is what one member wants to change in the table.
type update struct {
	self member
	// expired are the members whose leases have run out.
	expired []string
	// running holds, by index, the leases under which self still has work.
	running map[int]lease
	// returned holds those that it has finished handing over.
	returned map[int]lease
}

// after returns the table that an update makes of t.
func (t table) after(update update) table {
	self := update.self
	next := table{Members: slices.Clone(t.Members), Leases: slices.Clone(t.Leases)}
	if i := next.index(self.ID); i >= 0 {
		next.Members[i] = self
	} else {
		next.Members = append(next.Members, self)
	}
	next.Members = slices.DeleteFunc(next.Members, func(m member) bool {
		return slices.Contains(update.expired, m.ID) || m.ID == self.ID && self.Leaving && len(update.running) == 0
	})
	for i, l := range next.Leases {
		unused := self.Leaving && l.Holder == self.ID && update.running[i] != l
		if unused || update.returned[i] == l || next.index(l.Holder) < 0 {
			next.Leases[i] = lease{}
		}
	}
	for i, l := range next.Leases {
		_, busy := update.running[i]
		if l == (lease{}) && !busy && !self.Leaving && (i == next.jobs() || next.surplus(self.ID) < 0) {
			next.Leases[i] = lease{Holder: self.ID, Since: self.Heartbeat}
		}
	}
	return next
}

func (t table) index(id string) int {
	return slices.IndexFunc(t.Members, func(m member) bool { return m.ID == id })
}

// jobs returns the index of the singleton jobs' lease, which is also the number of partitions.
func (t table) jobs() int { return len(t.Leases) - 1 }

// surplus returns how many partitions a member holds beyond its share. The
// oldest members get the larger shares, so that a join moves as few as it can.
func (t table) surplus(id string) (surplus int) {
	partitions := t.Leases[:t.jobs()]
	for _, l := range partitions {
		if l.Holder == id {
			surplus++
		}
	}
	staying := table{Members: slices.DeleteFunc(slices.Clone(t.Members), func(m member) bool { return m.Leaving })}
	if rank, n := staying.index(id), len(staying.Members); rank >= 0 {
		surplus -= (len(partitions) + n - 1 - rank) / n
	}
	return surplus
}

// othersLeave reports whether any member but this one is still handing over.
func (t table) othersLeave(id string) bool {
	return slices.ContainsFunc(t.Members, func(m member) bool { return m.Leaving && m.ID != id })
}

// sameShape reports whether two tables differ only in their heartbeats.
func (t table) sameShape(other table) bool {
	return slices.Equal(t.Leases, other.Leases) &&
		slices.EqualFunc(t.Members, other.Members, func(a, b member) bool { return a.ID == b.ID && a.Leaving == b.Leaving })
}
