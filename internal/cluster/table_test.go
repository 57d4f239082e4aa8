package cluster

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// player updates the table as a peer does, and needs one round to hand a lease over.
type player struct {
	update
	handing []int
}

func (p *player) play(t table, heartbeat uint64, dead []string) table {
	for _, i := range p.handing {
		p.returned[i] = p.running[i]
		delete(p.running, i)
	}
	p.self.Heartbeat, p.expired, p.handing = heartbeat, dead, nil
	t = t.after(p.update)
	surplus := t.surplus(p.self.ID)
	for i, l := range t.Leases {
		if l.Holder != p.self.ID {
			continue
		}
		p.running[i] = l
		if p.self.Leaving || surplus > 0 && i != t.jobs() {
			p.handing, surplus = append(p.handing, i), surplus-1
		}
	}
	return t
}

func TestLeasesSpreadEvenlyAndAreNeverShared(t *testing.T) {
	const partitions = 12
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		tb := table{Leases: make([]lease, partitions+1)}
		var players []*player
		var dead []string
		var heartbeat uint64
		play := func(p *player) {
			heartbeat++
			tb = p.play(tb, heartbeat, dead)
			for _, other := range players {
				for i, l := range other.running {
					if tb.Leases[i] != l {
						t.Fatalf("seed %d: %s runs lease %d, which is %+v", seed, other.self.ID, i, tb.Leases[i])
					}
				}
			}
		}
		join := func() {
			players = append(players, &player{update: update{self: member{ID: fmt.Sprint(heartbeat, "-", len(players))}, running: map[int]lease{}, returned: map[int]lease{}}})
			play(players[len(players)-1])
		}
		for range 100 {
			if len(players) == 0 || random.IntN(10) == 0 {
				join()
			}
			switch i := random.IntN(len(players)); random.IntN(30) {
			case 0:
				dead, players = append(dead, players[i].self.ID), slices.Delete(players, i, i+1)
			case 1:
				players[i].self.Leaving = true
			default:
				play(players[i])
			}
		}
		join()
		for range 4 {
			for _, p := range players {
				play(p)
			}
		}
		shares := map[string]int{}
		for _, p := range players {
			if !p.self.Leaving {
				shares[p.self.ID] = 0
			}
		}
		staying := len(shares)
		for _, l := range tb.Leases[:partitions] {
			shares[l.Holder]++
		}
		sizes := slices.Sorted(maps.Values(shares))
		if _, held := shares[tb.Leases[partitions].Holder]; !held || len(shares) != staying || len(tb.Members) != staying || sizes[staying-1]-sizes[0] > 1 {
			t.Fatalf("seed %d: the table settled as %+v", seed, tb)
		}
	}
}

func TestALeaseThatComesBackIsANewOne(t *testing.T) {
	a, b := member{ID: "a", Heartbeat: 1}, member{ID: "b", Heartbeat: 2}
	first := table{Leases: make([]lease, 2)}.after(update{self: a})
	taken := first.after(update{self: b, expired: []string{"a"}})
	a.Heartbeat = 3
	if back := taken.after(update{self: a, expired: []string{"b"}}); back.Leases[0].Holder != "a" || back.Leases[0] == first.Leases[0] {
		t.Errorf("the lease was %+v, and is %+v", first.Leases[0], back.Leases[0])
	}
}
