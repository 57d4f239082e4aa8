package store

import (
	"slices"
	"time"
	"unique"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// view is a thread's preview, in less memory than a protocol.Thread takes. It never changes.
type view struct {
	kind             unique.Handle[kind]
	created, updated int64
	seq              int
	usage            protocol.Usage
	goal, answer     string
	// labels holds each key and then its value.
	labels []string
	rare   *rare
}

// kind is what many threads have in common.
type kind struct {
	status  host.Status
	reason  host.Reason
	agent   string
	version int
}

// rare is what most threads lack.
type rare struct {
	parent, detail string
	approvals      []protocol.Approval
}

func newView(t *protocol.Thread) *view {
	v := &view{
		kind:    unique.Make(kind{t.Status, t.Reason, t.Agent, t.Version}),
		created: t.CreatedAt.UnixMicro(), updated: t.UpdatedAt.UnixMicro(),
		seq: t.Seq, usage: t.Usage, goal: t.Goal, answer: t.Answer,
		labels: slices.Grow([]string(nil), 2*len(t.Labels)),
	}
	for key, value := range t.Labels {
		v.labels = append(v.labels, key, value)
	}
	for i := range t.Approvals {
		t.Approvals[i].Arguments = nil // decoded as JSON's null
	}
	if t.Parent != "" || t.Detail != "" || len(t.Approvals) > 0 {
		v.rare = &rare{t.Parent, t.Detail, t.Approvals}
	}
	return v
}

func (v *view) label(key string) (value string, found bool) {
	for i := 0; i < len(v.labels); i += 2 {
		if v.labels[i] == key {
			return v.labels[i+1], true
		}
	}
	return "", false
}

func (v *view) thread(id string) protocol.Thread {
	k := v.kind.Value()
	t := protocol.Thread{
		ID: id, Goal: v.goal, Status: k.status, Answer: v.answer, Reason: k.reason, Agent: k.agent, Version: k.version,
		CreatedAt: time.UnixMicro(v.created).UTC(), UpdatedAt: time.UnixMicro(v.updated).UTC(), Usage: v.usage, Seq: v.seq,
	}
	if len(v.labels) > 0 {
		t.Labels = make(map[string]string, len(v.labels)/2)
		for pair := range slices.Chunk(v.labels, 2) {
			t.Labels[pair[0]] = pair[1]
		}
	}
	if v.rare != nil {
		t.Parent, t.Detail, t.Approvals = v.rare.parent, v.rare.detail, slices.Clone(v.rare.approvals)
	}
	return t
}

// matches tests all of a filter but its period.
func (v *view) matches(f *protocol.Filter) bool {
	k := v.kind.Value()
	if f.Status != "" && f.Status != k.status || f.Reason != "" && f.Reason != k.reason || f.Agent != "" && f.Agent != k.agent {
		return false
	}
	if f.Parent != "" && (v.rare == nil || v.rare.parent != f.Parent) {
		return false
	}
	for key, want := range f.Labels {
		if value, found := v.label(key); !found || value != want {
			return false
		}
	}
	return true
}
