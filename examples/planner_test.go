package examples

import (
	"os"
	"strings"
	"testing"

	"github.com/skein/skein/e2e/rig"
)

func TestPlanner(t *testing.T) {
	t.Parallel()
	node := rig.NewNode(t, "planner", string(rig.Must(os.ReadFile("planner/skein.toml"))))
	node.Write("script.json", string(rig.Must(os.ReadFile("planner/script.json"))))
	rig.Check(t, os.CopyFS(node.Path("loop"), os.DirFS("planner/loop")))
	node.Skein("orchestrator", "deploy", "loop", "--name", "planner")
	answer := node.Skein("run", "--agent", "analyst", "--id", "growth", "How much did sales grow from May to June?")
	log := node.Skein("events", "growth", "--json")
	if !strings.Contains(answer, "Sales grew by 25%") || !strings.Contains(log, "Do step 2 of 2") || !strings.Contains(log, "give amounts in EUR") {
		t.Errorf("the answer is %q, after:\n%s", answer, log)
	}
}
