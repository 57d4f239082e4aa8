package orchestrator

import "github.com/skein/skein/host"

// runBatch makes a reply's calls. They go to the kernel together, and it decides
// which may run at once.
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

	if r.repeats != nil {
		r.batchBegan = r.host.CheckBudget().Seconds
	}
	results := r.host.ExecuteActions(calls)

	ordinary, progress := true, false
	for i := range results {
		result := &results[i]
		add(r, formatResult(result))
		if result.Error != "" || result.Terminate {
			ordinary = false
		}
		if isNew(r, &calls[i], result) {
			progress = true
		}
	}
	if ordinary && progress {
		r.actionErrors = 0
		r.repeats = nil
		return
	}
	reviewBatch(r, reply.Finish, calls, results, progress)
}

// reviewBatch handles a batch that holds an error or a terminate hint, or that only repeats earlier calls.
func reviewBatch(r *run, finish host.Finish, calls []host.Call, results []host.Result, progress bool) {
	if stopOnHint(r, results) {
		return
	}
	waiting := waited(r, calls)
	switch {
	case progress:
		r.repeats = nil
	case waiting:
		r.repeats = map[string]int{}
	default:
		stopOnRepeats(r, countRepeats(r, calls, results))
	}
	if r.ended {
		return
	}
	if finish == host.FinishLength {
		tell(r, "Your reply was cut off at the output limit. Make any call that was cut again, in smaller parts.")
	}
	warnAgainstRetry(r, results)
	recoverFromActionErrors(r, results, !progress || waiting)
}
