package actions

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// runShellAsNode runs the command in its arguments as a node would, in its working folder.
func runShellAsNode() {
	c, err := New(Config{Files: true, DataDir: "state/data", Hidden: []string{"state/node.key", "absent.key"}})
	if err != nil {
		log.Fatal(err)
	}
	command := strings.ReplaceAll(os.Args[1], "NODE", strconv.Itoa(os.Getpid()))
	fmt.Print(c.Run(context.Background(), invoke("shell", object{"command": command})).Output)
}

func nodeCommand(t *testing.T, dir, command string) *exec.Cmd {
	self, err := os.Executable()
	must(t, err)
	node := exec.CommandContext(t.Context(), self, command)
	node.Dir, node.Env = dir, append(os.Environ(), roleVariable+"=node", "NODE_VARIABLE=guarded")
	return node
}

// processIn waits for a process's id to be written to a file.
func processIn(t *testing.T, dir, name string) (pid int) {
	eventually(t, name+" is written", func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(content(dir, name)))
		return pid > 0
	})
	return pid
}

func waitUntilGone(t *testing.T, pid int) {
	t.Helper()
	eventually(t, "the process is gone", func() bool { return syscall.Kill(pid, 0) != nil })
}

func TestShell(t *testing.T) {
	t.Setenv("NODE_VARIABLE", "guarded")
	c, dir := withFiles(t, map[string]string{"f": "open-sesame\n", "state/data/admin.json": ""})
	shell := func(command string) Result { return run(t, c, "shell", object{"command": command}) }
	wantOutput(t, shell(`cat f - ; echo "é $NODE_VARIABLE" >&2`), "[REDACTED]\né \n")
	wantOutput(t, shell("true"), "[The command succeeded and printed nothing.]")
	wantResult(t, shell("echo sorry; exit 3"), host.ActionFailed, "exit status 3\nsorry")
	wantResult(t, shell("kill -9 $$"), host.ActionFailed, "exit status 137")
	wantResult(t, shell("--help"), host.ActionFailed, "exit status 127")
	wantResult(t, shell("seq 100000"), "", "read_output")
	if got := shell("sleep 600 & echo $!"); got.Error != "" {
		t.Errorf("a command with a background job: %+v", got)
	} else {
		pid, err := strconv.Atoi(strings.TrimSpace(got.Output))
		must(t, err)
		waitUntilGone(t, pid)
	}
	wantResult(t, c.Run(t.Context(), Invocation{Action: "shell", Workspace: dir + "/gone"}), host.ActionFailed, "no such file")
}

const lingering = `trap "" TERM; echo begun; sleep 600 & echo $! > pid; wait`

func TestShellIsKilledWhenCutOff(t *testing.T) {
	dir := folder(t, nil)
	c := newCatalog(t, Config{Dir: dir, Files: true})
	ctx, stop := context.WithCancel(t.Context())
	result := make(chan Result)
	go func() { result <- c.Run(ctx, invoke("shell", object{"command": lingering})) }()
	pid := processIn(t, dir, "pid")
	stop()
	wantResult(t, <-result, host.ActionUnknown, "cancelled")
	waitUntilGone(t, pid)

	c = newCatalog(t, Config{Dir: dir, Files: true, Rules: map[string]Rule{"shell": {Timeout: protocol.Duration(100 * time.Millisecond)}}})
	wantResult(t, run(t, c, "shell", object{"command": "sleep 600"}), host.ActionUnknown, "timed out after 100ms")
}

func TestShellDiesWithTheNode(t *testing.T) {
	dir := folder(t, nil)
	node := nodeCommand(t, dir, lingering)
	must(t, node.Start())
	pid := processIn(t, dir, "pid")
	must(t, node.Process.Kill())
	wantError(t, node.Wait(), "killed")
	waitUntilGone(t, pid)
}
