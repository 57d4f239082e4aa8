package protocol

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/host"
)

// Filter selects the threads that match every field that is set.
type Filter struct {
	Status host.Status       `json:"status,omitzero"`
	Reason host.Reason       `json:"reason,omitzero"`
	Agent  string            `json:"agent,omitzero"`
	Labels map[string]string `json:"labels,omitempty"`
	Parent string            `json:"parent,omitzero"`
	Owner  string            `json:"owner,omitzero"`
	// ForkOf selects the forks of a thread.
	ForkOf string `json:"fork_of,omitzero"`
	// Agents, if not nil, selects the threads of any of these. The node sets it from the caller's key.
	Agents []string `json:"-"`
	// WaitingFor selects the threads that wait for this.
	WaitingFor WaitKind `json:"waiting_for,omitzero"`
	// ScoreBelow selects threads whose latest answer has a score under it.
	ScoreBelow *float64 `json:"score_below,omitzero"`
	// Evaluation selects the runs that the evaluation with this id started, or with AnyEvaluation those of
	// all. Without it, such runs match only by Parent.
	Evaluation string `json:"evaluation,omitzero"`
	// Since and Until bound the time of creation. Each is a time
	// ("2027-01-31T09:00:00Z"), a day in UTC ("2027-01-31") or an age ("24h").
	Since string `json:"since,omitzero"`
	Until string `json:"until,omitzero"`
	// EndedSince and EndedUntil, in the same forms, select threads that have ended, by when they last did.
	EndedSince string `json:"ended_since,omitzero"`
	EndedUntil string `json:"ended_until,omitzero"`
	// Search holds words, each of which must occur in the goal or in the answer, in any case. The first 64 KiB of each are searched.
	Search string `json:"search,omitzero"`
	// Limit is 100 by default. A page holds at most MaxPage.
	Limit int `json:"limit,omitzero"`
	// Cursor is that of the page before.
	Cursor string `json:"cursor,omitzero"`
}

// ThreadPage holds threads, newest first. In a page, a goal, answer or detail is
// cut to PreviewBytes and output and approvals' arguments are left out.
type ThreadPage struct {
	Threads []Thread `json:"threads"`
	// Cursor is empty on the last page.
	Cursor string `json:"cursor,omitzero"`
}

// PreviewBytes is how much of a text a ThreadPage holds.
const PreviewBytes = 200

// MaxSearchBytes limits Filter.Search.
const MaxSearchBytes = 1024

// SearchedBytes is how much of a goal, and of an answer, Filter.Search covers.
const SearchedBytes = 64 << 10

// ApprovalFilter selects the approvals of the threads that match a Filter, whose Status is ignored.
type ApprovalFilter struct {
	Filter
	// Action selects the calls of one action.
	Action string `json:"action,omitzero"`
	// OldestFirst starts with the call that has waited longest, and not with the newest thread.
	OldestFirst bool `json:"oldest_first,omitzero"`
}

// ApprovalPage holds a page of the calls that wait.
type ApprovalPage struct {
	Approvals []Approval `json:"approvals"`
	Cursor    string     `json:"cursor,omitzero"`
	// Total counts the approvals of all pages. It is set only with OldestFirst.
	Total int `json:"total,omitzero"`
}

// Statuses lists every status.
func Statuses() []host.Status {
	return []host.Status{
		host.StatusCreated, host.StatusRunning, host.StatusWaiting, host.StatusSuspended,
		host.StatusCompleted, host.StatusStopped, host.StatusFailed,
	}
}

// Reasons lists every reason for a failure.
func Reasons() []host.Reason {
	return []host.Reason{
		host.ReasonIterationLimit, host.ReasonWallClockLimit, host.ReasonTokenBudget, host.ReasonCostBudget,
		host.ReasonNoProgress, host.ReasonCodeErrors, host.ReasonActionErrors, host.ReasonInvalidGoal,
		host.ReasonInvalidOutput, host.ReasonModelUnavailable, host.ReasonModelAuth, host.ReasonModelError,
		host.ReasonOrchestratorError, host.ReasonPlannerContract, host.ReasonCheckpointFailed,
		host.ReasonHostUnavailable, host.ReasonGaveUp,
	}
}

// Validate refuses a filter that could only match nothing by mistake.
func (f Filter) Validate() error {
	switch {
	case f.Status != "" && !slices.Contains(Statuses(), f.Status):
		return ErrInvalid.Errorf("unknown status %.40q; use one of %v", f.Status, Statuses())
	case f.Reason != "" && !slices.Contains(Reasons(), f.Reason):
		return ErrInvalid.Errorf("unknown reason %.40q; use one of %v", f.Reason, Reasons())
	case f.WaitingFor != "" && !slices.Contains(WaitKinds(), f.WaitingFor):
		return ErrInvalid.Errorf("a thread cannot wait for %.40q; use one of %v", f.WaitingFor, WaitKinds())
	case f.ScoreBelow != nil && (*f.ScoreBelow < 0 || math.IsNaN(*f.ScoreBelow) || math.IsInf(*f.ScoreBelow, 0)):
		return ErrInvalid.Errorf("cannot look for scores below %v; they are from 0 to 1, so try 0.5", *f.ScoreBelow)
	case f.Limit < 0:
		return ErrInvalid.Errorf("the limit %d is negative", f.Limit)
	case len(f.Search) > MaxSearchBytes:
		return ErrTooLarge.Errorf("the words to search for have %d bytes, and the limit is %d", len(f.Search), MaxSearchBytes)
	}
	if err := cmp.Or(checkPeriod("", f.Since, f.Until), checkPeriod("ended_", f.EndedSince, f.EndedUntil)); err != nil {
		return err
	}
	for _, id := range []string{f.Parent, f.ForkOf} {
		if err := CheckID(id); id != "" && err != nil {
			return err
		}
	}
	return cmp.Or(CheckOwner(f.Owner), CheckLabels(f.Labels))
}

