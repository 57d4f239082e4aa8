package orchestrator

import (
	"encoding/json"
	"strings"

	"github.com/skein/skein/host"
)

const repeatWindow = 5 // iterations

// sightings are the calls that gave one output. Most outputs come only once, so
// the first call's signature is not worked out until there is a second.
type sightings struct {
	call       *host.Call
	result     *host.Result
	iteration  int
	iterations map[string][]int // by signature
}

// countRepeats notes a call, and returns in how many of the last iterations,
// this one included, the same call gave the same result.
func countRepeats(r *run, call *host.Call, result *host.Result) int {
	seen := r.outputs[result.Output]
	if seen == nil {
		r.outputs[result.Output] = &sightings{call: call, result: result, iteration: r.iteration}
		return 1
	}
	return countAmong(r, seen, signature(call, result))
}

func countAmong(r *run, seen *sightings, key string) int {
	if seen.iterations == nil {
		seen.iterations = map[string][]int{}
		seen.iterations[signature(seen.call, seen.result)] = []int{seen.iteration}
	}
	recent := []int{r.iteration}
	for _, iteration := range seen.iterations[key] {
		if iteration != r.iteration && iteration > r.iteration-repeatWindow {
			recent = append(recent, iteration)
		}
	}
	seen.iterations[key] = recent
	return len(recent)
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
