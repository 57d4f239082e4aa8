package kernel

import (
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
)

// excuseOutage keeps a failure from counting against the version if an MCP server or a service was down at the time.
// A tool's own error is no excuse: tools give those every day, and a bad version may cause them.
func (k *Kernel) excuseOutage(ended events.RunEnded) events.RunEnded {
	if ended.Verdict != events.VerdictSuspect {
		return ended
	}
	if failed, _ := k.latestRemoteFailed(k.state.Run.Steps); failed {
		ended.Verdict = events.VerdictNeutral
	}
	return ended
}

// latestRemoteFailed finds the latest batch that called a tool in another process, and reports whether such a call got no answer.
func (k *Kernel) latestRemoteFailed(steps []*projections.Step) (failed, found bool) {
	for _, step := range slices.Backward(steps) {
		failed, found = k.latestRemoteFailed(step.Inner)
		if step.Batch != nil {
			for _, call := range step.Batch.Calls {
				if call.Result != nil && k.ruleOn(call.Effective()).Remote {
					found = true
					failed = failed || call.Outage || call.Result.Error == host.ActionUnknown || call.Result.Error == host.ActionNotFound
				}
			}
		}
		if found {
			break
		}
	}
	return failed, found
}
