//go:build ci

package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// observed is what the cluster told its clients during the faults. The maps with string keys are by thread.
type observed struct {
	goals       map[string]client.Goal
	decisions   map[string]client.Decision
	completions map[string]client.Completion
	scores      map[string]client.Score
	signals     []client.Signal
	// ticks are the threads that the list of schedules has named.
	ticks     map[string]bool
	live      map[liveEvent]bool
	results   map[position]bool
	sightings []sighting
}

type position struct {
	thread string
	seq    int
}

type liveEvent struct {
	thread string
	seq    int
	json   string
}

// sighting is a reply to an owner's token.
type sighting struct {
	owner, request string
	// forbidden says that the request named another owner's thread.
	forbidden bool
	status    int
	reply     string
}

func newObserved() observed {
	return observed{
		goals: map[string]client.Goal{}, decisions: map[string]client.Decision{}, completions: map[string]client.Completion{},
		scores: map[string]client.Score{}, ticks: map[string]bool{}, live: map[liveEvent]bool{}, results: map[position]bool{},
	}
}

func (o observed) clone() observed {
	return observed{
		maps.Clone(o.goals), maps.Clone(o.decisions), maps.Clone(o.completions), maps.Clone(o.scores), slices.Clone(o.signals),
		maps.Clone(o.ticks), maps.Clone(o.live), maps.Clone(o.results), slices.Clone(o.sightings),
	}
}

// report is all that the checkers see. They share no logic with the product.
type report struct {
	observed
	// calls is the tool's own record.
	calls []call
	// logs, by thread, and lists, by node, are read after the faults.
	logs  map[string][]events.Event
	lists map[string][]client.Thread
}

var checkers = map[string]func(*report) error{
	"goals": (*report).checkGoals, "ends": (*report).checkEnds, "logs": (*report).checkLogs, "signals": (*report).checkSignals,
	"approvals": (*report).checkApprovals, "late results": (*report).checkLateResults, "scores": (*report).checkScores,
	"ticks": (*report).checkTicks, "children": (*report).checkChildren, "writes": (*report).checkWrites,
	"owners": (*report).checkOwners, "lists": (*report).checkLists, "results": (*report).checkResults,
}

