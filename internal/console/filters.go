package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// filterForm is what a visitor typed to narrow a list.
type filterForm struct {
	url.Values
	Agents []string
	// Problem says why the filter cannot be used.
	Problem string
	// Active says that some field is set.
	Active bool
	// First and Next are addresses, or "" where there is no such page.
	First, Next string
}

// readFilter returns the filter that the address asks for.
func (v *visit) readFilter() (filter protocol.Filter, err error) {
	filter = protocol.Filter{
		Status: host.Status(v.word("status")), Reason: host.Reason(v.word("reason")), WaitingFor: protocol.WaitKind(v.word("waiting_for")),
		Agent: v.word("agent"), Parent: v.word("parent"), ForkOf: v.word("fork_of"), Search: v.word("search"), Cursor: v.word("cursor"),
	}
	if v.filtersByEnd() {
		filter.EndedSince, filter.EndedUntil = v.word("since"), v.word("until")
	} else {
		filter.Since, filter.Until = v.word("since"), v.word("until")
	}
	if text := v.word("score_below"); text != "" {
		if filter.ScoreBelow, err = decimal(text); err != nil {
			return filter, err
		}
	}
	filter.Labels, err = parseLabels(v.word("label"))
	return filter, err
}

// filtersByEnd reports whether "since" and "until" are about when threads ended. Among threads that have ended, they are by default.
func (v *visit) filtersByEnd() bool { return cmp.Or(v.word("time"), v.defaultTime()) == "ended" }

func (v *visit) defaultTime() string {
	if host.Status(v.word("status")).Final() || v.word("reason") != "" {
		return "ended"
	}
	return "started"
}

// listFiltered calls list with the address's filter, and returns the form to show and the page's status.
// A filter that cannot be used is no error: the form keeps what was typed, and says why.
func (v *visit) listFiltered(list func(protocol.Filter) (found int, cursor string, err error)) (form filterForm, status int, err error) {
	form = filterForm{Values: v.r.Form, Agents: v.agentNames(), Active: v.listAddress("cursor", "") != v.r.URL.Path}
	var found int
	var cursor string
	filter, err := v.readFilter()
	if err == nil {
		found, cursor, err = list(filter)
	}
	if key, value, _ := strings.Cut(v.word("label"), "="); err == nil && found == 0 && len(filter.Labels) > 1 {
		// What reads as several labels may be one, whose value holds "=".
		if filter.Labels = map[string]string{key: value}; protocol.CheckLabels(filter.Labels) == nil {
			_, cursor, err = list(filter)
		}
	}
	if isInputError(err) {
		form.Problem = err.Error()
		return form, statusOf(err), nil
	}
	if filter.Cursor != "" {
		form.First = v.listAddress("cursor", "")
	}
	if cursor != "" {
		form.Next = v.listAddress("cursor", cursor)
	}
	return form, http.StatusOK, err
}

func (v *visit) agentNames() []string { return slices.Sorted(maps.Keys(v.Config().Agents)) }

// listAddress is this list's first page, with one parameter changed.
func (v *visit) listAddress(name, value string) string {
	query := v.r.URL.Query()
	query.Del("cursor")
	query.Del("decided")
	query.Set(name, value)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return (&url.URL{Path: v.r.URL.Path, RawQuery: query.Encode()}).String()
}

// decimal reads a score, with a point or a comma.
func decimal(text string) (*float64, error) {
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil {
		return nil, protocol.ErrInvalid.Errorf("the score %.40q is not a number; write one such as 0.5", text)
	}
	return &value, nil
}

var (
	nextLabel   = regexp.MustCompile(`[\s,]+[^\s,="]+\s*=`)
	plainInList = regexp.MustCompile(`^[^\s\pZ\pC,="]+$`)
)

// parseLabels reads KEY=VALUE pairs with spaces or commas between them. A value ends at the next pair, unless it is in double quotes.
func parseLabels(text string) (map[string]string, error) {
	var labels map[string]string
	for text != "" {
		key, rest := cutQuoted(text, func(text string) int { return strings.Index(text, "=") })
		rest, found := strings.CutPrefix(strings.TrimSpace(rest), "=")
		if !found {
			return nil, protocol.ErrInvalid.Errorf("the label %.40q is not KEY=VALUE", text)
		}
		if _, twice := labels[key]; twice {
			return nil, protocol.ErrInvalid.Errorf("the label %.40q is given twice; a thread has one value for a key", key)
		}
		if labels == nil {
			labels = map[string]string{}
		}
		labels[key], text = cutQuoted(rest, func(text string) int { return append(nextLabel.FindStringIndex(text), -1)[0] })
		text = strings.TrimLeft(text, ", \t")
	}
	return labels, nil
}

// cutQuoted takes a quoted string from the start of text, or else all up to where end says, which is -1 for no end.
func cutQuoted(text string, end func(string) int) (value, rest string) {
	trimmed := strings.TrimSpace(text)
	if quoted, err := strconv.QuotedPrefix(trimmed); err == nil && quoted[0] == '"' {
		value, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
		return value, trimmed[len(quoted):]
	}
	if at := end(text); at >= 0 {
		return strings.TrimSpace(text[:at]), text[at:]
	}
	return trimmed, ""
}

// formatLabel writes a label so that parseLabels reads it back.
func formatLabel(key, value string) string {
	quoted := func(text string) string {
		if plainInList.MatchString(text) {
			return text
		}
		return strconv.Quote(text)
	}
	return quoted(key) + "=" + quoted(value)
}
