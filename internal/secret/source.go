// Package secret reads the secrets that a configuration names, from an environment variable or
// a file. It remembers what the files have held, so that a rotated secret is redacted too.
package secret

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/skein/skein/internal/text/plaintext"
)

const maxFileBytes = 64 << 10

// Source is a pair of keys such as api_key_env and api_key_file. If both are set, File is used.
type Source struct{ Variable, File string }

// String returns the file's path or the variable's name, and "" if neither is set.
func (s Source) String() string { return cmp.Or(s.File, s.Variable) }

// Read returns the secret without the white space around it. Call it at each use, since a file
// is read again every time. A file that is being replaced may be missing or empty for a moment,
// so an error comes with the last value that the file held, if it has held one.
func (s Source) Read() (string, error) {
	if s.File != "" {
		return readFile(s.File)
	}
	value := strings.TrimSpace(os.Getenv(s.Variable))
	if value == "" {
		return "", fmt.Errorf("the variable %s is not set; set it in the node's environment", s.Variable)
	}
	return value, nil
}

// Current is Read for a secret in use: it fails only if there has never been a value.
func (s Source) Current() (string, error) {
	value, err := s.Read()
	if value != "" {
		return value, nil
	}
	return "", err
}

// Values returns, for redaction, what the sources hold now. From then on Seen follows their files.
func Values(sources []Source) (values []string) {
	for _, source := range sources {
		if value, _ := source.Read(); value != "" { // whatever needs the secret reports the error
			values = append(values, value)
		}
	}
	return values
}

func readFile(path string) (string, error) {
	last := seen.watch(path)
	// A pipe can be read only once.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && last != "" {
		return last, nil
	}
	text, err := plaintext.ReadFile(path, maxFileBytes)
	if err != nil {
		return last, fmt.Errorf("the file with the secret cannot be read: %w", err)
	}
	value := strings.TrimSpace(text)
	if value == "" {
		return last, fmt.Errorf("%s is empty; write the secret in it", path)
	}
	if value != last {
		seen.setFile(path, value)
	}
	return value, nil
}
