//go:build ci

package httpapi_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/e2e/rig"
)

func TestTheOfficialAGUIClient(t *testing.T) {
	const version = "1.0.5"
	dir := rig.Installed(t, "ag-ui-"+version, "node_modules/.package-lock.json", func(dir string) *exec.Cmd {
		return exec.Command("npm", "install", "--prefix", dir, "--no-audit", "--no-fund", "--ignore-scripts", "@ag-ui/client@"+version)
	})
	node, model := startNode(t, "")
	node.Write("agui.mjs", string(rig.Must(os.ReadFile("testdata/agui.mjs"))))
	rig.Check(t, os.Symlink(filepath.Join(dir, "node_modules"), node.Path("node_modules")))
	api := node.API(node.Key("approver"))

	var output strings.Builder
	script := node.Command(rig.Patient(t), "node", "agui.mjs", api.URL, api.Key, api.AsOwner("ann").Key)
	script.Stderr = &output
	lines := bufio.NewScanner(rig.Must(script.StdoutPipe()))
	rig.Check(t, script.Start())
	for lines.Scan() {
		if lines.Text() == "go on counting" {
			close(model.hold)
		}
	}
	if err := script.Wait(); err != nil {
		t.Fatalf("%v:\n%s", err, &output)
	}
}
