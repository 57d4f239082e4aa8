//go:build ci

package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/natsconf"
)

func runClient(t *testing.T, node *rig.Node, program ...string) {
	node.Start()
	output, err := node.Command(rig.Patient(t), append(program, natsconf.ContextPath("data", natsconf.Approver))...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	checkRefunded(t, node, string(output))
}

func TestJavaScript(t *testing.T) {
	node := shop(t)
	manifest := rig.Must(os.ReadFile("javascript/package.json"))
	dir := rig.Installed(t, "javascript-"+events.Hash(manifest), "node_modules/.package-lock.json", func(dir string) *exec.Cmd {
		rig.Check(t, os.WriteFile(filepath.Join(dir, "package.json"), manifest, 0o600))
		return exec.Command("npm", "install", "--prefix", dir, "--no-audit", "--no-fund", "--ignore-scripts")
	})
	node.Write("package.json", string(manifest))
	node.Write("refund.js", string(rig.Must(os.ReadFile("javascript/refund.js"))))
	rig.Check(t, os.Symlink(filepath.Join(dir, "node_modules"), node.Path("node_modules")))
	runClient(t, node, "node", "refund.js")
}

func TestNATSCommand(t *testing.T) {
	const version = "v0.5.0"
	node := shop(t)
	dir := rig.Installed(t, "natscli-"+version, "nats", func(dir string) *exec.Cmd {
		install := exec.Command("go", "install", "github.com/nats-io/natscli/nats@"+version)
		install.Env = append(os.Environ(), "GOBIN="+dir)
		return install
	})
	node.Env = []string{"PATH=" + dir + string(filepath.ListSeparator) + os.Getenv("PATH"), "XDG_CONFIG_HOME=" + t.TempDir()}
	runClient(t, node, rig.Must(filepath.Abs("nats-command/refund.sh")))
}
