package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const restateVersion = "1.7.12"

// runtime is one of the two that are compared. Its start reports a failure to the system.
type runtime struct {
	name  string
	start func(*system)
}

// install builds both agents into dir, and fetches Restate's server unless a flag names it.
func install(ctx context.Context, dir string) (_ []runtime, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	steps := [][]string{{"go", "build", "-C", "../..", "-o", dir, "./bench/peer"}, {"go", "build", "-o", dir, "./restateagent"}}
	if *restateServer == "" {
		steps = append(steps, []string{"npm", "install", "--silent", "--ignore-scripts", "--prefix", dir, "@restatedev/restate-server@" + restateVersion})
	}
	for _, step := range steps {
		if output, err := exec.CommandContext(ctx, step[0], step[1:]...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%s: %w\n%s", strings.Join(step, " "), err, output)
		}
	}
	server := *restateServer
	if installed, _ := filepath.Glob(dir + "/node_modules/@restatedev/restate-server-linux-*/bin/restate-server"); len(installed) > 0 {
		server = installed[0]
	}
	return []runtime{
		{"skein", func(s *system) { startSkein(s, dir+"/peer") }},
		{"Restate", func(s *system) { startRestate(s, server, dir+"/restateagent") }},
	}, nil
}

// startSkein starts nodes with the default settings. Each has its own client.
func startSkein(s *system, peer string) {
	routes, secret := s.freeAddresses(*nodes), rand.Text()+rand.Text()
	for i, route := range routes {
		var env []string
		if *nodes > 1 {
			env = []string{"CLUSTER_LISTEN=" + route, "CLUSTER_PEERS=" + strings.Join(routes, ","), "SKEIN_CLUSTER_SECRET=" + secret}
		}
		s.startAgent(s.command(env, peer, fmt.Sprint("node", i)))
	}
}

// restateConfig leaves the log's fsync on. One partition for each node is faster on few cores than the default of 24,
// and is what skein has.
const restateConfig = `
node-name = "node%d"
auto-provision = %t
default-replication = %d
default-num-partitions = %d
bind-address = %[5]q
advertised-address = "http://%[5]s"
listen-mode = "tcp"
log-filter = "error"
disable-telemetry = true
disable-prometheus = true
metadata-client.addresses = ["http://%s"]
ingress.bind-address = %q
admin.bind-address = %q
admin.disable-web-ui = true
`

// startRestate starts the servers, and one agent that serves the workflow and calls their ingresses in turn.
func startRestate(s *system, server, agent string) {
	n := *nodes
	addresses := s.freeAddresses(3*n + 1)
	fabric, ingress, admin, endpoint := addresses[:n], addresses[n:2*n], addresses[2*n:3*n], addresses[3*n]
	for i := range n {
		file := filepath.Join(s.dir, fmt.Sprint("node", i, ".toml"))
		config := fmt.Appendf(nil, restateConfig, i, i == 0, min(*restateCopies, n), n, fabric[i], strings.Join(fabric, `", "http://`), ingress[i], admin[i])
		if err := os.WriteFile(file, config, 0o600); err != nil {
			s.fail(err)
		}
		s.start(s.command(nil, server, "--no-logo", "--config-file", file))
	}
	s.startAgent(s.command(nil, agent, append([]string{endpoint, admin[0]}, ingress...)...))
}

func (s *system) freeAddresses(count int) []string {
	addresses := make([]string, count)
	for i := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			s.fail(err)
			break
		}
		defer listener.Close() // all stay open until the last is chosen, so that they differ
		addresses[i] = listener.Addr().String()
	}
	return addresses
}
