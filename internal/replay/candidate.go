package replay

import (
	"context"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// madeCall is a call of a replay, as the event that would record it, and the seq that the log has in its place.
type madeCall struct {
	seq  int
	body events.Body
}

func eventOf(call hostcall.Call) events.Body {
	if o := call.Outcome; call.Kind == hostcall.Return {
		return &events.RunEnded{Status: o.Status, Answer: o.Answer, Reason: o.Reason, Detail: o.Detail}
	}
	return kernel.Asked(call)
}

// Compare replays a run on a candidate and on its parent. The result says how the candidate differs from the
// parent, whichever version the run was recorded on. Parents is the parent's outcome, if it got that far.
func (r *Replayer) Compare(ctx context.Context, t *Thread, run *projections.Run, parent, candidate events.Blob) (result Result, parents host.Outcome, err error) {
	if result, err = r.Run(ctx, t, run, Options{Candidate: &candidate, Onward: true}); err != nil || result.Fault != "" {
		return result, parents, err
	}
	if parent.Hash == run.Started.Source {
		return result, host.Outcome{Status: run.Ended.Status, Answer: run.Ended.Answer}, nil
	}
	base, err := r.Run(ctx, t, run, Options{Candidate: &parent, Onward: true})
	if err != nil {
		return result, parents, err
	}
	result.Verdict, result.Seq, result.Diff = Same, 0, ""
	for i := range max(len(base.made), len(result.made)) {
		if before, after := describeCall(base.made, i), describeCall(result.made, i); before != after {
			result.Verdict, result.Diff = Differs, udiff.Unified("parent", "new", before, after)
			if i < len(result.made) {
				result.Seq = result.made[i].seq
			}
			break
		}
	}
	err = r.compareToolNotes(t, run, parent, candidate, &result)
	return result, base.Outcome, err
}

func describeCall(made []madeCall, i int) string {
	if i >= len(made) {
		return "no further call\n"
	}
	request, isRequest := made[i].body.(*events.ModelRequested)
	if !isRequest {
		return Describe(made[i].body)
	}
	// A request is logged as what it adds to the one before. Messages from the log are named only by their seq.
	outline := *request
	outline.Add = slices.Clone(request.Add)
	for i := range outline.Add {
		outline.Add[i].Text, outline.Add[i].Calls = "", nil
	}
	return request.Type() + " " + string(protocol.Marshal(outline)) + "\n" + (&Request{Messages: request.Add}).String()
}

// notes returns the notes in a blob of source.
func (r *Replayer) notes(source events.Blob) (notes.Notes, error) {
	if n, ok := r.noted.Get(source.Hash); ok {
		return n, nil
	}
	n, err := notes.Of(source)
	if err == nil {
		r.noted.Add(source.Hash, n)
	}
	return n, err
}

// compareToolNotes marks a result that is otherwise the same as differing, if the run was offered an action whose
// note has changed. The calls cannot show that, since a replay is given the recorded lists of actions.
func (r *Replayer) compareToolNotes(t *Thread, run *projections.Run, base, candidate events.Blob, result *Result) error {
	before, err := r.notes(base)
	if err != nil {
		return err
	}
	after, err := r.notes(candidate)
	if err != nil || result.Verdict != Same || len(before.Tools)+len(after.Tools) == 0 {
		return err
	}
	for _, step := range run.Steps {
		listed, ok := step.Event.Body.(*events.ActionsListed)
		if !ok {
			continue
		}
		var was, now strings.Builder
		for _, action := range t.surfaces[listed.Surface].Names() {
			field(&was, "note on "+action, before.Tools[action])
			field(&now, "note on "+action, after.Tools[action])
		}
		if was.String() != now.String() {
			result.Verdict, result.Seq, result.Diff = Differs, step.Event.Seq, udiff.Unified("before", "new", was.String(), now.String())
			break
		}
	}
	return nil
}
