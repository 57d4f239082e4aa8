package rt

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// scalars reports whether fmt itself prints every argument rightly and with no address.
func scalars(a []any) bool {
	for _, x := range a {
		if kind := reflect.ValueOf(x).Kind(); kind > reflect.Float64 && kind != reflect.String {
			return false
		}
	}
	return true
}

// Sprint is fmt.Sprint.
func Sprint(a ...any) string {
	var p printer
	wasString := false
	for i, x := range a {
		isString := reflect.ValueOf(Unbox(x)).Kind() == reflect.String
		if i > 0 && !isString && !wasString {
			p.WriteByte(' ')
		}
		p.argument(directive{verb: 'v'}, x)
		wasString = isString
	}
	return p.String()
}

func sprintln(a ...any) string {
	var p printer
	for i, x := range a {
		if i > 0 {
			p.WriteByte(' ')
		}
		p.argument(directive{verb: 'v'}, x)
	}
	p.WriteByte('\n')
	return p.String()
}

// Sprintf is fmt.Sprintf.
func Sprintf(format string, a ...any) string {
	if scalars(a) {
		return fmt.Sprintf(format, a...)
	}
	f := formatter{rest: format, arguments: a}
	return f.run()
}

func errorf(format string, a ...any) error {
	f := formatter{rest: format, arguments: a, wraps: true}
	text := f.run()
	slices.Sort(f.wrapped)
	// Only fmt can make its kinds of error. Verbs of no width wrap without adding to the text.
	format, arguments := "%s", []any{text}
	for _, i := range slices.Compact(f.wrapped) {
		format, arguments = format+"%.0w", append(arguments, a[i])
	}
	if len(arguments) == 1 {
		return errors.New(text)
	}
	return fmt.Errorf(format, arguments...)
}

// Format prints nothing, so that errorf can wrap the error without calling its Error method again.
func (errorBox) Format(fmt.State, rune) {}

// formatter reads a format as fmt does, mistakes included.
type formatter struct {
	printer
	rest      string
	arguments []any
	next      int
	reordered bool
	badIndex  bool
	wraps     bool
	wrapped   []int
}

func (f *formatter) run() string {
	for {
		text, rest, found := strings.Cut(f.rest, "%")
		f.WriteString(text)
		if !found {
			break
		}
		f.rest = rest
		f.directive()
	}
	if !f.reordered && f.next < len(f.arguments) {
		f.WriteString("%!(EXTRA ")
		for i, x := range f.arguments[f.next:] {
			if i > 0 {
				f.WriteString(", ")
			}
			if x != nil {
				f.WriteString(typeName(x) + "=")
			}
			f.argument(directive{verb: 'v'}, x)
		}
		f.WriteByte(')')
	}
	return f.String()
}

func (f *formatter) directive() {
	f.badIndex = false
	d := directive{flags: f.span("#0+- ")}
	indexed := f.index()
	if f.take("*") {
		width, ok := f.star()
		if !ok {
			f.WriteString("%!(BADWIDTH)")
		} else if width != 0 {
			d.size = strconv.Itoa(width)
		}
		indexed = false
	} else if d.size = f.span("0123456789"); d.size != "" && indexed {
		f.badIndex = true
	}
	if len(f.rest) > 1 && f.take(".") {
		f.badIndex = f.badIndex || indexed
		if indexed = f.index(); !f.take("*") {
			d.size += "." + f.span("0123456789")
		} else if precision, ok := f.star(); ok && precision >= 0 {
			d.size, indexed = d.size+"."+strconv.Itoa(precision), false
		} else {
			f.WriteString("%!(BADPREC)")
			indexed = false
		}
	}
	if !indexed {
		f.index()
	}
	if f.rest == "" {
		f.WriteString("%!(NOVERB)")
		return
	}
	var size int
	d.verb, size = utf8.DecodeRuneInString(f.rest)
	f.rest = f.rest[size:]
	f.apply(d)
}

func (f *formatter) apply(d directive) {
	switch {
	case d.verb == '%':
		f.WriteByte('%')
	case f.badIndex:
		fmt.Fprintf(f, "%%!%c(BADINDEX)", d.verb)
	case f.next >= len(f.arguments):
		fmt.Fprintf(f, "%%!%c(MISSING)", d.verb)
	default:
		x := f.arguments[f.next]
		if _, isError := x.(error); isError && f.wraps && d.verb == 'w' {
			d.verb, f.wrapped = 'v', append(f.wrapped, f.next)
		}
		f.argument(d, x)
		f.next++
	}
}

func (f *formatter) take(prefix string) (found bool) {
	f.rest, found = strings.CutPrefix(f.rest, prefix)
	return found
}

func (f *formatter) span(characters string) string {
	whole := f.rest
	f.rest = strings.TrimLeft(whole, characters)
	return whole[:len(whole)-len(f.rest)]
}

// index reads an argument's number, such as [2], and reports whether there was one.
func (f *formatter) index() bool {
	if !f.take("[") {
		return false
	}
	f.reordered = true
	digits, rest, closed := strings.Cut(f.rest, "]")
	if closed {
		f.rest = rest
	}
	n, err := strconv.ParseUint(digits, 10, 20)
	if closed && err == nil && n >= 1 && int(n) <= len(f.arguments) {
		f.next = int(n) - 1
	} else {
		f.badIndex = true
	}
	return closed && err == nil
}

// star takes a width or precision from the arguments.
func (f *formatter) star() (int, bool) {
	const limit = 1e6
	if f.next >= len(f.arguments) {
		return 0, false
	}
	v := reflect.ValueOf(Unbox(f.arguments[f.next]))
	f.next++
	switch {
	case v.CanInt():
		return int(v.Int()), v.Int() >= -limit && v.Int() <= limit
	case v.CanUint():
		return int(v.Uint()), v.Uint() <= limit
	}
	return 0, false
}
