package cli

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/protocol"
)

// The words that commands share with the console.
var (
	commanding = display.Commanding
	printable  = display.Printable
	grouped    = display.Grouped
	count      = display.Count
	elapsed    = display.Elapsed
	tokens     = display.Tokens
	dollars    = display.Dollars
	spending   = display.Spending
	dotted     = display.Dotted
)

// printableJSON escapes the same characters in compact JSON, whose value stays as it is.
func printableJSON(data []byte) string {
	var b strings.Builder
	for _, r := range string(data) {
		if commanding(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// oneLine makes text a single line of at most so many columns.
func oneLine(text string, columns int) string {
	// Enough bytes for any script, so that a huge text costs no more than a short one.
	kept := protocol.Cut(text, 16*columns)
	line := strings.Join(strings.Fields(printable(kept)), " ")
	if len(kept) < len(text) {
		line += "…"
	}
	return clip(line, columns)
}

// clip cuts a printable line to so many columns.
func clip(line string, columns int) string {
	if _, rest := splitAt(line, columns); rest == "" {
		return line
	}
	head, _ := splitAt(line, columns-1)
	return head + "…"
}

// splitAt returns what fits in so many columns, which is at least one character, and the rest.
func splitAt(line string, columns int) (head, rest string) {
	rest = line
	for used, state := 0, -1; rest != ""; {
		_, after, width, next := uniseg.FirstGraphemeClusterInString(rest, state)
		if used += width; used > columns && len(rest) < len(line) {
			break
		}
		rest, state = after, next
	}
	return line[:len(line)-len(rest)], rest
}

// rows yields text as printable rows of at most so many columns, broken after a
// space where there is one, each with the line that it is part of. It drops no character.
func rows(text string, columns int) iter.Seq2[string, int] {
	return func(yield func(row string, line int) bool) {
		number := 0
		for line := range strings.Lines(text) {
			rest := strings.ReplaceAll(strings.TrimSuffix(printable(line), "\n"), "\t", "    ")
			for more := true; more; more = rest != "" {
				row, over := splitAt(rest, columns)
				if space := strings.LastIndexByte(row, ' '); over != "" && space > len(row)/2 {
					row = row[:space+1]
				}
				if rest = rest[len(row):]; !yield(row, number) {
					return
				}
			}
			number++
		}
	}
}

func moment(t time.Time) string { return t.Local().Format(time.DateTime) }

// pairs lists a map as KEY=VALUE, sorted.
func pairs[Key ~string, Value string | int](m map[Key]Value) string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		list = append(list, fmt.Sprintf("%s=%v", key, m[key]))
	}
	return strings.Join(list, " ")
}
