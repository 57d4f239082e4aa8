package models

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"

	"github.com/skein/skein/internal/secret"
)

// shortestSecret keeps placeholders such as "x" from being cut out of ordinary text.
const shortestSecret = 8

// apiKey is a server's key, from a file or an environment variable.
type apiKey struct {
	secret.Source
	secrets *secretList
	value   atomic.Pointer[string]
}

// load reads the key. After an error the previous one stays in use.
func (k *apiKey) load(required bool) error {
	key, err := k.Read()
	switch {
	case err != nil && k.File != "" && key == "":
		return fmt.Errorf("api_key_file: %w", err)
	case key == "" && required:
		return fmt.Errorf("%s is not set; set it where the node runs, or name another variable in api_key_env", k.Variable)
	case !httpguts.ValidHeaderFieldValue(key):
		return fmt.Errorf("%s holds a line break or a control character; it must hold the key alone", k.Source)
	}
	k.secrets.add(key)
	k.value.Store(&key)
	return nil
}

// current returns the key to send. A file is read each time, so that the key can be rotated.
func (k *apiKey) current() string {
	if k.File != "" {
		_ = k.load(true) // a file that is being replaced may be missing or empty for a moment
	}
	return *k.value.Load()
}

// problem returns why the model cannot be asked now, or nil.
func (m *model) problem() error {
	if m.loadKey != nil && m.loadKey() == nil {
		return nil
	}
	return m.unusable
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

func (l *secretList) add(value string) {
	if len(value) < shortestSecret || slices.Contains(l.all(), value) || secret.IsPlaceholder(value) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	values := append(slices.Clone(l.all()), value)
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
