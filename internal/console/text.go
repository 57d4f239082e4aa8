package console

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/protocol"
)

// shownBytes is how much of an output or an event a page holds. A link leads to the rest.
const shownBytes = 4000

func parseTemplates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text": display.Printable, "prose": printableProse, "markdown": markdown, "line": line, "sentence": sentence, "excerpt": excerpt, "diff": parseDiff,
		"count": display.Count, "grouped": display.Grouped, "elapsed": display.Elapsed, "join": strings.Join,
		"tokens": display.Tokens, "dollars": display.Dollars, "price": price, "spending": display.Spending, "bytes": humanize.Bytes, "score": display.Score,
		"awaited": awaited, "label": formatLabel, "versionAddress": versionAddress,
		"percent": func(share float64) string { return strconv.FormatFloat(share, 'f', 2, 64) + "%" },
		"iso":     func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	}).ParseFS(files, "pages/*.html"))
}

// versionAddress names the orchestrator only for version 0, which they all have.
func versionAddress(v protocol.Version) string {
	if v.Version == 0 && v.Orchestrator != protocol.MainOrchestrator {
		return "/versions/0?name=" + v.Orchestrator
	}
	return fmt.Sprint("/versions/", v.Version)
}

// line is the start of a text, for a place that has room for one line, and sentence for one that has room for a few.
func line(text string) string     { return flattened(text, protocol.PreviewBytes) }
func sentence(text string) string { return flattened(text, 3*protocol.PreviewBytes) }

func flattened(text string, bytes int) string {
	kept := protocol.Cut(text, bytes)
	if len(kept) < len(text) {
		kept += "…"
	}
	return strings.Join(strings.Fields(printableProse(kept)), " ")
}

// capitalised takes text that starts with one of skein's own words, which are ASCII.
func capitalised(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// passage is a text as a page shows it.
type passage struct {
	Text     string
	Markdown bool
	// Whole is the address of all of it, if this is only a part.
	Whole string
}

func excerpt(whole, text string) passage { return cutPassage(whole, text, shownBytes) }

func cutPassage(whole, text string, bytes int) passage {
	kept := protocol.Cut(text, bytes)
	p := passage{Text: strings.Trim(kept, "\r\n")}
	if len(kept) < len(text) {
		p.Whole = whole
	}
	return p
}
