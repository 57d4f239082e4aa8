package orchestrator

import "github.com/skein/skein/host"

// drain takes the signals that are waiting: a stop ends the run, and users'
// messages join the context. It reports whether there was either.
func drain(r *run) bool {
	signals := r.host.CheckSignals()
	if !signals.Stop && len(signals.Messages) == 0 {
		return false
	}
	applySignals(r, signals)
	return true
}

func applySignals(r *run, signals host.Signals) {
	if signals.Stop {
		end(r, host.Stopped())
		return
	}
	for _, message := range signals.Messages {
		recall(r, message.Text)
		add(r, message)
	}
	// A new request starts with a clean record.
	r.nudges = 0
	r.corrections = 0
	r.correcting = false
	r.repeats = nil
}
