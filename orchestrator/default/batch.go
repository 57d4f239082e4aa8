package orchestrator

import "github.com/skein/skein/host"

// runBatch is the batch strategy. A reply's calls go to the kernel together,
// and it decides which may run at once.
func runBatch(r *run, reply *host.Reply) {
	calls := reply.Message.Calls
	for i := range calls {
		if !r.surface.Has(calls[i].Name) {
			if finalCall(r, calls) {
				return
			}
			calls = resolveNames(r.surface, calls)
			break
		}
	}
	r.retries = 0
	r.nudges = 0

	results := r.host.ExecuteActions(calls)

	errorsBefore := r.actionErrors
	failed, terminate, repeats := false, true, 0
	for i := range results {
		result := &results[i]
		add(r, formatResult(result))
		if result.Error == "" {
			r.actionErrors = 0
			errorsBefore = 0
		} else {
			failed = true
			if !heldAtGate(result) {
				r.actionErrors++
			}
		}
		terminate = terminate && result.Terminate
		if n := countRepeats(r, &calls[i], result); n > repeats {
			repeats = n
		}
	}

	if terminate && !failed && stopOnHint(r, results) {
		return
	}
	if repeats >= warnAtRepeats {
		stopOnRepeats(r, repeats)
	}
	if failed && !r.ended {
		if reply.Finish == host.FinishLength {
			tell(r, "Your reply was cut off at the output limit. Make any call that was cut again, in smaller parts.")
		}
		explainGates(r, results)
		recoverFromActionErrors(r, errorsBefore)
	}
}
