//go:build ci

package cluster

import (
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
)

// anyKey returns a key of a map, or "".
func anyKey[V any](m map[string]V) string {
	for key := range m {
		return key
	}
	return ""
}

// drop removes the events of one type from a log.
func drop[T events.Body](r *report, id string) {
	r.logs[id] = slices.DeleteFunc(slices.Clone(r.logs[id]), func(e events.Event) bool { _, is := e.Body.(T); return is })
}

// doctorings are each what a fault in the product would leave in a report, with the checker that must notice.
var doctorings = []struct {
	checker, fault string
	apply          func(*report)
}{
	{"goals", "a goal is lost", func(r *report) { delete(r.logs, anyKey(r.goals)) }},
	{"goals", "a thread is made up", func(r *report) { delete(r.goals, anyKey(r.goals)) }},
	{"ends", "a thread is stuck", func(r *report) { drop[*events.RunEnded](r, anyKey(r.goals)) }},
	{"logs", "a log has a gap", func(r *report) { clear(r.live); drop[*events.RunStarted](r, anyKey(r.goals)) }},
	{"logs", "a published event is lost", func(r *report) {
		for live := range r.live {
			r.logs[live.thread] = r.logs[live.thread][:live.seq-1]
			return
		}
	}},
	{"signals", "a signal is lost", func(r *report) { drop[*events.SignalReceived](r, r.signals[0].ID) }},
	{"signals", "a signal counts twice", func(r *report) { r.logs[r.signals[0].ID] = slices.Repeat(r.logs[r.signals[0].ID], 2) }},
	{"approvals", "a decision is lost", func(r *report) { drop[*events.ApprovalDecided](r, anyKey(r.decisions)) }},
	{"late results", "a late result is lost", func(r *report) { drop[*events.ActionFinished](r, anyKey(r.completions)) }},
	{"scores", "a score is lost", func(r *report) { drop[*events.AnswerScored](r, anyKey(r.scores)) }},
	{"ticks", "a tick is lost", func(r *report) { delete(r.logs, anyKey(r.ticks)) }},
	{"children", "the children are lost", func(r *report) {
		maps.DeleteFunc(r.logs, func(id string, _ []events.Event) bool { return r.created(id).Parent != "" })
	}},
	{"writes", "a write is repeated", func(r *report) { r.calls = append(r.calls, r.calls[0]) }},
	{"writes", "a write has no start", func(r *report) { r.calls = append(r.calls, call{write: write{Thread: "unheard of"}}) }},
	{"writes", "the writes are only logged", func(r *report) { r.calls = nil }},
	{"owners", "all replies go to one owner", func(r *report) {
		for i := range r.sightings {
			r.sightings[i].owner = "dave"
		}
	}},
	{"owners", "another's thread is stopped", func(r *report) { r.sightings = []sighting{{forbidden: true, status: http.StatusOK}} }},
	{"lists", "a list lacks a thread", func(r *report) { r.lists["n1"] = r.lists["n1"][1:] }},
	{"lists", "a list is out of date", func(r *report) {
		r.lists["n1"] = slices.Clone(r.lists["n1"])
		r.lists["n1"][0].Status = client.StatusRunning
	}},
	{"results", "a result is lost", func(r *report) { id := anyKey(r.goals); delete(r.results, position{id, endOf(r.logs[id])}) }},
}

// doctorEach shows that every checker can fail, on copies of a real report that has passed.
// That also shows that the load has given each of them something to check.
func (r *report) doctorEach(tb testing.TB) {
	untried := maps.Clone(checkers)
	for _, d := range doctorings {
		doctored := &report{r.clone(), slices.Clone(r.calls), maps.Clone(r.logs), maps.Clone(r.lists)}
		d.apply(doctored)
		if checkers[d.checker](doctored) == nil {
			tb.Errorf("the checker of %s does not notice that %s", d.checker, d.fault)
		}
		delete(untried, d.checker)
	}
	for name := range untried {
		tb.Errorf("nothing shows that the checker of %s can fail", name)
	}
}
