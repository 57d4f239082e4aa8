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

	ordinary, repeats := true, 0
	for i := range results {
		result := &results[i]
		add(r, formatResult(result))
		if result.Error != "" || result.Terminate {
			ordinary = false
		}
		if n := countRepeats(r, &calls[i], result); n > repeats {
			repeats = n
		}
	}
	if ordinary && repeats < warnAtRepeats {
		r.actionErrors = 0
		return
	}
	judgeBatch(r, reply, results, repeats)
}

// judgeBatch shows the other strategies a batch that holds an error, a hint or a repeat.
func judgeBatch(r *run, reply *host.Reply, results []host.Result, repeats int) {
	if stopOnHint(r, results) {
		return
	}
	stopOnRepeats(r, repeats)
	if r.ended {
		return
	}
	if reply.Finish == host.FinishLength {
		tell(r, "Your reply was cut off at the output limit. Make any call that was cut again, in smaller parts.")
	}
	explainGates(r, results)
	recoverFromActionErrors(r, results)
}
