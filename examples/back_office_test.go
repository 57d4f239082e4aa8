package examples

import (
	"os"
	"strings"
	"testing"

	"github.com/skein/skein/e2e/rig"
)

func TestBackOffice(t *testing.T) {
	t.Parallel()
	node := rig.NewNode(t, "back office", string(rig.Must(os.ReadFile("back-office/skein.toml"))))
	node.Write("script.json", string(rig.Must(os.ReadFile("back-office/script.json"))))
	rig.Check(t, os.CopyFS(node.Path("loop"), os.DirFS("back-office/loop")))
	node.Skein("orchestrator", "deploy", "loop", "--name", "chase")
	output, status := node.Try("run", "--agent", "clerk", "--id", "invoice-17", "--label", "to=ada@example.com", "Ask when invoice 17 will be paid")
	if status != 3 || !strings.Contains(output, "skein send invoice-17 --event reply") {
		t.Fatalf("it should wait for the reply, but exited %d:\n%s", status, output)
	}
	if answer := node.Skein("send", "invoice-17", "--event", "reply", "We pay on Friday."); !strings.Contains(answer, "on Friday") {
		t.Errorf("the answer is %q", answer)
	}
}
