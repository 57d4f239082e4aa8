package examples

import (
	"os"
	"strings"
	"testing"

	"github.com/skein/skein/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// shop copies the support example to a folder of its own, and builds it there.
func shop(t *testing.T) *rig.Node {
	t.Parallel()
	node := rig.NewNode(t, "shop", string(rig.Must(os.ReadFile("support/skein.toml"))))
	node.Write("script.json", string(rig.Must(os.ReadFile("support/script.json"))))
	rig.Check(t, os.Rename(rig.Build(t.TempDir(), "./support"), node.Path("support")))
	return node
}

func checkRefunded(t *testing.T, node *rig.Node, output string) {
	t.Helper()
	if !strings.Contains(strings.ReplaceAll(output, " ", ""), `{"refunded":true,"cents":2500}`) {
		t.Errorf("the result is missing from:\n%s", output)
	}
	if got, want := node.Read("refunds.log"), "order 17: 2500 cents to c42\n"; got != want {
		t.Errorf("refunds.log has %q, want %q", got, want)
	}
}

func TestSupport(t *testing.T) {
	node := shop(t)
	output, status := node.Try("run", "--agent", "support", "--label", "customer=c42", "Refund order 17")
	_, rest, found := strings.Cut(output, "skein approve ")
	if _, err := os.Stat(node.Path("refunds.log")); status != 3 || !found || err == nil || !strings.Contains(output, "teapot") {
		t.Fatalf("it should have read the order and then waited, but exited %d:\n%s", status, output)
	}
	checkRefunded(t, node, node.Skein("approve", strings.Fields(rest)[0]))
}