// Period returns the bounds that Since and Until set, each zero if it is not set. If Until is a day, that day is included.
func (f Filter) Period(now time.Time) (since, until time.Time, err error) {
	return period("", f.Since, f.Until, now)
}

// EndedPeriod is Period for EndedSince and EndedUntil.
func (f Filter) EndedPeriod(now time.Time) (since, until time.Time, err error) {
	return period("ended_", f.EndedSince, f.EndedUntil, now)
}

// period reads the fields whose names are prefix with "since" and "until".
func period(prefix, from, to string, now time.Time) (since, until time.Time, err error) {
	if since, err = moment(prefix+"since", from, now, 0); err != nil {
		return since, until, err
	}
	until, err = moment(prefix+"until", to, now, 24*time.Hour)
	return since, until, err
}

func checkPeriod(prefix, from, to string) error {
	since, until, err := period(prefix, from, to, time.Now())
	// An age, or a day such as "today", moves with the clock. So it may pass a bound of another form without the filter being wrong.
	sameForm := isAge(from) == isAge(to) && (daysBack(from) < 0) == (daysBack(to) < 0)
	if err == nil && from != "" && to != "" && sameForm && since.After(until) {
		return ErrInvalid.Errorf("%ssince (%s) is later than %suntil (%s); swap them", prefix, from, prefix, to)
	}
	return err
}

func isAge(text string) bool {
	_, ok := parseAge(text)
	return ok
}

// parseAge also reads "2 Days ago", "an hour ago" and "last hour". A final "M" stays as it is, and is refused, since it may mean months.
func parseAge(text string) (age Duration, ok bool) {
	if !strings.HasSuffix(text, "M") {
		text = strings.ToLower(text)
	}
	text = strings.TrimSuffix(text, " ago")
	for _, word := range [...]string{"last ", "past ", "a ", "an "} {
		text = strings.TrimPrefix(text, word)
	}
	ok = age.UnmarshalText([]byte(text)) == nil || slices.Contains([]string{"minute", "hour", "day", "week"}, text) && age.UnmarshalText([]byte("1"+text)) == nil
	return age, ok
}

// daysBack is 0 for "today", 1 for "yesterday" and otherwise -1.
func daysBack(text string) int {
	return slices.Index([]string{"today", "yesterday"}, strings.ToLower(text))
}

func moment(field, text string, now time.Time, intoDay time.Duration) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	if back := daysBack(text); back >= 0 {
		text = now.UTC().AddDate(0, 0, -back).Format(time.DateOnly)
	}
	if t, err := time.Parse(time.DateOnly, text); err == nil {
		return t.Add(intoDay), nil
	}
	age, ok := parseAge(text)
	if !ok {
		return time.Time{}, ErrInvalid.Errorf(`%s: %.40q is not an age ("24h"), a day ("2027-01-31") or a time ("2027-01-31T09:00:00Z")`, field, text)
	}
	return now.Add(-time.Duration(age)), nil
}

// StatsRequest groups the threads that match a filter, whose Limit and Cursor are ignored.
type StatsRequest struct {
	// By is "agent" (the default), "version", "hour", "day" or "label:KEY". Hours and days are those of the threads'
	// creation, in UTC, with keys like "2027-01-31T09:00:00Z" and "2027-01-31". One without threads has no group.
	By     string `json:"by,omitzero"`
	Filter Filter `json:"filter,omitzero"`
}

// Validate refuses an unknown grouping, and what Filter.Validate does.
func (r StatsRequest) Validate() error {
	if key, isLabel := strings.CutPrefix(r.By, "label:"); isLabel {
		return cmp.Or(CheckLabels(map[string]string{key: ""}), r.Filter.Validate())
	}
	if !slices.Contains([]string{"", "agent", "version", "hour", "day"}, r.By) {
		return ErrInvalid.Errorf(`cannot group by %.40q; use "agent", "version", "hour", "day" or "label:KEY"`, r.By)
	}
	return r.Filter.Validate()
}

// Stats holds groups, sorted by key.
type Stats struct {
	Groups []Group `json:"groups"`
}

// Group sums up threads that share a key.
type Group struct {
	Key      string              `json:"key"`
	Threads  int                 `json:"threads"`
	Statuses map[host.Status]int `json:"statuses"`
	Reasons  map[host.Reason]int `json:"reasons"`
	Usage    Usage               `json:"usage"`
	// Score is the mean of the Scored threads' scores, or nil if there are none.
	Score  *float64 `json:"score,omitzero"`
	Scored int      `json:"scored"`
}