func (r *report) check() error {
	var all []error
	for name, check := range checkers {
		if err := check(r); err != nil {
			all = append(all, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(all...)
}

// findings keeps the first few things that a checker finds wrong.
type findings []error

func (f *findings) unless(holds bool, format string, args ...any) {
	if !holds && len(*f) < 10 {
		*f = append(*f, fmt.Errorf(format, args...))
	}
}

// bodies returns a log's events of one type.
func bodies[T events.Body](log []events.Event) (found []T) {
	for _, event := range log {
		if body, ok := event.Body.(T); ok {
			found = append(found, body)
		}
	}
	return found
}

// created returns a thread's first event, which is empty if there is no such thread.
func (r *report) created(id string) *events.ThreadCreated {
	return append(bodies[*events.ThreadCreated](r.logs[id]), &events.ThreadCreated{})[0]
}

// endOf returns the seq of the event that completed a thread, or 0.
func endOf(log []events.Event) (seq int) {
	for _, event := range log {
		switch body := event.Body.(type) {
		case *events.RunEnded:
			if seq = 0; body.Status == host.StatusCompleted {
				seq = event.Seq
			}
		case *events.RunStarted, *events.SignalReceived:
			seq = 0
		}
	}
	return seq
}

func hasCompleted(log []events.Event) bool { return endOf(log) > 0 }

func (r *report) hasOutput(id, text string) bool {
	return slices.ContainsFunc(bodies[*events.ActionFinished](r.logs[id]), func(f *events.ActionFinished) bool { return f.Error == "" && strings.Contains(f.Output, text) })
}

// checkGoals: each acknowledged goal is a thread, and no thread has come from nowhere.
func (r *report) checkGoals() error {
	var f findings
	for id, g := range r.goals {
		got := r.created(id)
		f.unless(got.Goal.Text == g.Text && got.Goal.Owner == g.Owner && got.Settings.Agent == cmp.Or(g.Agent, protocol.DefaultAgent), "the goal %+v is stored as %+v", g, got)
	}
	for id := range r.logs {
		_, asked := r.goals[id]
		f.unless(asked || r.created(id).Parent != "" || strings.HasPrefix(id, tickName+"-"), "nobody asked for %s: %+v", id, r.created(id).Goal)
	}
	return errors.Join(f...)
}

// checkEnds: each thread has completed, with one result for each call that its goal takes, and no run has failed.
func (r *report) checkEnds() error {
	var f findings
	for id, log := range r.logs {
		var verb, name string
		var calls int
		_, _ = fmt.Sscan(r.created(id).Goal.Text, &verb, &name, &calls) // checkGoals reports any other text
		results := len(bodies[*events.ActionFinished](log))
		f.unless(hasCompleted(log) && results == calls, "%s has %d results for %d calls; completed: %t", id, results, calls, hasCompleted(log))
		for _, ended := range bodies[*events.RunEnded](log) {
			f.unless(ended.Status == host.StatusCompleted || ended.Next == events.CauseEngine, "a run of %s ended as %+v", id, ended)
		}
	}
	return errors.Join(f...)
}

// checkLogs: seqs have no gap, and each event that a subscriber got is still there, unchanged.
func (r *report) checkLogs() error {
	var f findings
	for id, log := range r.logs {
		for i, event := range log {
			f.unless(event.Seq == i+1 && event.Thread == id, "%s has event %d of %s in the place of %d", id, event.Seq, event.Thread, i+1)
		}
	}
	for live := range r.live {
		var stored []byte
		if log := r.logs[live.thread]; live.seq <= len(log) {
			stored = log[live.seq-1].AppendJSON(nil)
		}
		f.unless(string(stored) == live.json, "a subscriber got %s, and the log has %q", live.json, stored)
	}
	return errors.Join(f...)
}

// checkSignals: each acknowledged signal is logged once, and each event has ended a wait.
func (r *report) checkSignals() error {
	var f findings
	for _, sent := range r.signals {
		logged := slices.DeleteFunc(bodies[*events.SignalReceived](r.logs[sent.ID]), func(s *events.SignalReceived) bool { return s.Text != sent.Text })
		f.unless(len(logged) == 1, "%+v is logged %d times", sent, len(logged))
		f.unless(sent.Signal != protocol.SignalEvent || r.hasOutput(sent.ID, sent.Text), "%+v has ended no wait", sent)
	}
	return errors.Join(f...)
}

// checkApprovals: each acknowledged decision is logged once, and the tool got no call that was denied.
func (r *report) checkApprovals() error {
	var f findings
	for id, sent := range r.decisions {
		logged := bodies[*events.ApprovalDecided](r.logs[id])
		f.unless(len(logged) == 1 && logged[0].Approved == *sent.Approve && id+"."+strconv.Itoa(logged[0].Request) == sent.ID,
			"the decision on %s is logged as %s", sent.ID, protocol.Marshal(logged))
	}
	for _, call := range r.calls {
		sent, decided := r.decisions[call.Thread]
		f.unless(!decided || *sent.Approve, "%+v was denied", call)
	}
	return errors.Join(f...)
}

func (r *report) checkLateResults() error {
	var f findings
	for id, sent := range r.completions {
		f.unless(r.hasOutput(id, sent.Output), "%s lacks %+v", id, sent)
	}
	return errors.Join(f...)
}

func (r *report) checkScores() error {
	var f findings
	for id, sent := range r.scores {
		logged := bodies[*events.AnswerScored](r.logs[id])
		f.unless(len(logged) == 1 && *logged[0].Value == *sent.Value && logged[0].Note == sent.Note, "the score of %s is logged as %s", id, protocol.Marshal(logged))
	}
	return errors.Join(f...)
}

// checkTicks: each tick that was reported has its thread. Its id follows from its time, so checkWrites finds one that ran twice.
func (r *report) checkTicks() error {
	var f findings
	for id := range r.ticks {
		f.unless(r.created(id).Goal.Labels["schedule"] == tickName, "the tick %s has no thread", id)
	}
	return errors.Join(f...)
}

// checkChildren: each spawn has one child, with its parent's owner, and the parent has the child's answer.
func (r *report) checkChildren() error {
	var f findings
	parents := map[string]string{}
	for id, log := range r.logs {
		for _, started := range bodies[*events.ActionStarted](log) {
			if child := started.Child; child != "" {
				parents[child] = id
				ends := bodies[*events.RunEnded](r.logs[child])
				f.unless(len(ends) > 0 && r.hasOutput(id, ends[len(ends)-1].Answer), "%s lacks the answer of its child %s", id, child)
				f.unless(r.created(child).Goal.Owner == r.created(id).Goal.Owner, "%s has another owner than %s", child, id)
			}
		}
	}
	for id := range r.logs {
		f.unless(r.created(id).Parent == parents[id], "%s names the parent %q, and was spawned by %q", id, r.created(id).Parent, parents[id])
	}
	return errors.Join(f...)
}

// checkWrites: the tool got no write twice, none whose start is not logged, and each that a log shows as done.
func (r *report) checkWrites() error {
	var f findings
	// identify tells the ticks' writes apart, which all have the same arguments.
	identify := func(w write, thread string) write {
		if w.Thread == tickName {
			w.Thread = thread
		}
		return w
	}
	made := map[write]call{}
	for _, call := range r.calls {
		earlier, again := made[identify(call.write, call.id)]
		f.unless(!again, "%+v repeats %+v", call, earlier)
		made[identify(call.write, call.id)] = call
	}
	for id, log := range r.logs {
		var requested write // the model makes one call at a time
		var ran bool
		for _, event := range log {
			switch body := event.Body.(type) {
			case *events.ActionsRequested:
				requested, ran = write{}, false
				_ = protocol.Unmarshal([]byte(body.Calls[0].Arguments), &requested) // other actions have other arguments
			case *events.ActionStarted:
				_, ran = made[identify(requested, id)]
				delete(made, identify(requested, id))
			case *events.ActionFinished:
				sent, decided := r.decisions[id]
				denied := body.Error == host.ActionDenied && decided && !*sent.Approve
				f.unless(!strings.HasPrefix(body.Action, "lab__") || body.Error == host.ActionUnknown || body.Error == "" && ran || denied, "%s has %+v; the tool got the call: %t", id, body, ran)
			}
		}
	}
	for _, call := range made {
		f.unless(false, "no log has the start of %+v", call)
	}
	return errors.Join(f...)
}

// checkOwners: no owner's secret is in a reply to another, or in another's log and so before their model. The tool is told the right owner.
func (r *report) checkOwners() error {
	var f findings
	leaks := func(reader, text string) bool {
		return slices.ContainsFunc(owners, func(owner string) bool {
			return owner != reader && (strings.Contains(text, secretOf(owner)) || strings.Contains(text, `"owner":"`+owner+`"`))
		})
	}
	for _, seen := range r.sightings {
		f.unless(!leaks(seen.owner, seen.reply) && (!seen.forbidden || seen.status == http.StatusNotFound), "an owner got %+v", seen)
	}
	for id, log := range r.logs {
		f.unless(!leaks(r.created(id).Goal.Owner, string(protocol.Marshal(log))), "%s holds another owner's data", id)
	}
	for _, call := range r.calls {
		f.unless(call.owner == r.created(call.id).Goal.Owner, "%+v names the wrong owner", call)
	}
	return errors.Join(f...)
}

// checkLists: each node lists each thread once, as its log ends.
func (r *report) checkLists() error {
	var f findings
	for node, list := range r.lists {
		listed := map[string]int{}
		for _, thread := range list {
			listed[thread.ID]++
			sent, scored := r.scores[thread.ID]
			f.unless(thread.Status == client.StatusCompleted && thread.Seq == len(r.logs[thread.ID]) && thread.Owner == r.created(thread.ID).Goal.Owner &&
				(!scored || thread.Score != nil && *thread.Score == *sent.Value), "%s lists %s, whose log has %d events", node, protocol.Marshal(thread), len(r.logs[thread.ID]))
		}
		for id := range r.logs {
			f.unless(listed[id] == 1, "%s lists %s %d times", node, id, listed[id])
		}
	}
	return errors.Join(f...)
}

// checkResults: the durable consumer got the end of each thread, and no result from beyond a log's end.
func (r *report) checkResults() error {
	var f findings
	for id, log := range r.logs {
		f.unless(r.results[position{id, endOf(log)}], "the consumer lacks the result of %s at event %d", id, endOf(log))
	}
	for result := range r.results {
		f.unless(result.seq <= len(r.logs[result.thread]), "the consumer got %+v, which no log has", result)
	}
	return errors.Join(f...)
}
