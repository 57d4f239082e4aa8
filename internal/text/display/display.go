// Package display puts text, amounts and differences in the words that people
// read, so that the command line and the console say them alike. It prints nothing.
package display

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/skein/skein/protocol"
)

// Commanding reports whether a terminal would obey a character instead of showing it.
func Commanding(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Printable spells out what a terminal would obey, and bytes that are not UTF-8.
func Printable(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if utf8.ValidString(text) && !strings.ContainsFunc(text, Commanding) {
		return text
	}
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if Commanding(r) || r == utf8.RuneError && size == 1 {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

// Grouped writes a number with commas between its thousands.
func Grouped(n int) string { return humanize.Comma(int64(n)) }

// Count writes a number of things, such as "2 turns".
func Count(n int, noun string) string {
	return Grouped(n) + " " + english.PluralWord(n, noun, "")
}

// Elapsed writes a length of time, as exactly as matters.
func Elapsed(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return protocol.Duration(d.Round(time.Second)).String()
}

// Tokens writes how many tokens were used, marked if that is an estimate.
func Tokens(usage protocol.Usage) string {
	if usage.Estimated {
		return "~" + Grouped(usage.Tokens())
	}
	return Grouped(usage.Tokens())
}

// Dollars writes a cost, or says that it is not known. It is empty for no cost.
func Dollars(usage protocol.Usage) string {
	switch {
	case usage.Unpriced && usage.USD == 0:
		return "unknown"
	case usage.Unpriced:
		return Dollars(protocol.Usage{USD: usage.USD}) + " + unknown"
	case usage.USD == 0:
		return ""
	case usage.USD < 0.0001:
		return "<$0.0001"
	case usage.USD < 1:
		return fmt.Sprintf("$%.4f", usage.USD)
	}
	return fmt.Sprintf("$%.2f", usage.USD)
}

// Spending writes tokens and cost, or nothing if there were none.
func Spending(usage protocol.Usage) string {
	if usage.Tokens() == 0 {
		return ""
	}
	if usage.Unpriced && usage.USD == 0 {
		return Dotted(Tokens(usage)+" tokens", "price unknown")
	}
	return Dotted(Tokens(usage)+" tokens", Dollars(usage))
}

// Dotted joins the parts that are not empty.
func Dotted(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}
