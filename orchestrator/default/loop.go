// Package orchestrator is the default loop, version 0. It decides what a thread
// does next and guarantees nothing: budgets, approvals, durability and the
// check on the answer are the kernel's, whatever this source does.
//
// The source is interpreted and replayed, so it uses only package host and pure
// standard packages. A call pays for every expression in the function, reached or
// not, so what an ordinary tick does not need goes in a function of its own.
package orchestrator

import "github.com/skein/skein/host"

// run is all that the loop remembers. A replay rebuilds it.
type run struct {
	host     *host.Host
	settings host.Settings
	surface  host.Surface

	messages []host.Message // the next request; only compaction changes what is already there
	head     int            // how many of them are instructions, prior knowledge and the goal
	tokens   int            // about how large they are
	full     int            // the size at which they are compacted

	iteration int                   // replies so far
	outputs   map[string]*sightings // by the text of a result

	// How often each thing has happened in a row.
	retries, nudges, corrections, actionErrors, codeErrors int

	ended   bool
	outcome host.Outcome
}

// Run ticks until a strategy ends the run.
func Run(h *host.Host, in host.Input) host.Outcome {
	r := &run{host: h, settings: in.Settings, outputs: map[string]*sightings{}}
	openContext(r, in)
	for !r.ended {
		tick(r)
	}
	return r.outcome // final barrier: the log is on disk before anyone hears, on failure too
}

// tick is one iteration. At a barrier the kernel waits until the log is on disk.
func tick(r *run) {
	// The iteration cap, and the other limits.
	if !withinBudget(r) {
		return
	}

	// Cancellation, then steering.
	drain(r)
	if r.ended {
		return
	}

	// The context is built as the run goes, and only needs to fit.
	if r.tokens >= r.full {
		compact(r, false)
		if r.ended {
			return
		}
	}

	// The action surface, a barrier, then the model.
	reply := askModel(r, 0)
	if reply == nil {
		return
	}

	// Calls, code or a plain reply. There is a barrier before each effect, and
	// another before the thread blocks on an approval.
	called := len(reply.Message.Calls) > 0
	if called {
		runBatch(r, reply)
	}
	if code := codeIn(r, reply); code != "" {
		runCode(r, code)
	} else if !called {
		readReply(r, reply.Message.Text)
	}
}

// end makes this tick the last.
func end(r *run, outcome host.Outcome) {
	r.ended = true
	r.outcome = outcome
}
