//go:build ci

package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/natsconf"
)

func TestNATSCommand(t *testing.T) {
	const version = "v0.5.0"
	node := shop(t)
	dir := rig.Installed(t, "natscli-"+version, "nats", func(dir string) *exec.Cmd {
		install := exec.Command("go", "install", "github.com/nats-io/natscli/nats@"+version)
		install.Env = append(os.Environ(), "GOBIN="+dir)
		return install
	})
	node.Env = []string{"PATH=" + dir + string(filepath.ListSeparator) + os.Getenv("PATH"), "XDG_CONFIG_HOME=" + t.TempDir()}
	node.Start()
	script := rig.Must(filepath.Abs("nats-command/refund.sh"))
	output, err := node.Command(rig.Patient(t), script, natsconf.ContextPath("data", natsconf.Approver)).CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	checkRefunded(t, node, string(output))
}
