package orchestrator

import "github.com/skein/skein/host"

// The kernel holds a call until a person approves it, so the loop never waits
// for an approval itself. It only sees a result that came late, or a denial.

// notAllowed reports whether the call was kept from running. That is somebody's
// decision and not the model's mistake, so it does not count as a failed call.
func notAllowed(result host.Result) bool {
	return result.Error == host.ActionDenied || result.Error == host.ActionSkipped
}

// warnAgainstRetry advises the model on the two results after which trying again does harm.
func warnAgainstRetry(r *run, results []host.Result) {
	denied, unknown := false, false
	for _, result := range results {
		denied = denied || result.Error == host.ActionDenied
		unknown = unknown || result.Error == host.ActionUnknown
	}
	if denied {
		tell(r, "A call was denied. If the reason shows what to change, you may make a corrected call. Otherwise do not work round the denial: carry on without the call, or say what you need.")
	}
	if unknown {
		tell(r, "A call's outcome is unknown: it may have taken effect. Find out before you repeat it, or say that you could not.")
	}
}
