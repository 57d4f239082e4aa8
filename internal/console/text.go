package console

import (
	"html/template"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/internal/text/narration"
	"github.com/skein/skein/protocol"
)

// shownBytes is how much of one text a page holds. A link leads to the rest.
const shownBytes = 4000

func parseTemplates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text": display.Printable, "line": line, "excerpt": excerpt, "diff": diffLines,
		"count": display.Count, "grouped": display.Grouped, "elapsed": display.Elapsed,
		"tokens": display.Tokens, "dollars": display.Dollars, "spending": display.Spending, "bytes": humanize.Bytes, "score": display.Score,
		"awaited": narration.Awaited,
		"percent": func(share float64) string { return strconv.FormatFloat(share, 'f', 2, 64) + "%" },
		"iso":     func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	}).ParseFS(files, "pages/*.html"))
}

// line is the start of a text, for a place that has room for one line.
func line(text string) string {
	kept := protocol.Cut(text, protocol.PreviewBytes)
	if len(kept) < len(text) {
		kept += "…"
	}
	return strings.Join(strings.Fields(display.Printable(kept)), " ")
}

// capitalised takes text that starts with one of skein's own words, which are ASCII.
func capitalised(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// passage is a text as a page shows it.
type passage struct {
	Text string
	// Whole is the address of all of it, if this is only a part.
	Whole string
}

func excerpt(whole, text string) passage {
	kept := protocol.Cut(text, shownBytes)
	p := passage{Text: strings.Trim(display.Printable(kept), "\n")}
	if len(kept) < len(text) {
		p.Whole = whole
	}
	return p
}

// indented lays JSON out and changes none of its tokens. A model's arguments may be no JSON, and then stay as they are.
func indented(json string) string {
	value := jsontext.Value(json)
	if value.Indent(jsontext.WithIndent("  ")) != nil {
		return json
	}
	return string(value)
}

// diffLine has a Kind of "add", "del", "hunk", "file" or "".
type diffLine struct{ Kind, Text string }

// diffLines colours the hunks of a unified diff. Text before the first, such as a preview that is no diff, stays plain.
func diffLines(diff string) []diffLine {
	var lines []diffLine
	texts := strings.Split(strings.TrimSuffix(display.Printable(diff), "\n"), "\n")
	heading := func(i int) bool {
		return i >= 0 && i+2 < len(texts) && strings.HasPrefix(texts[i], "--- ") && strings.HasPrefix(texts[i+1], "+++ ") && strings.HasPrefix(texts[i+2], "@@ ")
	}
	inHunk := false
	for i, text := range texts {
		kind := ""
		switch {
		case heading(i) || heading(i-1):
			kind = "file"
		case strings.HasPrefix(text, "@@ "):
			kind, inHunk = "hunk", true
		case inHunk && strings.HasPrefix(text, "+"):
			kind = "add"
		case inHunk && strings.HasPrefix(text, "-"):
			kind = "del"
		}
		lines = append(lines, diffLine{kind, text})
	}
	return lines
}
