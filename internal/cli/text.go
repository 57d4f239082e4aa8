package cli

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/rivo/uniseg"

	"github.com/skein/skein/protocol"
)

// commanding reports whether a terminal would obey a character instead of showing it.
func commanding(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable spells out what a terminal would obey, and bytes that are not UTF-8.
func printable(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if utf8.ValidString(text) && !strings.ContainsFunc(text, commanding) {
		return text
	}
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if commanding(r) || r == utf8.RuneError && size == 1 {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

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

func grouped(n int) string { return humanize.Comma(int64(n)) }

func count(n int, noun string) string {
	return grouped(n) + " " + english.PluralWord(n, noun, "")
}

func elapsed(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return protocol.Duration(d.Round(time.Second)).String()
}

func moment(t time.Time) string { return t.Local().Format(time.DateTime) }

func tokens(usage protocol.Usage) string {
	if usage.Estimated {
		return "~" + grouped(usage.Tokens())
	}
	return grouped(usage.Tokens())
}

// dollars is empty for no cost, since that is also what an unknown price gives.
func dollars(usage protocol.Usage) string {
	switch {
	case usage.USD == 0:
		return ""
	case usage.USD < 0.0001:
		return "<$0.0001"
	case usage.USD < 1:
		return fmt.Sprintf("$%.4f", usage.USD)
	}
	return fmt.Sprintf("$%.2f", usage.USD)
}

func spending(usage protocol.Usage) string {
	if usage.Tokens() == 0 {
		return ""
	}
	return dotted(tokens(usage)+" tokens", dollars(usage))
}

// dotted joins the parts that are not empty.
func dotted(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}

// pairs lists a map as KEY=VALUE, sorted.
func pairs[Key ~string, Value string | int](m map[Key]Value) string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		list = append(list, fmt.Sprintf("%s=%v", key, m[key]))
	}
	return strings.Join(list, " ")
}
