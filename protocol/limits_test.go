package protocol

import (
	"errors"
	"strings"
	"testing"
)

func TestRequestsAreTakenUpToTheirLimits(t *testing.T) {
	text := func(n int) string { return strings.Repeat("a", n) }
	for name, c := range map[string]struct {
		limit int
		check func(size int) error
	}{
		"a candidate's configuration": {2 << 20, func(n int) error { return Evaluate{With: &ConfigFile{Text: text(n)}}.Validate() }},
		"its path":                    {4096, func(n int) error { return Evaluate{With: &ConfigFile{Path: text(n)}}.Validate() }},
		"a fork's model":              {1024, func(n int) error { return Fork{ID: "a", NewID: "b", At: 1, Model: text(n)}.Validate() }},
		"documents to delete":         {10_000, func(n int) error { return DocumentIDs{IDs: make([]string, n)}.Validate() }},
		"a duration":                  {100, func(n int) error { return new(Duration).UnmarshalText([]byte(strings.Repeat("0", n-2) + "1s")) }},
	} {
		at, past := c.check(c.limit), c.check(c.limit+1)
		if at != nil || !errors.Is(past, ErrTooLarge) && !errors.Is(past, ErrInvalid) {
			t.Errorf("%s: at the limit %v, and past it %v", name, at, past)
		}
	}
}
