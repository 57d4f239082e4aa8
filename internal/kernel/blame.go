package kernel

import (
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
)

// excuseOutage keeps a failure from counting against the version if an MCP server or a service was failing at the time.
func (k *Kernel) excuseOutage(ended events.RunEnded) events.RunEnded {
	if ended.Verdict != events.VerdictSuspect {
		return ended
	}
	if failed, _ := k.latestRemoteFailed(k.state.Run.Steps); failed {
		ended.Verdict = events.VerdictNeutral
	}
	return ended
}

// latestRemoteFailed finds the latest batch that called a tool in another process, and reports whether such a call failed.
func (k *Kernel) latestRemoteFailed(steps []*projections.Step) (failed, found bool) {
	for _, step := range slices.Backward(steps) {
		failed, found = k.latestRemoteFailed(step.Inner)
		if step.Batch != nil {
			for _, call := range step.Batch.Calls {
				if ruling := k.ruleOn(call.Effective()); call.Result != nil && (ruling.Remote || ruling.Service) {
					found = true
					failed = failed || slices.Contains([]host.ActionError{host.ActionFailed, host.ActionUnknown, host.ActionNotFound}, call.Result.Error)
				}
			}
		}
		if found {
			break
		}
	}
	return failed, found
}
