package orchestrator

import "github.com/skein/skein/host"

// drain is the drain strategy. A stop ends the run, and people's messages join
// the context. It reports whether there was either.
func drain(r *run) bool {
	signals := r.host.CheckSignals()
	if !signals.Stop && len(signals.Messages) == 0 {
		return false
	}
	obey(r, signals)
	return true
}

func obey(r *run, signals host.Signals) {
	if signals.Stop {
		end(r, host.Stopped())
		return
	}
	for _, message := range signals.Messages {
		add(r, message)
	}
	// A new request gets a new answer, with all its chances.
	r.nudges = 0
	r.corrections = 0
}
