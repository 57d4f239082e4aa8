//go:build ci

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// startNATS runs three nats-server processes from the sample files, of which only the ports and the account's limits change.
func startNATS(t *testing.T) (urls []string, servers []*exec.Cmd) {
	dir := t.TempDir()
	program := rig.Build(dir, "github.com/nats-io/nats-server/v2")
	var routes []string
	moves := []string{"jetstream: enabled", "jetstream {max_bytes_required: true, max_streams: 20, max_consumers: 10, max_file: 3GiB}"}
	for i := range 3 {
		listen, route := testport.Address(), testport.Address()
		moves = append(moves, fmt.Sprint("127.0.0.1:", 4222+i), listen, fmt.Sprint("127.0.0.1:", 6222+i), route)
		urls, routes = append(urls, "nats://"+listen), append(routes, "nats://route:proute@"+route)
	}
	for _, sample := range rig.Must(filepath.Glob("../../natsconf/samples/*.conf")) {
		text := strings.NewReplacer(moves...).Replace(string(rig.Must(os.ReadFile(sample))))
		rig.Check(t, os.WriteFile(filepath.Join(dir, filepath.Base(sample)), []byte(text), 0o600))
	}
	env := []string{"SKEIN_ROUTES=" + string(protocol.Marshal(routes))}
	for _, user := range append(natsconf.Roles(), "node", "route") {
		env = append(env, fmt.Sprintf("SKEIN_%s_PASSWORD=p%s", strings.ToUpper(string(user)), user))
	}
	for i := range 3 {
		server := exec.CommandContext(t.Context(), program, "-c", fmt.Sprintf("n%d.conf", i+1))
		server.Dir, server.Env = dir, env
		rig.Check(t, server.Start())
		t.Cleanup(func() { _ = server.Wait() }) // it is killed
		servers = append(servers, server)
	}
	for _, url := range urls {
		rig.Eventually(t, func() error {
			nc, err := adminAt(url).Connect()
			nc.Close()
			return err
		})
	}
	return urls, servers
}

func adminAt(url string) natsconf.Context {
	return natsconf.Context{URL: url, User: "admin", Password: "padmin"}
}

// siteOn has a node for each server, and has not started them.
func siteOn(t *testing.T, urls []string) *site {
	s := &site{world: newWorld(t, "127.0.0.1"), tb: t, goals: map[string]int{}}
	for i, url := range urls {
		name := fmt.Sprint("n", i+1)
		n := newNode(t, name, fmt.Sprintf("[nats]\nurl = %q\nuser = 'node'\npassword_env = 'NODE_PASSWORD'\n[cluster]\nname = %q\n", url, name)+s.config(name))
		n.Write("admin.json", string(protocol.Marshal(adminAt(url))))
		n.Admin = n.Path("admin.json")
		s.nodes = append(s.nodes, n)
	}
	return s
}

func TestOnTheUsersOwnNATS(t *testing.T) {
	t.Parallel()
	urls, servers := startNATS(t)
	s := siteOn(t, urls)
	first := s.nodes[0]
	first.Write("skein.toml", strings.Replace(first.Read("skein.toml"), "console = ''", "console = '127.0.0.1:0'", 1))
	startAll(s.nodes...)
	if _, token, _ := strings.Cut(strings.TrimSpace(first.Skein("console")), "token="); token == "" || strings.Contains(first.Log(), token) {
		t.Errorf("the admin's token %q is missing, or in the log", token)
	}
	s.serveAnything()
	s.kill(s.nodes[0])

	release := s.inFlight(s.nodes[1], 50)
	rig.Check(t, servers[0].Process.Kill())
	release()
	s.audit(s.nodes[1])
	for _, n := range s.nodes {
		n.Stop()
	}
}
