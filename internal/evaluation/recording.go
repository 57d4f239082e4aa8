package evaluation

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/evaluation/playback"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// recording is a thread as an evaluation reads it: a stored case, or one of its own runs.
type recording struct {
	log   []events.Event
	state *projections.State
	// followUps are the user's messages after the goal.
	followUps []protocol.Signal
	// awaited holds the named events that ended a wait.
	awaited []protocol.Signal
	// ends holds the seq of the last run_ended event after the goal and after each follow-up, or 0.
	ends  []int
	dates []string
	// stranded is what a run still waited for when its case had nothing more to give.
	stranded protocol.Waiting

	// The rest covers its descendants too. Family has their ids, after its own.
	family    []string
	cost      protocol.RunCost
	paid      protocol.Usage
	simulated []string
	// overBudget says that the evaluation's budget cut the run short. Outage describes anything else
	// that did, and for which neither side is to blame.
	overBudget bool
	outage     string
}

func (e *Evaluator) read(ctx context.Context, id string) (*recording, error) {
	log, err := retry.Do(ctx, func() ([]events.Event, error) { return e.Engine.Log(ctx, id, 0) })
	if err != nil {
		return nil, err
	}
	r := &recording{log: log, state: &projections.State{}, ends: []int{0}, family: []string{id}, paid: playback.Paid(log)}
	var children []string
	for _, event := range log {
		r.note(event)
		if started, ok := event.Body.(*events.ActionStarted); ok && started.Child != "" && !slices.Contains(children, started.Child) {
			children = append(children, started.Child)
		}
		if err := r.state.Apply(event); err != nil {
			return nil, err
		}
	}
	for _, id := range children {
		child, err := e.read(ctx, id)
		if errors.Is(err, protocol.ErrNotFound) {
			continue // it was deleted, or never created
		} else if err != nil {
			return nil, err
		}
		r.addChild(child)
	}
	return r, nil
}

// note takes an event in, before the state does.
func (r *recording) note(event events.Event) {
	if reuse := playback.ReuseOf(event); reuse != nil {
		r.cost.Seconds += reuse.Seconds
	}
	if r.state.Status == host.StatusRunning && r.state.Parent == "" { // a child's time is within its parent's
		if changed, ok := event.Body.(*events.StatusChanged); !ok || !changed.Recovered {
			r.cost.Seconds += event.Time.Sub(r.state.UpdatedAt).Seconds()
		}
	}
	switch body := event.Body.(type) {
	case *events.SignalReceived:
		switch {
		case body.Signal == protocol.SignalInject:
			r.followUps, r.ends = append(r.followUps, protocol.Signal{Signal: body.Signal, Text: body.Text, Attachments: body.Attachments}), append(r.ends, 0)
		case body.Key == endKey:
			r.stranded = r.state.Thread().Waiting
		case body.Signal == protocol.SignalStop && r.state.Parent == "":
			r.outage = "Somebody stopped the run."
		}
	case *events.WaitEnded:
		if body.By == host.ByEvent && 0 < body.Signal && body.Signal < event.Seq {
			if signal, ok := r.log[body.Signal-1].Body.(*events.SignalReceived); ok {
				r.awaited = append(r.awaited, protocol.Signal{Signal: signal.Signal, Name: signal.Name, Text: signal.Text, Key: fmt.Sprint("event-", body.Signal)})
			}
		}
	case *events.RunStarted:
		if len(r.dates) == len(r.state.Answers) {
			r.dates = append(r.dates, body.Environment.Date)
		}
	case *events.ModelReplied:
		r.cost.Usage = r.cost.Usage.Add(body.Usage)
		r.overBudget = r.overBudget || body.Detail == actors.OverAllowance
	case *events.ModelRequested:
		if !body.Aside {
			r.cost.Turns++
		}
	case *events.ActionFinished:
		if body.Simulated {
			r.addSimulated(body.Action)
		}
	case *events.RunEnded:
		if body.Next == "" || body.Next == events.CauseReview { // the end of a rescue replaces it
			r.ends[len(r.ends)-1] = event.Seq
		}
		if isOutage(body.Reason) {
			r.outage = body.Detail
		}
	}
}

func isOutage(reason host.Reason) bool {
	return reason == host.ReasonModelUnavailable || reason == host.ReasonModelAuth || reason == host.ReasonHostUnavailable
}

func (r *recording) addSimulated(actions ...string) {
	r.simulated = slices.Compact(slices.Sorted(slices.Values(append(r.simulated, actions...))))
}

func (r *recording) addChild(child *recording) {
	r.family, r.cost, r.paid = append(r.family, child.family...), r.cost.Add(child.cost), r.paid.Add(child.paid)
	r.addSimulated(child.simulated...)
	r.overBudget = r.overBudget || child.overBudget
	if child.outage != "" {
		r.outage = child.outage
	}
}

// conclusive reports whether the run shows what its side does with the case.
func (r *recording) conclusive() bool { return !r.overBudget && r.outage == "" }

// endOf returns the run_ended event that answers the goal (0) or a follow-up. If the thread
// waited for the next message instead of ending, that is the end that came after it.
func (r *recording) endOf(turn int) (seq int, ended *events.RunEnded) {
	for _, seq := range r.ends[min(turn, len(r.ends)):] {
		if seq != 0 {
			ended, _ = r.log[seq-1].Body.(*events.RunEnded)
			return seq, ended
		}
	}
	return 0, &events.RunEnded{Status: r.state.Status}
}

// asRecordings offers the thread and its descendants for reuse.
func (r *recording) asRecordings(replies bool) []events.Recording {
	recordings := make([]events.Recording, len(r.family))
	for i, id := range r.family {
		recordings[i] = events.Recording{Thread: id, Replies: replies}
	}
	return recordings
}
