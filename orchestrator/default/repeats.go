package orchestrator

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/skein/skein/host"
)

// A batch that takes this long has waited for something, or done real work.
const waitSeconds = 2

// callsWithOutput are the calls that gave one output. Most outputs come only once,
// so the first call's signature is not worked out until there is a second.
type callsWithOutput struct {
	call       *host.Call
	result     *host.Result
	signatures map[string]bool
}

// isNew records a call, and reports whether the run has not had the same call with the same result before.
func isNew(r *run, call *host.Call, result *host.Result) bool {
	seen := r.outputs[result.Output]
	if seen == nil {
		r.outputs[result.Output] = &callsWithOutput{call: call, result: result}
		return true
	}
	return isNewAmong(seen, signature(call, result))
}

func isNewAmong(seen *callsWithOutput, key string) bool {
	if seen.signatures == nil {
		seen.signatures = map[string]bool{signature(seen.call, seen.result): true}
	}
	known := seen.signatures[key]
	seen.signatures[key] = true
	return !known
}

// countRepeats counts a batch that holds nothing new. It returns how often the
// most repeated of its calls has come again since anything new happened.
func countRepeats(r *run, calls []host.Call, results []host.Result) int {
	if r.repeats == nil {
		r.repeats = map[string]int{}
	}
	most, counted := 0, map[string]bool{}
	for i := range results {
		if key := signature(&calls[i], &results[i]) + results[i].Output; !counted[key] {
			counted[key] = true
			r.repeats[key]++
			most = max(most, r.repeats[key])
		}
	}
	return most
}

var waitingCall = regexp.MustCompile(`(?i)^(\S*[_-])?(sleep|wait)[ _-]|\bsleep \d`)

// waited reports whether a batch let time pass. A model that waits between polls
// is not stuck, so only its budget ends it.
func waited(r *run, calls []host.Call) bool {
	for _, call := range calls {
		if waitingCall.MatchString(call.Name + " " + call.Arguments) {
			return true
		}
	}
	return r.repeats != nil && r.host.CheckBudget().Seconds-r.batchBegan >= waitSeconds
}

func signature(call *host.Call, result *host.Result) string {
	return call.Name + " " + string(result.Error) + " " + canonical(call.Arguments)
}

// canonical returns arguments with sorted keys, one way of escaping and no spaces.
func canonical(arguments string) string {
	if arguments == "" {
		return "{}"
	}
	// With no second key, no space and nothing that is or would be escaped, they already are so.
	if !strings.ContainsAny(arguments, ", \t\r\n\\<>&\u2028\u2029") {
		return arguments
	}
	return encodeAgain(arguments)
}

// encodeAgain keeps the digits of numbers, since two long ids may be one float64.
func encodeAgain(arguments string) string {
	decoder := json.NewDecoder(strings.NewReader(arguments))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return arguments
	}
	text, _ := json.Marshal(value) // what was decoded can be encoded
	return string(text)
}
