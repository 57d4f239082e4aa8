package orchestrator

import (
	"strings"

	"github.com/skein/skein/host"
)

// Run makes the same write twice, on purpose. Then it panics if the goal says so, and otherwise fails.
func Run(h *host.Host, in host.Input) host.Outcome {
	for i := 0; i < 2; i++ {
		h.ExecuteAction(host.Call{Name: "lab__write", Arguments: `{"tag": "own"}`})
	}
	if strings.Contains(in.Goal, "Panic") {
		panic("as asked")
	}
	return host.FailedWith(host.ReasonGaveUp, "No luck.")
}
