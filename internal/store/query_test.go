package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

func TestQueries(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	s, p := r.own(0)
	const total = 2148
	id := func(i int) string { return fmt.Sprintf("t%04d", i) }
	state := func(i int) protocol.Thread {
		thread := protocol.Thread{
			Status: host.StatusCompleted, Agent: fmt.Sprint("a", i%2), Version: 9 + i%2, Usage: protocol.Usage{InputTokens: 1},
			CreatedAt: day.Add(time.Duration(i/3) * 3 * time.Minute), Labels: map[string]string{"k": fmt.Sprint(i % 5), "empty": ""},
		}
		thread.Goal, thread.Answer, thread.EndedAt = fmt.Sprintf("Refund Élan%d", i%7), fmt.Sprintf("done%d.", i%3), day.Add(time.Duration(total-i)*time.Hour)
		if i%50 == 1 {
			thread.Goal += strings.Repeat(" and so on", 100) + " 漢字"
			thread.Answer += strings.Repeat("\nA line.", 8000) + fmt.Sprintf(" Zebra%d.", i%3) + strings.Repeat(" ", 2000) + "beyond"
		}
		if i%100 == 0 {
			thread.Status, thread.Reason, thread.Parent, thread.Labels = host.StatusFailed, host.ReasonGaveUp, "mother", nil
		}
		return thread
	}
	for n, i := range rand.New(rand.NewPCG(1, 2)).Perm(total) {
		p.Append(with(notes(id(i), 1, ""), protocol.Thread{Status: host.StatusRunning, CreatedAt: state(i).CreatedAt}), nil)
		if n%500 == 0 {
			ok(t, p.Flush(r.ctx))
		}
		err := error(nil)
		if e := with(notes(id(i), 2, ""), state(i)); n%700 == 1 {
			err = appendNow(p, e)
			equal(t, "listed at once", len(r.ids(s, protocol.Filter{})), n+1)
		} else {
			p.Append(e, nil)
		}
		ok(t, err)
	}
	ok(t, p.Close(r.ctx))

	for _, s := range []*Store{s, r.open(0)} {
		for _, c := range []struct {
			filter protocol.Filter
			wants  func(i int) bool
		}{
			{protocol.Filter{}, func(int) bool { return true }},
			{protocol.Filter{Status: host.StatusRunning}, func(int) bool { return false }},
			{protocol.Filter{Reason: host.ReasonGaveUp, Limit: 1}, func(i int) bool { return i%100 == 0 }},
			{protocol.Filter{Parent: "mother", Limit: 11}, func(i int) bool { return i%100 == 0 }},
			{protocol.Filter{Labels: map[string]string{"empty": ""}, Limit: 5000}, func(i int) bool { return i%100 != 0 }},
			{protocol.Filter{Agent: "a1", Labels: map[string]string{"k": "2"}}, func(i int) bool { return i%10 == 7 }},
			{protocol.Filter{Search: " DONE2  éLAN3 "}, func(i int) bool { return i%21 == 17 }},
			{protocol.Filter{Search: "refund 字 zebra1"}, func(i int) bool { return i%150 == 1 }},
			{protocol.Filter{Search: `"so on", “zebra2”`}, func(i int) bool { return i%150 == 101 }},
			{protocol.Filter{Search: "beyond"}, func(int) bool { return false }},
			{protocol.Filter{EndedSince: "2027-01-02", EndedUntil: "2027-01-02"}, func(i int) bool { return total-i >= 24 && total-i < 48 }},
			{protocol.Filter{Since: "2027-01-01T01:00:00Z", Until: "2027-01-01"}, func(i int) bool { return i >= 60 && i < 1440 }},
		} {
			var got, want []string
			for i := total - 1; i >= 0; i-- {
				if c.wants(i) {
					want = append(want, id(i))
				}
			}
			for f, more := c.filter, true; more; more = f.Cursor != "" {
				page := must(s.Threads(r.ctx, f))
				if len(page.Threads) > protocol.MaxPage || len(page.Threads) == 0 && f.Cursor != "" {
					t.Fatalf("%+v: a page of %d", f, len(page.Threads))
				}
				for _, thread := range page.Threads {
					got = append(got, thread.ID)
				}
				f.Cursor = page.Cursor
			}
			equal(t, fmt.Sprintf("%+v", c.filter), got, want)
		}
		for by, want := range map[string]string{
			"":        "a0 1074 22,a1 1074 0,",
			"version": "9 1074 22,10 1074 0,",
			"day":     "2027-01-01 1440 15,2027-01-02 708 7,",
			"label:k": " 22 22,0 408 0,1 430 0,2 430 0,3 429 0,4 429 0,",
		} {
			got := ""
			for _, g := range must(s.Stats(r.ctx, protocol.StatsRequest{By: by})).Groups {
				got += fmt.Sprint(g.Key, " ", g.Usage.InputTokens, " ", g.Reasons[host.ReasonGaveUp], ",")
				equal(t, "threads", g.Threads, g.Statuses[host.StatusCompleted]+g.Statuses[host.StatusFailed])
			}
			equal(t, "stats by "+by, got, want)
		}
	}

	for _, bad := range []protocol.Filter{{Cursor: "x"}, {Cursor: "!.a"}, {Status: "done"}, {Since: "soon"}} {
		if _, err := s.Threads(r.ctx, bad); !errors.Is(err, protocol.ErrInvalid) {
			t.Errorf("%+v: %v", bad, err)
		}
	}
	for _, by := range []string{"colour", "label:", "label:*"} {
		if _, err := s.Stats(r.ctx, protocol.StatsRequest{By: by}); !errors.Is(err, protocol.ErrInvalid) {
			t.Errorf("stats by %q: %v", by, err)
		}
	}

	// A new owner whose index is loaded tells known ids from new ones without a read.
	p = must(s.Own(r.ctx, 0))
	ok(t, appendNow(p, notes("stateless", 1, "x")))
	ok(t, p.Flush(r.ctx))
	equal(t, "a thread with no state", r.texts(p, "stateless"), []string{"x"})
	equal(t, "an old thread", len(r.texts(p, id(7))), 2)
	r.until("a new id is known to be free", func() bool {
		mayExist, _, _ := p.lookUp("new")
		return !mayExist
	})
}

func TestAPageHoldsPreviews(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	s, p := r.own(0)
	long, cut := "x"+strings.Repeat("é", 200), "x"+strings.Repeat("é", 99)
	e := with(notes("a", 1, ""), protocol.Thread{
		Status: host.StatusWaiting, Goal: long, Answer: long, Detail: long, Output: []byte(`{}`), Labels: map[string]string{"k": long},
		Approvals: []protocol.Approval{{ID: "a.1", Arguments: []byte(`{"a": 1}`), Preview: long, ExpiresAt: day}},
	})
	ok(t, appendNow(p, e))
	want := *e.State
	want.Goal, want.Answer, want.Detail, want.Output = cut, cut, cut, nil
	want.WaitingFor = protocol.WaitApproval // which format 1 does not store
	want.Approvals = []protocol.Approval{{ID: "a.1", Preview: cut, ExpiresAt: day}}
	equal(t, "the page", must(s.Threads(r.ctx, protocol.Filter{})).Threads, []protocol.Thread{want})
	equal(t, "the caller's state", e.State.Approvals[0].Preview, long)
}
