package console

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/protocol"
)

// period is a span of time that the overview can show, in equal steps.
type period struct {
	name string
	// by is the grouping of a protocol.StatsRequest, and key and label are layouts of a step's time.
	by, key, label    string
	step              time.Duration
	steps, labelEvery int
}

func periods() []period {
	const day = 24 * time.Hour
	return []period{
		{"24 hours", "hour", time.RFC3339, "15:04", time.Hour, 24, 6},
		{"7 days", "day", time.DateOnly, "Mon", day, 7, 1},
		{"30 days", "day", time.DateOnly, "2 Jan", day, 30, 6},
	}
}

type overviewPage struct {
	frame
	Tabs   []tab
	Agent  string
	Agents []string
	// Since is the start of the period, as a filter takes it.
	Since  string
	Total  totals
	Charts []chart
}

// totals sums up groups of threads.
type totals struct {
	Threads, Failed, Scored int
	Usage                   protocol.Usage
	reasons                 map[host.Reason]int
	scoreSum                float64
}

func sumUp(groups ...protocol.Group) totals {
	t := totals{reasons: map[host.Reason]int{}}
	for _, g := range groups {
		t.Threads, t.Failed, t.Usage = t.Threads+g.Threads, t.Failed+g.Statuses[host.StatusFailed], t.Usage.Add(g.Usage)
		for reason, count := range g.Reasons {
			t.reasons[reason] += count
		}
		if g.Score != nil {
			t.Scored, t.scoreSum = t.Scored+g.Scored, t.scoreSum+*g.Score*float64(g.Scored)
		}
	}
	return t
}

// Score is the mean score.
func (t totals) Score() protocol.MeanScore {
	return protocol.MeanScore{Count: t.Scored, Mean: t.scoreSum / float64(max(t.Scored, 1))}
}

// FailedShare is a percentage.
func (t totals) FailedShare() float64 { return 100 * float64(t.Failed) / float64(max(t.Threads, 1)) }

type reasonCount struct {
	Reason host.Reason
	Count  int
}

// Reasons starts with the most frequent.
func (t totals) Reasons() (list []reasonCount) {
	for _, reason := range slices.Sorted(maps.Keys(t.reasons)) {
		list = append(list, reasonCount{reason, t.reasons[reason]})
	}
	slices.SortStableFunc(list, func(a, b reasonCount) int { return cmp.Compare(b.Count, a.Count) })
	return list
}

func (v *visit) overview() error {
	all := periods()
	p := all[max(slices.IndexFunc(all, func(p period) bool { return p.name == v.word("period") }), 0)]
	start := time.Now().UTC().Truncate(p.step).Add(-time.Duration(p.steps-1) * p.step)
	page := overviewPage{Agent: v.word("agent"), Agents: v.agentNames(), Since: start.Format(time.RFC3339)}
	stats, err := call(v.ctx, v.backend, service.Stats, protocol.StatsRequest{By: p.by, Filter: protocol.Filter{Agent: page.Agent, Since: page.Since}})
	if err != nil {
		return err
	}
	for _, other := range all {
		page.Tabs = append(page.Tabs, tab{other.name, v.listAddress("period", other.name), other == p})
	}
	page.frame, page.Total = v.frame("Overview", "Overview"), sumUp(stats.Groups...)
	page.Slow, page.Charts = true, overviewCharts(p, start, stats.Groups, page.Total.Usage.USD > 0)
	return render(v, http.StatusOK, "overview", page)
}

func overviewCharts(p period, start time.Time, groups []protocol.Group, priced bool) []chart {
	volume, failures := chart{Title: "Threads", Legend: []string{"fine", "failed"}}, chart{Title: "Failures"}
	scores, costs := chart{Title: "Score", Scale: "0 to 1, with a 95% interval"}, chart{Title: "Cost"}
	for i := range p.steps {
		at, t := start.Add(time.Duration(i)*p.step), totals{}
		if found := slices.IndexFunc(groups, func(g protocol.Group) bool { return g.Key == at.Format(p.key) }); found >= 0 {
			t = sumUp(groups[found])
		}
		add := func(c *chart, col column) {
			if col.Value, col.Facts = "", display.Dotted(at.Format(p.label), col.Facts); (p.steps-1-i)%p.labelEvery == p.labelEvery/2 {
				col.Label = at.Format(p.label)
			}
			c.Columns = append(c.Columns, col)
		}
		cost, score := float64(t.Usage.Tokens()), column{}
		if priced {
			cost = t.Usage.USD
		}
		if t.Scored > 0 {
			score = scoreColumn(t.Score().Mean, t.Scored)
		}
		add(&volume, column{Facts: display.Count(t.Threads, "thread"), Parts: []part{{Class: "fine", Height: float64(t.Threads - t.Failed)}, {Class: "failed", Height: float64(t.Failed)}}})
		add(&failures, column{Facts: fmt.Sprintf("%d of %d failed", t.Failed, t.Threads), Parts: []part{{Class: "failed", Height: t.FailedShare()}}})
		add(&scores, score)
		add(&costs, column{Facts: formatCost(cost, priced), Parts: []part{{Class: "cost", Height: cost}}})
	}
	each := map[string]string{"hour": " an hour", "day": " a day"}[p.by]
	volume.Scale = "up to " + display.Grouped(int(volume.highest())) + each
	failures.Scale = fmt.Sprintf("up to %.1f%% of threads", failures.highest())
	costs.Scale = "up to " + formatCost(costs.highest(), priced) + each
	return []chart{volume.layOut(volume.highest()), failures.layOut(failures.highest()), scores.layOut(1), costs.layOut(costs.highest())}
}
