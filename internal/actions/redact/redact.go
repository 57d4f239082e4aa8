// Package redact takes secrets out of text: the values that it is given, keys
// of well-known formats, and passwords in URLs. It is pure, and its time is linear in the text.
package redact

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// Mark stands where a secret stood.
	Mark = "[REDACTED]"
	// ShortestSecret keeps a placeholder key such as "none" from blanking out ordinary words.
	ShortestSecret = 6
	// deepestEscape is how often a secret may have been put in a JSON string.
	deepestEscape = 3
)

// Redactor is safe for concurrent use.
type Redactor struct {
	secrets []string
	keys    *keyFinder
}

// span is the bytes of one secret.
type span struct{ start, end int }

// New returns a Redactor of these secrets, and of keys.
func New(secrets []string) *Redactor {
	var forms []string
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); len(secret) >= ShortestSecret {
			forms = append(forms, secret, url.QueryEscape(secret))
		}
	}
	slices.Sort(forms)
	return &Redactor{secrets: slices.Compact(forms), keys: newKeyFinder()}
}

// Text returns text with Mark for each secret. JSON stays valid JSON.
func (r *Redactor) Text(text string) string {
	spans := r.find(text, deepestEscape)
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	done := 0
	for _, s := range spans {
		out.WriteString(text[done:s.start])
		out.WriteString(Mark)
		done = s.end
	}
	out.WriteString(text[done:])
	if isJSON(text) && !isJSON(out.String()) {
		return r.values(text)
	}
	return out.String()
}

// find returns the secrets' spans, in order and apart.
func (r *Redactor) find(text string, depth int) []span {
	spans := slices.Concat(r.keys.find(text), keyLines(text), urlSecrets(text))
	for _, secret := range r.secrets {
		for at := 0; ; {
			i := strings.Index(text[at:], secret)
			if i < 0 {
				break
			}
			at += i + len(secret)
			spans = append(spans, span{at - len(secret), at})
		}
	}
	if depth > 0 {
		if plain := unescape(text); len(plain) < len(text) {
			spans = append(spans, escapedSpans(text, r.find(plain, depth-1))...)
		}
	}
	return merge(spans)
}

func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := spans[:0]
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.start < merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func isJSON(text string) bool {
	text = strings.TrimSpace(text)
	return text != "" && strings.ContainsRune(`{["`, rune(text[0])) &&
		jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// values redacts valid JSON one string or number at a time. That is slower, but
// right where a secret is a number or seems to run across JSON's own syntax.
func (r *Redactor) values(document string) string {
	decoder := jsontext.NewDecoder(strings.NewReader(document), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var out []byte
	done := 0
	for {
		if kind := decoder.PeekKind(); kind != '"' && kind != '0' {
			if _, err := decoder.ReadToken(); err != nil {
				return string(append(out, document[done:]...))
			}
			continue
		}
		raw, _ := decoder.ReadValue() // the document is valid
		value := raw
		if raw.Kind() == '"' {
			value, _ = jsontext.AppendUnquote(nil, raw) // bytes that are not UTF-8 are replaced
		}
		if clean := r.Text(string(value)); clean != string(value) {
			end := int(decoder.InputOffset())
			out, _ = jsontext.AppendQuote(append(out, document[done:end-len(raw)]...), clean) // as above
			done = end
		}
	}
}
