package cli

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"pgregory.net/rapid"

	"github.com/skein/skein/protocol"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"café 日本語 👩‍🔬\tok\n":    "café 日本語 👩‍🔬\tok\n",
		"a\r\nb\rc":             "a\nb\\rc",
		"\x1b]0;title\a\x1b[2J": `\x1b]0;title\a\x1b[2J`,
		"\u009b31m\x7f\x9b":     `\u009b31m\x7f\x9b`,
		"gpj.\u202eexe\u2066":   `gpj.\u202eexe\u2066`,
	} {
		if got := printable(text); got != want {
			t.Errorf("printable(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestAnyTextStaysText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", " ", "\n", "\r", "\t", "\x1b", "\x00", "\x7f", "\u009b", "\u202e", "\u2028", "日", "e\u0301", `"`, `\`})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), "")
		columns := rapid.IntRange(3, 20).Draw(t, "columns")
		line, encoded := oneLine(text+"\xff", columns), printableJSON(protocol.Marshal(text))
		for _, shown := range []string{printable(text), line, encoded} {
			if !utf8.ValidString(shown) || strings.ContainsAny(shown, "\r\x1b\x00\x7f\u009b\u202e\u2028") {
				t.Fatalf("%q is shown as %q", text, shown)
			}
		}
		if strings.Contains(line, "\n") || uniseg.StringWidth(line) > columns {
			t.Fatalf("%q is not one line of %d columns", line, columns)
		}
		var joined string
		for row := range rows(text, columns) {
			if joined += row; uniseg.StringWidth(row) > columns {
				t.Fatalf("the row %q is over %d columns", row, columns)
			}
		}
		if want := strings.NewReplacer("\n", "", "\t", "    ").Replace(printable(text)); joined != want {
			t.Fatalf("the rows hold %q, not %q", joined, want)
		}
		var decoded string
		if err := protocol.Unmarshal([]byte(encoded), &decoded); err != nil || decoded != text {
			t.Fatalf("%s reads back as %q, %v", encoded, decoded, err)
		}
	})
}

func TestSuggestionsCanBePasted(t *testing.T) {
	a := &app{typed: []string{"--data", "it's here"}}
	for id, want := range map[string]string{
		"a":  `skein resume a --data 'it'\''s here'`,
		"-a": `skein resume --data 'it'\''s here' -- -a`,
	} {
		if got := a.suggest("resume", id); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
