//go:build ci

package cluster

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/e2e/rig"
)

const (
	isolatedVariable = "SKEIN_TEST_ISOLATED"
	// hub is the test's own address. No cut separates a node from it.
	hub = "10.77.0.254"
)

// isolated reports whether the test has a network, mounts and processes of its own. If not, it runs the test again
// in such namespaces, and returns false once that has ended. They end with the test, whatever becomes of it.
func isolated(t *testing.T) bool {
	if os.Getenv(isolatedVariable) != "" {
		return true
	}
	// The shell is the first process, and so reaps the workers of killed nodes.
	args := []string{
		"--net", "--mount", "--pid", "--mount-proc", "--kill-child", "sh", "-c", `"$@"; exit $?`, "sh",
		os.Args[0], "-test.v", "-test.run=^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$",
	}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	again, output := exec.CommandContext(t.Context(), "unshare", args...), t.Output()
	again.Env, again.SysProcAttr = append(os.Environ(), isolatedVariable+"=1"), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	again.Stdout, again.Stderr = output, output
	if err := again.Run(); err != nil {
		t.Errorf("%v (this test needs root, iproute2 and nftables)", err)
	}
	return false
}

func run(tb testing.TB, prefix []string, lines ...string) {
	tb.Helper()
	for _, line := range lines {
		args := slices.Concat(prefix, strings.Fields(line))
		if output, err := exec.CommandContext(rig.Patient(tb), args[0], args[1:]...).CombinedOutput(); err != nil {
			tb.Fatalf("%q: %v: %s", args, err, output)
		}
	}
}

// newNetworkSite returns three nodes that have not started, each in a network namespace on one bridge. The test must be isolated.
func newNetworkSite(t *testing.T) *site {
	run(t, nil, "ip link set lo up", "ip link add hub type bridge", "ip address add "+hub+"/24 dev hub", "ip link set hub up")
	s := &site{world: newWorld(t, hub), tb: t, goals: map[string]int{}}
	peers := []string{"10.77.0.1:6222", "10.77.0.2:6222", "10.77.0.3:6222"}
	for i, route := range peers {
		n := newNode(t, fmt.Sprint("n", i+1), "")
		n.Configure(fmt.Sprintf("trusted_network = true\nconsole = %q\n", consoleOf(n)) +
			memberConfig(n.Name, addressOf(n)+":4222", route, peers) + s.config(n.Name))
		n.Wrapper = plugIn(t, n.Name, addressOf(n))
		s.nodes = append(s.nodes, n)
	}
	return s
}

func addressOf(n *rig.Node) string { return "10.77.0." + strings.TrimPrefix(n.Name, "n") }

func consoleOf(n *rig.Node) string { return addressOf(n) + ":8722" }

// plugIn makes a network namespace on the bridge, and returns the command that enters it.
func plugIn(t *testing.T, name, address string) (enter []string) {
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	rig.Check(t, holder.Start())
	t.Cleanup(func() { _, _ = holder.Process.Kill(), holder.Wait() })
	pid := strconv.Itoa(holder.Process.Pid)
	run(t, nil, "ip link add "+name+" type veth peer name wire netns "+pid, "ip link set "+name+" master hub up")
	enter = []string{"nsenter", "--net", "--target", pid}
	run(t, enter, "ip link set lo up", "ip address add "+address+"/24 dev wire", "ip link set wire up")
	return enter
}

// cut has a node drop its packets from some others ("input"), to them ("output"), or both.
func cut(n *rig.Node, others []*rig.Node, directions ...string) (heal func()) {
	rules := "nft add table ip cut"
	for _, direction := range directions {
		rules += fmt.Sprintf(" ; add chain ip cut %[1]ss { type filter hook %[1]s priority 0 ; }", direction)
		for _, other := range others {
			field := map[string]string{"input": "saddr", "output": "daddr"}[direction]
			rules += fmt.Sprintf(" ; add rule ip cut %ss ip %s %s drop", direction, field, addressOf(other))
		}
	}
	run(n.TB, n.Wrapper, rules)
	return func() { run(n.TB, n.Wrapper, "nft delete table ip cut") }
}
