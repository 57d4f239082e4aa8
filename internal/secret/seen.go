package secret

import (
	"maps"
	"regexp"
	"slices"
	"sync"
)

// keptValues bounds the values remembered for one origin. Redaction takes time for each.
const keptValues = 32

// seen belongs to the process, as its environment does, so it outlasts a reload of the configuration.
var seen = history{files: map[string]string{}, byOrigin: map[string][]string{}}

type history struct {
	mu       sync.Mutex
	files    map[string]string   // the latest value, by path
	byOrigin map[string][]string // oldest first
	all      []string            // replaced, never changed in place
}

// watch adds a file to those that Seen reads, and returns its latest value.
func (h *history) watch(path string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := h.files[path]
	h.files[path] = last
	return last
}

func (h *history) setFile(path, value string) {
	Remember(path, value)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.files[path] = value
}

// Remember adds secrets that come from elsewhere, such as OAuth tokens, to those that Seen returns.
func Remember(origin string, values ...string) {
	seen.mu.Lock()
	defer seen.mu.Unlock()
	for _, value := range values {
		kept := seen.byOrigin[origin]
		if value == "" || slices.Contains(kept, value) || IsPlaceholder(value) {
			continue
		}
		seen.byOrigin[origin] = append(kept[max(len(kept)+1-keptValues, 0):], value)
		seen.all = slices.Concat(slices.Collect(maps.Values(seen.byOrigin))...)
	}
}

// Seen returns what the files that have been read hold now and held before, and what
// was given to Remember. The caller may not change the result.
func Seen() []string {
	seen.mu.Lock()
	paths := slices.Collect(maps.Keys(seen.files))
	seen.mu.Unlock()
	for _, path := range paths {
		_, _ = readFile(path) // whatever needs the secret reports the error
	}
	seen.mu.Lock()
	defer seen.mu.Unlock()
	return seen.all
}

var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(sk|lm|studio|o?llama|cpp|server|vllm|local(ai|host)?|litellm|proxy|no(t|ne|thing)?|needed|required|(un)?used|` +
		`api|key|token|your|here|dummy|fake|empty|placeholder|any(thing)?|whatever|ignored|default|example|changeme|[-_. ])+$`)
})

// IsPlaceholder reports whether a value is what local model servers' guides tell people to use
// in place of a key. It is no secret, and redacting it would damage paths such as ~/.cache/lm-studio.
func IsPlaceholder(value string) bool { return placeholder().MatchString(value) }
