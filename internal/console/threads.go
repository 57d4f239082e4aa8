package console

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

const threadsPerPage = 50

type threadsPage struct {
	frame
	Threads  []protocol.Thread
	Filter   protocol.Filter
	Label    string
	Filtered bool
	Tabs     []tab
	Reasons  []host.Reason
	Agents   []string
	// Newest and Older are addresses, or "" where there is no such page.
	Newest, Older string
}

type tab struct {
	Name, Address string
	Current       bool
}

func (v *visit) threads() error {
	labels, err := parseLabels(v.word("label"))
	if err != nil {
		return err
	}
	filter := protocol.Filter{
		Status: host.Status(v.word("status")), Reason: host.Reason(v.word("reason")), Agent: v.word("agent"), Labels: labels,
		Parent: v.word("parent"), Since: v.word("since"), Until: v.word("until"), Cursor: v.word("cursor"), Limit: threadsPerPage,
	}
	if text := v.word("score_below"); text != "" {
		below, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return protocol.ErrInvalid.Errorf("the score %.40q is not a number; write one such as 0.5", text)
		}
		filter.ScoreBelow = &below
	}
	found, err := call(v.ctx, v.backend, service.Threads, filter)
	if err != nil {
		return err
	}
	page := threadsPage{
		frame: v.frame("threads", "Threads"), Threads: found.Threads, Filter: filter, Label: v.word("label"), Reasons: protocol.Reasons(), Agents: slices.Sorted(maps.Keys(v.Config().Agents)),
		Filtered: v.listAddress("cursor", "") != "/", Tabs: []tab{{"all", v.listAddress("status", ""), filter.Status == ""}},
	}
	for _, status := range protocol.Statuses() {
		page.Tabs = append(page.Tabs, tab{string(status), v.listAddress("status", string(status)), status == filter.Status})
	}
	if filter.Cursor != "" {
		page.Newest = v.listAddress("cursor", "")
	}
	if found.Cursor != "" {
		page.Older = v.listAddress("cursor", found.Cursor)
	}
	return render(v, http.StatusOK, "threads", page)
}

// listAddress is this list's first page, with one parameter changed.
func (v *visit) listAddress(name, value string) string {
	query := v.r.URL.Query()
	query.Del("cursor")
	query.Set(name, value)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return (&url.URL{Path: v.r.URL.Path, RawQuery: query.Encode()}).String()
}

// parseLabels reads KEY=VALUE pairs with commas between them. A comma that no pair follows is part of a value.
func parseLabels(text string) (map[string]string, error) {
	if text == "" {
		return nil, nil
	}
	labels, last := map[string]string{}, ""
	for part := range strings.SplitSeq(text, ",") {
		key, value, found := strings.Cut(part, "=")
		switch {
		case found:
			last = strings.TrimSpace(key)
			labels[last] = strings.TrimSpace(value)
		case last == "":
			return nil, protocol.ErrInvalid.Errorf("the label %.40q is not KEY=VALUE", part)
		default:
			labels[last] += "," + part
		}
	}
	return labels, nil
}

func (v *visit) submit() error {
	labels, err := parseLabels(v.word("labels"))
	if err != nil {
		return err
	}
	thread, err := call(v.ctx, v.backend, service.Submit, protocol.Goal{ID: v.idempotencyKey(), Text: v.text("goal"), Agent: v.word("agent"), Labels: labels})
	if err != nil {
		return err
	}
	return v.redirect("/threads/" + thread.ID)
}
