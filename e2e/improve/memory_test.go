package improve

import (
	"strings"
	"testing"

	"github.com/skein/skein/client"
)

func TestPriorKnowledgeIsRelevantShortAndReplayed(t *testing.T) {
	w := start(t, "")
	w.Skein("memory", "add", "--type", "lesson", "--title", "Refund policy", "Ask a manager. "+strings.Repeat("x", 500)+" tail")
	w.Skein("memory", "add", "--type", "note", "--title", "Parking", "The garage shuts at six.")
	goal := client.Goal{Text: "What is our refund policy? " + w.script("echo")}
	before := w.run(goal, completed)
	has(t, before.Answer, "[lesson] Refund policy\nAsk a manager.")
	lacks(t, before.Answer, "tail", "garage")

	for range 6 {
		w.Skein("memory", "add", "--type", "spec", "--title", "Refund policy", "Refunds are now automatic.")
	}
	w.crash()
	if after := w.run(goal, completed).Answer; strings.Count(after, "] Refund policy") != 5 || !strings.Contains(after, "automatic") {
		t.Errorf("a later run was told:\n%s", after)
	}
	w.Skein("replay", before.ID)
}

func TestMemoryWriteAsksAndScopesKeepCustomersApart(t *testing.T) {
	w := start(t, "")
	writer := w.run(client.Goal{MemoryScope: "c1", Text: w.script("write", calls(call("memory_write", arguments{"title": "Door code", "content": "It is 4711."})))}, waiting)
	search := calls(call("memory_search", arguments{"query": "door code"}))
	reader := "What is the door code? " + w.script("read", search, calls(call("spawn_thread", arguments{"goal": w.script("child", search)})))
	finds := func(scope string) int {
		return strings.Count(w.run(client.Goal{Text: reader, MemoryScope: scope}, completed).Answer, "It is 4711.")
	}
	if n := finds("c1"); n != 0 {
		t.Errorf("it is found %d times before the approval", n)
	}
	w.approve(writer)
	w.wait(writer.ID, completed)
	// As prior knowledge, by a search, and by the child's.
	for scope, want := range map[string]int{"c1": 3, "c2": 0, "": 0} {
		if n := finds(scope); n != want {
			t.Errorf("scope %q finds it %d times, want %d", scope, n, want)
		}
	}
}
