package orchestrator

import (
	"fmt"
	"strings"

	"github.com/skein/skein/host"
)

// When a run is over.
const (
	mostCorrections = 2 // of an answer that breaks the output schema

	// Repeats of one call with one result, with nothing new in between.
	adviseAtRepeats = 2
	warnAtRepeats   = 8
	failAtRepeats   = 10
)

// readReply handles a reply that asks for nothing to be run.
func readReply(r *run, text string) {
	if strings.Contains(text, finalOpen) {
		if answer, found := finalIn(text); found {
			finish(r, answer)
			return
		}
	}
	if r.settings.CodeSteps && strings.Trim(text, "`~ \t\r\n") == "repl" {
		text = "" // a code block with no code in it
	}
	if (strings.ContainsAny(text, "<{[") || strings.HasSuffix(strings.TrimRight(text, "` \r\n"), ")")) && retryTextCall(r, text) {
		return
	}
	if !nudge(r, text) {
		finish(r, text)
	}
}

// finish completes the run, unless the answer is blank or invalid, or the user has sent more.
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
		r.correcting = true
		tell(r, "The answer does not satisfy the schema: "+preview(problem, 2000)+"\nReply with only the corrected JSON.")
	} else {
		end(r, host.FailedWith(host.ReasonInvalidOutput, "The answer does not satisfy the output schema: "+preview(problem, 500)))
	}
	return false
}

// stopOnHint makes a batch's results the answer if every one has the terminate
// hint, and reports whether it did. If they hold no text, the model answers instead.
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

// stopOnRepeats advises and warns a model that makes no progress, and only then ends its run.
func stopOnRepeats(r *run, repeats int) {
	switch repeats {
	case adviseAtRepeats:
		tell(r, "That call keeps giving the same result. If you expect it to change, wait before you check again, "+
			"with a tool that can sleep if you have one. Otherwise try something else, or answer with what you have.")
	case warnAtRepeats:
		tell(r, "Warning: the result is still the same, and repeating the call at once will soon end your work. "+
			"Wait first, try something else, or answer with what you have.")
	case failAtRepeats:
		end(r, host.FailedWith(host.ReasonNoProgress,
			fmt.Sprintf("The same call gave the same result %d more times, with nothing new in between and no wait.", repeats)))
	}
}
