package rig

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/client"
	"github.com/skein/skein/natsconf"
)

// Node is a folder with a skein.toml and the data folder "data", and the `skein node` that runs there.
type Node struct {
	TB        testing.TB
	Name, Dir string
	// Binary is the skein that the node and its commands run.
	Binary string
	// Env is added to the test's environment, from which skein's and the providers' variables are left out.
	Env []string
	// Wrapper comes before the binary in the node's command.
	Wrapper []string
	// Admin is the context file by which clients get in. By default it is what the node writes.
	Admin string
	// Process is the last one launched. Exited is closed once it has ended.
	Process *exec.Cmd
	Exited  chan struct{}

	// logged is how much of the log is from earlier processes.
	logged int
}

// NewNode makes the folder and starts nothing. The node is killed when the test ends, and a test that failed shows its log.
func NewNode(tb testing.TB, name, config string) *Node {
	n := &Node{TB: tb, Name: name, Dir: tb.TempDir(), Binary: Binary()}
	n.Admin = natsconf.ContextPath(n.Path("data"), natsconf.Admin)
	n.Configure(config)
	n.Write("log", "")
	tb.Cleanup(func() {
		if n.Process != nil {
			n.Kill()
		}
		if log := n.Log(); tb.Failed() {
			tb.Logf("the log of %s:\n%s", name, log[max(0, len(log)-6000):])
		}
	})
	return n
}

// Configure writes skein.toml. Unless config starts a line with them, listen is any free port and the console is off.
func (n *Node) Configure(config string) {
	if !regexp.MustCompile(`(?m)^(listen *=|\[nats\])`).MatchString(config) {
		config = "listen = '127.0.0.1:0'\n" + config
	}
	if !regexp.MustCompile(`(?m)^console *=`).MatchString(config) {
		config = "console = ''\n" + config
	}
	n.Write("skein.toml", config)
}

// Path returns where a file of the node's folder is.
func (n *Node) Path(name string) string { return filepath.Join(n.Dir, name) }

// Read returns a file of the node's folder.
func (n *Node) Read(name string) string { return string(Must(os.ReadFile(n.Path(name)))) }

// Write puts a file in the node's folder, with the folders that it needs.
func (n *Node) Write(name, text string) {
	Check(n.TB, os.MkdirAll(filepath.Dir(n.Path(name)), 0o700))
	Check(n.TB, os.WriteFile(n.Path(name), []byte(text), 0o600))
}

// Log returns what all of the node's processes have written to stderr.
func (n *Node) Log() string { return n.Read("log") }

// Command prepares any program in the node's folder and environment.
func (n *Node) Command(ctx context.Context, args ...string) *exec.Cmd {
	inherited := slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(SKEIN|OPENAI|ANTHROPIC)_`).MatchString)
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Dir, command.Env = n.Dir, slices.Concat(inherited, []string{"SKEIN_DATA=" + n.Path("data")}, n.Env)
	return command
}

// Try runs a command of skein in the node's folder, and returns stdout and stderr together.
func (n *Node) Try(args ...string) (output string, status int) {
	command := n.Command(Patient(n.TB), append([]string{n.Binary}, args...)...)
	text, _ := command.CombinedOutput() // the status tells
	return string(text), command.ProcessState.ExitCode()
}

// Skein runs a command that must succeed, and returns its stdout.
func (n *Node) Skein(args ...string) string {
	n.TB.Helper()
	var stderr strings.Builder
	command := n.Command(Patient(n.TB), append([]string{n.Binary}, args...)...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		n.TB.Fatalf("skein %q on %s: %v\n%s%s", args, n.Name, err, stdout, &stderr)
	}
	return string(stdout)
}

// Launch starts `skein node` and does not wait for it.
func (n *Node) Launch() {
	log := Must(os.OpenFile(n.Path("log"), os.O_WRONLY|os.O_APPEND, 0))
	defer log.Close()
	process, exited := n.Command(context.Background(), slices.Concat(n.Wrapper, []string{n.Binary, "node"})...), make(chan struct{})
	process.Stderr, n.logged = log, len(n.Log())
	Check(n.TB, process.Start())
	n.Process, n.Exited = process, exited
	go func() {
		_ = process.Wait() // ProcessState tells
		close(exited)
	}()
}

// IsReady reports whether the last process has said that it takes goals.
func (n *Node) IsReady() bool {
	return regexp.MustCompile(`(?m)^ready\b`).MatchString(n.Log()[n.logged:])
}

// AwaitReady returns once the node takes goals.
func (n *Node) AwaitReady() {
	n.TB.Helper()
	Eventually(n.TB, func() error {
		select {
		case <-n.Exited:
			n.TB.Fatalf("%s has exited: %v", n.Name, n.Process.ProcessState)
		default:
		}
		return Unless(n.IsReady(), "%s is not ready", n.Name)
	})
}

// Start launches the node and waits until it is ready.
func (n *Node) Start() {
	n.TB.Helper()
	n.Launch()
	n.AwaitReady()
}

// Signal signals the node's process.
func (n *Node) Signal(signal syscall.Signal) { Check(n.TB, n.Process.Process.Signal(signal)) }

// Freeze sends SIGSTOP, and waits until every thread of the process has stopped.
func (n *Node) Freeze() {
	n.Signal(syscall.SIGSTOP)
	Must(syscall.Wait4(n.Process.Process.Pid, nil, syscall.WUNTRACED, nil))
}

// Kill sends SIGKILL and waits for the end.
func (n *Node) Kill() {
	_ = n.Process.Process.Kill() // it may have exited
	<-n.Exited
}

// Stop sends SIGTERM and waits for a clean exit.
func (n *Node) Stop() {
	n.TB.Helper()
	n.Signal(syscall.SIGTERM)
	n.AwaitExit()
}

// AwaitExit waits for a clean exit.
func (n *Node) AwaitExit() {
	n.TB.Helper()
	select {
	case <-n.Exited:
	case <-time.After(Patience):
		n.TB.Fatalf("%s does not stop", n.Name)
	}
	if !n.Process.ProcessState.Success() {
		n.TB.Errorf("after SIGTERM, %s ended with %v", n.Name, n.Process.ProcessState)
	}
}

// Client connects as an admin. It outlasts a restart only if listen names a port: see package testport.
func (n *Node) Client() *client.Client {
	c := Must(client.Connect(n.Admin, client.WithRetry(func(s client.Setback) bool { return s.For < Patience })))
	n.TB.Cleanup(c.Close)
	return c
}

// Conn is an admin's plain NATS connection, which ends with the node's process.
func (n *Node) Conn() *nats.Conn { return n.connect(n.Admin) }

// ConnAs is Conn with the credentials that the node writes for a role.
func (n *Node) ConnAs(role natsconf.Role) *nats.Conn {
	return n.connect(natsconf.ContextPath(n.Path("data"), role))
}

func (n *Node) connect(contextFile string) *nats.Conn {
	nc := Must(Must(natsconf.ReadContext(contextFile)).Connect(nats.NoReconnect()))
	n.TB.Cleanup(nc.Close)
	return nc
}
