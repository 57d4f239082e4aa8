package sandbox

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	ossignal "os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/kernel/hostcall"
)

const beNode = "SKEIN_TEST_BE_NODE"

// TestMain lets this binary play a node that a test can kill.
func TestMain(m *testing.M) {
	if os.Getenv(beNode) == "" {
		os.Exit(m.Run())
	}
	ossignal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM)
	l := defaultLimits()
	l.alone.CPUMillis = 3_600_000
	p, src := newPool(Options{}, l), misbehaving(spin)
	var parked *recorder
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		if in.Text() == "finish" {
			parked.Answer(result(""))
			fmt.Println(describe(parked.next()))
			continue
		}
		run := goal(in.Text())
		run.Alone = in.Text() == "bad"
		parked = start(nil, p, src, run)
		if _, fault := parked.next(); fault != nil {
			fmt.Println(fault.Detail)
		} else {
			fmt.Println(parked.pid())
		}
	}
}

func describe(call hostcall.Call, fault *hostcall.Fault) string {
	if call.Outcome != nil {
		return call.Outcome.Answer
	}
	return fmt.Sprint(call.Name, fault)
}

type node struct {
	*exec.Cmd
	in  io.Writer
	out *bufio.Scanner
}

func startNode(t *testing.T, path string) *node {
	cmd := exec.Command(path)
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = []string{beNode + "=1"}, os.Stderr, &syscall.SysProcAttr{Setpgid: true}
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return &node{cmd, in, bufio.NewScanner(out)}
}

func (n *node) say(line string) string {
	fmt.Fprintln(n.in, line)
	n.out.Scan()
	return n.out.Text()
}

func (n *node) startRun(t *testing.T, goal string) (pid int) {
	reply := n.say(goal)
	if _, err := fmt.Sscan(reply, &pid); err != nil {
		t.Fatalf("the node said %q", reply)
	}
	return pid
}

func self(t *testing.T) string {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWorkersDieWithTheNode(t *testing.T) {
	n := startNode(t, self(t))
	pids := []int{n.startRun(t, "good"), n.startRun(t, "bad")}
	if got := n.say("finish"); !strings.HasPrefix(got, "about to") {
		t.Fatalf("the node said %q", got)
	}
	signal(t, n.Process.Pid, syscall.SIGKILL)
	for _, pid := range pids {
		eventually(t, "a worker ended", func() bool {
			// In a container there may be nobody to reap an orphan.
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			return dead(pid) || strings.Contains(string(stat), ") Z ")
		})
	}
}

func TestWorkersOutlastARequestToStop(t *testing.T) {
	n := startNode(t, self(t))
	pid := n.startRun(t, "good")
	for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		signal(t, -n.Process.Pid, s)
		signal(t, pid, s)
	}
	if got := n.say("finish"); got != "good" {
		t.Errorf("the run ended with %q", got)
	}
}

func TestWorkersStartAfterAnUpgrade(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a node")
	if out, err := exec.Command("cp", self(t), path).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	n := startNode(t, path)
	n.startRun(t, "good")
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("another program"), 0o700); err != nil {
		t.Fatal(err)
	}
	if runtime.GOOS == "linux" {
		n.startRun(t, "bad")
	} else if got := n.say("bad"); !strings.Contains(got, "restart the node") {
		t.Errorf("the node said %q", got)
	}
}
