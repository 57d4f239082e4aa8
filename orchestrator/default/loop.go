// Package orchestrator is the default loop, version 0. It decides what a thread
// does next and guarantees nothing: budgets, approvals, durability and the
// check on the answer are the kernel's, whatever this source does.
//
// The source is interpreted and replayed, so it uses only package host and pure
// standard packages. In the interpreter, the cost of calling a function grows with
// its size, so rare paths are kept in functions of their own.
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

	recalled map[host.Doc]bool // the documents from memory that are in messages
	found    []string          // the tools that a search found or the model used, oldest first
	scanned  int               // how many messages have been read for such tools

	always    []string // the tools that are offered without a search
	alwaysFor string   // the ID of the surface that they were chosen from

	outputs    map[string]*callsWithOutput // every result so far, by its text
	repeats    map[string]int              // how often each call has been repeated since anything new happened
	batchBegan float64                     // the thread's clock before the latest batch, kept only while calls repeat

	// How often each thing has happened in a row.
	retries, nudges, corrections, actionErrors, codeErrors int

	correcting bool // the next request only asks for the answer in the right form

	ended   bool
	outcome host.Outcome
}

// Run repeats tick until the run has ended.
func Run(h *host.Host, in host.Input) host.Outcome {
	r := &run{host: h, settings: in.Settings, recalled: map[host.Doc]bool{}, outputs: map[string]*callsWithOutput{}}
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

	// A stop, or new messages from the user.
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

	// The list of actions, a barrier, then the model.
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
