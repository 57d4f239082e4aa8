package orchestrator

import (
	"fmt"
	"strings"

	"github.com/skein/skein/host"
)

// The stop strategy: when a run is over.
const (
	mostCorrections = 2 // of an answer that breaks the output schema
	warnAtRepeats   = 2
	failAtRepeats   = 3
)

// readReply handles a reply that asks for nothing to be run.
func readReply(r *run, text string) {
	if strings.Contains(text, finalOpen) {
		if answer, found := finalIn(text); found {
			finish(r, answer)
			return
		}
	}
	if !nudge(r, text) {
		finish(r, text)
	}
}

// finish completes the run, unless the answer will not do or somebody has more to say.
func finish(r *run, answer string) {
	answer = strings.TrimSpace(answer)
	if answer == "" {
		recoverFromBlank(r)
		return
	}
	r.retries = 0
	if !drain(r) && (r.settings.OutputSchema == "" || fitsSchema(r, answer)) {
		end(r, host.Completed(answer))
	}
}

// fitsSchema checks an answer, and has the model correct one that does not fit.
func fitsSchema(r *run, answer string) bool {
	problem := host.CheckOutput(r.settings.OutputSchema, answer)
	if problem == "" {
		return true
	}
	if r.corrections < mostCorrections {
		r.corrections++
		tell(r, "The answer does not satisfy the schema: "+preview(problem, 2000)+"\nReply with only the corrected JSON.")
	} else {
		end(r, host.FailedWith(host.ReasonInvalidOutput, "The answer does not satisfy the output schema: "+preview(problem, 500)))
	}
	return false
}

// stopOnHint makes the answer of a batch whose every result asks for that, and
// reports whether it did. If they hold no text, the model answers instead.
func stopOnHint(r *run, results []host.Result) bool {
	var outputs []string
	for _, result := range results {
		if !result.Terminate || result.Error != "" {
			return false
		}
		outputs = append(outputs, result.Output)
	}
	answer := strings.Join(outputs, "\n")
	if strings.TrimSpace(answer) == "" {
		return false
	}
	finish(r, answer)
	return true
}

// stopOnRepeats warns a model that makes no progress, and then ends its run.
func stopOnRepeats(r *run, repeats int) {
	if repeats >= failAtRepeats {
		end(r, host.FailedWith(host.ReasonNoProgress,
			fmt.Sprintf("The same call gave the same result in %d of the last %d iterations.", repeats, repeatWindow)))
	} else if repeats >= warnAtRepeats {
		tell(r, "Warning: you repeated a call and got the same result. Once more will end your work. "+
			"Try something else, or answer with what you have.")
	}
}
