package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/testport"
)

// Only the ports differ from the example.
func TestTheExample(t *testing.T) {
	t.Parallel()
	var moves []string
	for i := range 3 {
		for _, port := range []int{4222, 6222, 8722} {
			moves = append(moves, fmt.Sprint("127.0.0.1:", port+i), testport.Address())
		}
	}
	n := rig.NewNode(t, "example", "")
	for _, file := range rig.Must(filepath.Glob("../../examples/cluster/*")) {
		n.Write(filepath.Base(file), strings.NewReplacer(moves...).Replace(string(rig.Must(os.ReadFile(file)))))
	}
	state := t.TempDir()
	n.Env = []string{"SKEIN_DATA=", "XDG_STATE_HOME=" + state, "PATH=" + filepath.Dir(n.Binary) + ":" + os.Getenv("PATH")}
	log := rig.Must(os.Create(n.Path("log")))
	defer log.Close()
	script := n.Command(context.Background(), "sh", "start.sh")
	script.Stderr, script.SysProcAttr = log, &syscall.SysProcAttr{Setpgid: true}
	rig.Check(t, script.Start())
	defer func() {
		rig.Check(t, syscall.Kill(-script.Process.Pid, syscall.SIGINT)) // as Ctrl-C does
		rig.Check(t, script.Wait())
	}()
	rig.Eventually(t, func() error {
		return rig.Unless(len(regexp.MustCompile(`(?m)^ready\b`).FindAllString(n.Log(), -1)) == 3, "the nodes are not ready")
	})
	n.Skein("status", "--config", "n1.toml")
	if answer := n.Skein("run", "--config", "n2.toml", "What is the answer?"); answer != "It is 42.\n" {
		t.Errorf("the answer is %q", answer)
	}
}
