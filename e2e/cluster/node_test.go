package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/client"
	"github.com/skein/skein/natsconf"
)

const (
	// patience is far more than anything needs on an idle machine.
	patience = 3 * time.Minute
	// binaryVariable names a skein that is built already, for a test that starts itself again.
	binaryVariable = "SKEIN_TEST_BINARY"
	secret         = "one secret for all the nodes"
)

var binary = os.Getenv(binaryVariable)

func TestMain(m *testing.M) {
	if binary == "" {
		dir := must(os.MkdirTemp("", "skein-cluster-"))
		defer os.RemoveAll(dir)
		binary = build(dir, "github.com/skein/skein/cmd/skein")
	}
	m.Run()
}

func build(dir, pkg string) string {
	path := filepath.Join(dir, "program")
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, pkg).CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, output))
	}
	return path
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func patient(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	tb.Cleanup(cancel)
	return ctx
}

func eventually(tb testing.TB, try func() error) {
	tb.Helper()
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Since(start) > patience {
			tb.Fatal(err)
		}
	}
}

var lastPort = sync.OnceValue(func() *atomic.Int32 {
	var port atomic.Int32
	port.Store(10_000 + rand.Int32N(20_000))
	return &port
})

// freeAddress stays below the ports that the system gives out, so that it is still free when a node restarts.
func freeAddress() string {
	for {
		address := "127.0.0.1:" + strconv.Itoa(int(lastPort().Add(1)))
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			return address
		}
	}
}

// node is a folder with a skein.toml, and the process that runs there.
type node struct {
	tb        testing.TB
	name, dir string
	// wrapper comes before the binary in the node's command.
	wrapper []string
	// admin is how clients get in. By default it is what the node writes.
	admin string

	process *exec.Cmd
	exited  chan struct{}
	// logged is how much of the log is from earlier processes.
	logged int
}

func newNode(tb testing.TB, name, config string) *node {
	n := &node{tb: tb, name: name, dir: tb.TempDir()}
	n.admin = natsconf.ContextPath(n.path("data"), natsconf.Admin)
	n.write("skein.toml", "console = ''\n"+config)
	n.write("log", "")
	tb.Cleanup(func() {
		if n.process != nil {
			n.kill()
		}
		if log := n.log(); tb.Failed() {
			tb.Logf("the log of %s:\n%s", name, log[max(0, len(log)-6000):])
		}
	})
	return n
}

func (n *node) path(name string) string { return filepath.Join(n.dir, name) }
func (n *node) log() string             { return string(must(os.ReadFile(n.path("log")))) }

func (n *node) write(name, text string) {
	check(n.tb, os.WriteFile(n.path(name), []byte(text), 0o600))
}

func (n *node) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Dir, command.Env = n.dir, append(os.Environ(), "SKEIN_DATA="+n.path("data"), "SKEIN_CLUSTER_SECRET="+secret, "NODE_PASSWORD=pnode")
	return command
}

// try runs a command of skein in the node's folder.
func (n *node) try(args ...string) (output string, status int) {
	command := n.command(patient(n.tb), append([]string{binary}, args...)...)
	text, _ := command.CombinedOutput() // the status tells
	return string(text), command.ProcessState.ExitCode()
}

func (n *node) skein(args ...string) string {
	n.tb.Helper()
	output, status := n.try(args...)
	if status != 0 {
		n.tb.Fatalf("skein %q on %s has status %d:\n%s", args, n.name, status, output)
	}
	return output
}

func (n *node) launch() {
	log := must(os.OpenFile(n.path("log"), os.O_WRONLY|os.O_APPEND, 0))
	defer log.Close()
	process, exited := n.command(context.Background(), slices.Concat(n.wrapper, []string{binary, "node"})...), make(chan struct{})
	process.Stderr, n.logged = log, len(n.log())
	check(n.tb, process.Start())
	n.process, n.exited = process, exited
	go func() {
		_ = process.Wait() // ProcessState tells
		close(exited)
	}()
}

func (n *node) isReady() bool {
	return regexp.MustCompile(`(?m)^ready\b`).MatchString(n.log()[n.logged:])
}

func (n *node) awaitReady() {
	n.tb.Helper()
	eventually(n.tb, func() error {
		select {
		case <-n.exited:
			n.tb.Fatalf("%s has exited: %v", n.name, n.process.ProcessState)
		default:
		}
		return unless(n.isReady(), "%s is not ready", n.name)
	})
}

func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (n *node) start() {
	n.tb.Helper()
	n.launch()
	n.awaitReady()
}

func (n *node) signal(signal syscall.Signal) { check(n.tb, n.process.Process.Signal(signal)) }

func (n *node) kill() {
	_ = n.process.Process.Kill() // it may have exited
	<-n.exited
}

func (n *node) stop() {
	n.tb.Helper()
	n.signal(syscall.SIGTERM)
	n.awaitExit()
}

func (n *node) awaitExit() {
	n.tb.Helper()
	select {
	case <-n.exited:
	case <-time.After(patience):
		n.tb.Fatalf("%s does not stop", n.name)
	}
	if !n.process.ProcessState.Success() {
		n.tb.Errorf("after SIGTERM, %s ended with %v", n.name, n.process.ProcessState)
	}
}

// client starts on this node, and moves to another if the connection breaks.
func (n *node) client() *client.Client {
	c := must(client.Connect(n.admin, client.WithRetry(func(s client.Setback) bool { return s.For < patience })))
	n.tb.Cleanup(c.Close)
	return c
}

// conn is a plain NATS connection to this node.
func (n *node) conn() *nats.Conn {
	nc := must(must(natsconf.ReadContext(n.admin)).Connect(nats.NoReconnect()))
	n.tb.Cleanup(nc.Close)
	return nc
}
