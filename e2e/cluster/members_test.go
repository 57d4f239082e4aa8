package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/testport"
)

func refuses(n *rig.Node, says string, args ...string) {
	n.TB.Helper()
	if output, status := n.Try(args...); status == 0 || !strings.Contains(output, says) {
		n.TB.Errorf("skein %q on %s exits %d:\n%s", args, n.Name, status, output)
	}
}

// n4 takes the place of n1 under load. Then the machines of n2 and n3 are lost, so all that is left is what n4 has copied.
func TestAddAndRemoveANodeAndLoseTheQuorum(t *testing.T) {
	t.Parallel()
	s := &site{world: newWorld(t, "127.0.0.1"), tb: t, goals: map[string]int{}}
	routes := testport.Addresses(6)
	config := func(number int, route string, peers ...string) string {
		name := fmt.Sprint("n", number)
		return memberConfig(name, testport.Address(), route, peers) + "partitions = 4\n" + s.config(name)
	}
	for i, route := range routes[:3] {
		s.nodes = append(s.nodes, newNode(t, fmt.Sprint("n", i+1), config(i+1, route, routes[:3]...)))
	}
	startAll(s.nodes...)
	n1, n2, n3, n4 := s.nodes[0], s.nodes[1], s.nodes[2], newNode(t, "n4", config(4, routes[3], routes[:4]...))
	s.fill(10, 1000)
	refuses(n2, "is running", "remove-node", "n1")
	refuses(n2, "no node", "remove-node", "n9")
	n1.Stop()
	refuses(n2, "start or add another", "remove-node", "n1")
	n1.Start()

	s.slow(100 * time.Millisecond)
	s.begin(n2, 10, 8)
	n4.Start()
	awaitEven(n1, n2, n3, n4)
	n1.Stop()
	s.begin(n2, 10, 8)
	n2.Skein("remove-node", "n1")
	status := awaitEven(n2, n3, n4)
	for _, stream := range status.Streams {
		if holders := slices.Sorted(slices.Values(append(stream.Current, stream.Behind...))); !slices.Equal(holders, []string{"n2", "n3", "n4"}) || len(status.Missing) > 0 {
			t.Errorf("after the removal, %v are missing and a stream is %+v", status.Missing, stream)
		}
	}
	if unknown := s.audit(n4); unknown > 0 {
		t.Errorf("%d outcomes are unknown", unknown)
	}

	n2.Kill()
	n3.Kill()
	n4.Stop()
	s.nodes = []*rig.Node{n4, newNode(t, "n2", ""), newNode(t, "n3", "")}
	for i, number := range []int{4, 2, 3} {
		s.nodes[i].Configure(config(number, routes[3+i], routes[3:]...))
	}
	startAll(s.nodes...)
	s.begin(n4, 4, 1)
	s.audit(s.nodes[1])
}
