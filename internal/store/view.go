package store

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// view is a protocol.Thread in less memory. It never changes. The fields that nearly
// every thread has are packed, and rest keeps all others, so a new field needs no change here.
type view struct {
	kind             unique.Handle[kind]
	created, updated int64
	// ended is zero unless the thread has ended.
	ended int64
	// until is zero unless the thread waits with a deadline.
	until        int64
	seq          int
	usage        protocol.Usage
	goal, answer string
	owner        string
	// labels holds each key and then its value.
	labels []string
	// rest is nil if no other field is set.
	rest *protocol.Thread
}

// kind is what many threads have in common.
type kind struct {
	status     host.Status
	reason     host.Reason
	agent      string
	version    int
	waitingFor protocol.WaitKind
	event      string
}

// take returns a field's value and clears it.
func take[T any](field *T) (value T) {
	value, *field = *field, value
	return value
}

// newView takes t apart.
func newView(t *protocol.Thread) *view {
	if t.Status == host.StatusWaiting && t.WaitingFor == "" && len(t.Approvals) > 0 { // format 1
		t.WaitingFor = protocol.WaitApproval
	}
	v := &view{
		kind:    unique.Make(kind{take(&t.Status), take(&t.Reason), take(&t.Agent), take(&t.Version), take(&t.WaitingFor), take(&t.Event)}),
		created: take(&t.CreatedAt).UnixMicro(), updated: take(&t.UpdatedAt).UnixMicro(),
		seq: take(&t.Seq), usage: take(&t.Usage), goal: take(&t.Goal), answer: take(&t.Answer), owner: take(&t.Owner),
		labels: slices.Grow([]string(nil), 2*len(t.Labels)),
	}
	if ended := take(&t.EndedAt); !ended.IsZero() {
		v.ended = ended.UnixMicro()
	}
	if until := take(&t.Until); !until.IsZero() {
		v.until = until.UnixMicro()
	}
	for key, value := range take(&t.Labels) {
		v.labels = append(v.labels, key, value)
	}
	for i := range t.Approvals {
		t.Approvals[i].Arguments = nil // decoded as JSON's null
	}
	if t.ID = ""; !reflect.ValueOf(t).Elem().IsZero() {
		v.rest = t
	}
	return v
}

// covers reports whether a preview at a seq is this one or older. Zero stands for a record without a preview.
func (v *view) covers(seq int) bool { return 0 < seq && seq <= v.seq }

func (v *view) parent() string {
	if v.rest == nil {
		return ""
	}
	return v.rest.Parent
}

func (v *view) forkOf() string {
	if v.rest == nil {
		return ""
	}
	return v.rest.ForkOf
}

func (v *view) evaluation() string {
	if v.rest == nil || v.rest.Evaluation == nil {
		return ""
	}
	return v.rest.Evaluation.ID
}

func (v *view) score() *float64 {
	if v.rest == nil {
		return nil
	}
	return v.rest.Score
}

func (v *view) label(key string) (value string, found bool) {
	for i := 0; i < len(v.labels); i += 2 {
		if v.labels[i] == key {
			return v.labels[i+1], true
		}
	}
	return "", false
}

func (v *view) thread(id string) (t protocol.Thread) {
	if v.rest != nil {
		t = *v.rest
		t.Approvals = slices.Clone(t.Approvals)
	}
	k := v.kind.Value()
	t.ID, t.Goal, t.Answer, t.Usage, t.Seq = id, v.goal, v.answer, v.usage, v.seq
	t.Status, t.Reason, t.Agent, t.Version, t.Owner = k.status, k.reason, k.agent, k.version, v.owner
	t.CreatedAt, t.UpdatedAt = time.UnixMicro(v.created).UTC(), time.UnixMicro(v.updated).UTC()
	if t.WaitingFor, t.Event = k.waitingFor, k.event; v.until != 0 {
		t.Until = time.UnixMicro(v.until).UTC()
	}
	if v.ended != 0 {
		t.EndedAt = time.UnixMicro(v.ended).UTC()
	}
	if len(v.labels) > 0 {
		t.Labels = make(map[string]string, len(v.labels)/2)
		for pair := range slices.Chunk(v.labels, 2) {
			t.Labels[pair[0]] = pair[1]
		}
	}
	return t
}

// matches tests all of a filter but its period.
func (v *view) matches(f *protocol.Filter) bool {
	k := v.kind.Value()
	if f.Status != "" && f.Status != k.status || f.Reason != "" && f.Reason != k.reason || f.Agent != "" && f.Agent != k.agent {
		return false
	}
	if f.Owner != "" && f.Owner != v.owner || f.Agents != nil && !slices.Contains(f.Agents, k.agent) {
		return false
	}
	if f.WaitingFor != "" && f.WaitingFor != k.waitingFor {
		return false
	}
	if f.Parent != "" && v.parent() != f.Parent || f.ForkOf != "" && v.forkOf() != f.ForkOf {
		return false
	}
	if of := v.evaluation(); of != f.Evaluation && (of == "" || f.Evaluation != protocol.AnyEvaluation && f.Parent == "") {
		return false
	}
	if f.ScoreBelow != nil && (v.score() == nil || *v.score() >= *f.ScoreBelow) {
		return false
	}
	for key, want := range f.Labels {
		if value, found := v.label(key); !found || value != want {
			return false
		}
	}
	return true
}

func (v *view) endedIn(since, until time.Time) bool {
	ended := time.UnixMicro(cmp.Or(v.ended, v.updated)) // format 1 has no time of ending
	return v.kind.Value().status.Final() && !ended.Before(since) && (until.IsZero() || ended.Before(until))
}

// has reports whether the goal and the answer have all the words, which are in lower case.
func (v *view) has(words []string) bool {
	text := strings.ToLower(v.goal + " " + v.answer)
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
