package actions

import (
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/skein/skein/internal/actions/redact"
	"github.com/skein/skein/internal/secret"
)

// liveRedactor redacts the secrets that were known at the start, and those that change: files' and OAuth tokens.
type liveRedactor struct {
	fixed []string
	last  atomic.Pointer[builtRedactor]
}

type builtRedactor struct {
	*redact.Redactor
	changing []string
}

// current reads the files that hold secrets, so keep its result for a loop over many texts.
func (l *liveRedactor) current() *builtRedactor {
	changing, last := secret.Seen(), l.last.Load()
	if last == nil || !slices.Equal(last.changing, changing) {
		last = &builtRedactor{redact.New(slices.Concat(l.fixed, changing)), changing}
		l.last.Store(last)
	}
	return last
}

// Text returns text with a mark in place of each secret.
func (l *liveRedactor) Text(text string) string { return l.current().Text(text) }

func (b *builtRedactor) clean(text string) string {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	return b.Text(text)
}

// clean makes text valid UTF-8 with no secret in it. Cut text only afterwards: half a secret is not recognised.
func (c *Catalog) clean(text string) string { return c.redactor.current().clean(text) }
