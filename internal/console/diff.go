package console

import (
	"strings"

	"github.com/skein/skein/internal/text/display"
)

// diff is a unified diff, with the prose that a preview may have before and after it.
type diff struct {
	Before, After  string
	Lines          []diffLine
	Added, Removed int
}

// diffLine has a Kind of "add", "del", "hunk", "file" or "".
type diffLine struct{ Kind, Text string }

// parseDiff puts all of a text that has no diff in Before.
func parseDiff(text string) diff {
	lines := strings.Split(strings.TrimSuffix(display.Printable(text), "\n"), "\n")
	start := 0
	for start < len(lines) && !startsFile(lines[start:]) {
		start++
	}
	d := diff{Before: strings.TrimSpace(strings.Join(lines[:start], "\n"))}
	for i := start; i < len(lines); i++ {
		line, kind := lines[i], ""
		switch {
		case startsFile(lines[i:]) || i > start && startsFile(lines[i-1:]):
			kind = "file"
		case strings.HasPrefix(line, "@@ "):
			kind = "hunk"
		case strings.HasPrefix(line, "+"):
			kind = "add"
			d.Added++
		case strings.HasPrefix(line, "-"):
			kind = "del"
			d.Removed++
		case line != "" && line[0] != ' ' && line[0] != '\\':
			d.After = strings.Join(lines[i:], "\n")
			return d
		}
		d.Lines = append(d.Lines, diffLine{kind, line})
	}
	return d
}

func startsFile(lines []string) bool {
	return len(lines) > 2 && strings.HasPrefix(lines[0], "--- ") && strings.HasPrefix(lines[1], "+++ ") && strings.HasPrefix(lines[2], "@@ ")
}
