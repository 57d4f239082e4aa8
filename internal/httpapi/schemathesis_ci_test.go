//go:build ci

package httpapi_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/protocol"
)

// Schemathesis makes valid and invalid requests from the document. No reply may be a 5xx, or outside the schema.
func TestSchemathesis(t *testing.T) {
	const version = "4.32.5"
	dir := rig.Installed(t, "schemathesis-"+version, "bin/schemathesis", func(dir string) *exec.Cmd {
		return exec.Command("sh", "-c", `python3 -m venv "$0" && "$0/bin/pip" install -q "$1"`, dir, "schemathesis=="+version)
	})
	node, _ := startNode(t, "")
	api := node.API(node.Key("admin"))
	for id, goal := range map[string]string{"answered": "Hi.", "approving": "Write it.", "asking": "Ask me.", "failed": "Fail."} {
		rig.Ask[protocol.Thread](api, "POST /v1/threads?wait=true", string(protocol.Marshal(protocol.Goal{ID: id, Text: goal})))
	}
	node.Write("schemathesis.toml", string(rig.Must(os.ReadFile("testdata/schemathesis.toml"))))
	output, err := node.Command(t.Context(), filepath.Join(dir, "bin/schemathesis"), "run", api.URL+"/v1/openapi.json",
		"--header", "Authorization: Bearer "+api.Key, "--no-color").CombinedOutput()
	if t.Logf("%s", output); err != nil {
		t.Fatal(err)
	}
}
