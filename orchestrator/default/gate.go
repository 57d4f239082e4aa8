package orchestrator

import "github.com/skein/skein/host"

// The gate strategy. The kernel holds a call until it is approved, so all that
// the loop sees of a gate is a result that came late, or a denial.

// heldAtGate reports whether the call was kept from running. That is somebody's
// decision and not the model's mistake, so it is no part of a streak of errors.
func heldAtGate(result host.Result) bool {
	return result.Error == host.ActionDenied || result.Error == host.ActionSkipped
}

// explainGates advises the model on the two results after which trying again does harm.
func explainGates(r *run, results []host.Result) {
	denied, unknown := false, false
	for _, result := range results {
		denied = denied || result.Error == host.ActionDenied
		unknown = unknown || result.Error == host.ActionUnknown
	}
	if denied {
		tell(r, "A call was denied. Do not repeat it or seek the same effect another way. Carry on without it, or say what you need.")
	}
	if unknown {
		tell(r, "A call's outcome is unknown: it may have taken effect. Find out before you repeat it, or say that you could not.")
	}
}
