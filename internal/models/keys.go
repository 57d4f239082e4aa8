package models

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"

	"github.com/skein/skein/internal/text/plaintext"
)

const (
	maxKeyBytes = 64 << 10
	// shortestSecret keeps placeholders such as "x" from being cut out of ordinary text.
	shortestSecret = 8
)

// apiKey is a server's key, from a file or an environment variable.
type apiKey struct {
	file, variable string
	secrets        *secretList
	value          atomic.Pointer[string]
}

// source names where the key comes from.
func (k *apiKey) source() string { return cmp.Or(k.file, k.variable) }

// load reads the key. After an error the previous one stays in use.
func (k *apiKey) load(required bool) error {
	key := env(k.variable)
	if k.file != "" {
		text, err := plaintext.ReadFile(k.file, maxKeyBytes)
		if err != nil {
			return fmt.Errorf("its api_key_file cannot be read: %w", err)
		}
		key = strings.TrimSpace(text)
	}
	switch {
	case key == "" && k.file != "":
		return fmt.Errorf("%s is empty; write the key in it", k.file)
	case key == "" && required:
		return fmt.Errorf("%s is not set; set it where the node runs, or name another variable in api_key_env", k.variable)
	case !httpguts.ValidHeaderFieldValue(key):
		return fmt.Errorf("%s holds a line break or a control character; it must hold the key alone", k.source())
	}
	k.secrets.add(key)
	k.value.Store(&key)
	return nil
}

// current returns the key to send. A file is read each time, so that the key can be rotated.
func (k *apiKey) current() string {
	if k.file != "" {
		_ = k.load(true) // a file that is being replaced may be missing or empty for a moment
	}
	return *k.value.Load()
}

// secretList holds every key that has been in use, longest first, since one may contain another.
type secretList struct {
	mu     sync.Mutex
	values atomic.Pointer[[]string]
}

func (l *secretList) all() []string {
	if values := l.values.Load(); values != nil {
		return *values
	}
	return nil
}

// placeholder matches what local servers' guides tell people to use in place of a key.
// It is no secret, and cutting it out would damage paths such as ~/.cache/lm-studio.
var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(sk|lm|studio|o?llama|cpp|server|vllm|local(ai|host)?|litellm|proxy|no(t|ne|thing)?|needed|required|(un)?used|` +
		`api|key|token|your|here|dummy|fake|empty|placeholder|any(thing)?|whatever|ignored|default|example|changeme|[-_. ])+$`)
})

func (l *secretList) add(secret string) {
	if len(secret) < shortestSecret || slices.Contains(l.all(), secret) || placeholder().MatchString(secret) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	values := append(slices.Clone(l.all()), secret)
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	l.values.Store(&values)
}

// addHeaders adds the values of the headers whose names mark them as secret.
func (l *secretList) addHeaders(headers map[string]string) {
	for name, value := range headers {
		if regexp.MustCompile(`(?i)auth|key|token|secret|cookie`).MatchString(name) {
			l.add(strings.TrimPrefix(value, "Bearer "))
		}
	}
}
