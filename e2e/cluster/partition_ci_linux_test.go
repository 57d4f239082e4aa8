//go:build ci

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/protocol"
)

const (
	// isolatedVariable is set once the test has a network of its own, which nothing outside can reach or be reached from.
	isolatedVariable = "SKEIN_TEST_ISOLATED"
	hub              = "10.77.0.254"
)

func ownNetwork() *syscall.SysProcAttr { return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET} }

func run(t *testing.T, prefix []string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		args := slices.Concat(prefix, strings.Fields(line))
		if output, err := exec.CommandContext(rig.Patient(t), args[0], args[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%q: %v: %s", args, err, output)
		}
	}
}

// plugIn makes a network namespace on the bridge, and returns the command that enters it.
func plugIn(t *testing.T, name, address string) (enter []string) {
	holder := exec.Command("sleep", "3600")
	holder.SysProcAttr = ownNetwork()
	rig.Check(t, holder.Start())
	t.Cleanup(func() { _, _ = holder.Process.Kill(), holder.Wait() })
	pid := strconv.Itoa(holder.Process.Pid)
	run(t, nil, "ip link add "+name+" type veth peer name wire netns "+pid, "ip link set "+name+" master hub up")
	enter = []string{"nsenter", "--net", "--target", pid}
	run(t, enter, "ip link set lo up", "ip address add "+address+"/24 dev wire", "ip link set wire up")
	return enter
}

// The node that is cut off still reaches the model and the tool, so only skein keeps it from acting.
func TestNetworkPartition(t *testing.T) {
	t.Parallel()
	if os.Getenv(isolatedVariable) == "" {
		again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=8m")
		again.Env, again.SysProcAttr = append(os.Environ(), isolatedVariable+"=1"), ownNetwork()
		if output, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v (this test needs root, iproute2 and nftables)\n%s", err, output)
		}
		return
	}
	run(t, nil, "ip link set lo up", "ip link add hub type bridge", "ip address add "+hub+"/24 dev hub", "ip link set hub up")
	s := &site{world: newWorld(t, hub), tb: t, goals: map[string]int{}}
	peers := []string{"10.77.0.1:6222", "10.77.0.2:6222", "10.77.0.3:6222"}
	for i, route := range peers {
		name, address := fmt.Sprint("n", i+1), strings.TrimSuffix(route, ":6222")
		n := newNode(t, name, "trusted_network = true\n"+memberConfig(name, address+":4222", route, peers)+s.config(name))
		n.Wrapper = plugIn(t, name, address)
		s.nodes = append(s.nodes, n)
	}
	startAll(s.nodes...)

	// When it is back it still takes itself for the leader, and answers reads from the log as it was.
	alone := s.leaderOf("SKEIN_LOG_0")
	others := s.without(alone)
	release := s.inFlight(alone, threadsInFlight)
	run(t, alone.Wrapper,
		"nft add table ip cut",
		"nft add chain ip cut incoming { type filter hook input priority 0 ; }",
		"nft add chain ip cut outgoing { type filter hook output priority 0 ; }",
		"nft add rule ip cut incoming iifname wire ip saddr != "+hub+" drop",
		"nft add rule ip cut outgoing oifname wire ip daddr != "+hub+" drop",
	)
	release()
	if code := refusal(t, alone.Conn(), protocol.SubjectRun, "Hello"); code != protocol.ErrUnavailable {
		t.Errorf("the node that is cut off answered %q", code)
	}
	s.awaitEnds(others[0])
	rig.Check(t, s.waiting.Wait()) // the client has moved to another node
	run(t, alone.Wrapper, "nft delete table ip cut")
	// Each of these requests loads a thread that has ended, and would carry on one that seemed not to have.
	ctx, c := rig.Patient(t), others[0].Client()
	for back := false; !back; {
		s.eachGoal(func(id string) error { return completed(c.Wait(ctx, id)) })
		back = len(rig.Must(c.Status(ctx)).Nodes) == len(s.nodes)
	}
	awaitEven(s.nodes...)
	s.survive(alone)
	for _, call := range s.record() {
		if call.node == alone.Name && call.Step > 1 {
			t.Errorf("the node that was cut off made %+v", call.write)
		}
	}
	s.begin(alone, 24, 1)
	s.audit(alone)
}
