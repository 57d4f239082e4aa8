package actions

import (
	"strings"
	"testing"

	"github.com/skein/skein/host"
)

func TestLargeOutputsWaitForTheBudget(t *testing.T) {
	c, dir := withFiles(t, nil)
	const size = 1 << 20
	must(t, c.outputs.Acquire(t.Context(), outputBudget-size))
	add(t, c, "large", host.EffectRead, says(strings.Repeat("a", size)))
	first := run(t, c, "large", nil)

	second := make(chan Result)
	go func() { second <- run(t, c, "shell", object{"command": "yes | head -c 1000000; echo > finished"}) }()
	eventually(t, "the command has finished without any memory", func() bool { return content(dir, "finished") != "" })
	eventually(t, "its output waits", func() bool { return !c.outputs.TryAcquire(0) })
	wantOutput(t, run(t, c, "shell", object{"command": "echo small"}), "small\n")

	first.Memory.Release()
	got := <-second
	if string(got.Whole.Data) != strings.Repeat("y\n", 500_000) {
		t.Errorf("got %d bytes", len(got.Whole.Data))
	}
	if got.Memory.Release(); !c.outputs.TryAcquire(size) {
		t.Error("a reservation was not returned")
	}
}
