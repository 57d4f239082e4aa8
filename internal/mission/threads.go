package mission

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const (
	// A mission reads a thread this many events, of at most this many bytes, at a time.
	eventsShown = 40
	eventBytes  = 2000
	// instructionBytes bounds the agent's instructions, and otherActions the actions that are only named.
	instructionBytes = 8000
	otherActions     = 60
)

type reading struct {
	ID   string `json:"id"`
	From int    `json:"from"`
}

func (m Missions) readThread(ctx context.Context, call actions.Invocation, r reading) (string, error) {
	if !slices.Contains(Threads(call.Labels), r.ID) {
		return "", actions.Errorf(host.ActionDenied, "this mission may read only the threads %s", call.Labels[LabelThreads])
	}
	log, err := m.Log(ctx, r.ID)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Thread %s has %d events.\n", r.ID, len(log))
	var shown []events.Event
	if r.From > 0 {
		shown = log[min(r.From-1, len(log)):min(r.From-1+eventsShown, len(log))]
	} else if shown, err = m.summarise(ctx, &text, log); err != nil {
		return "", err
	}
	for _, e := range shown {
		fmt.Fprintf(&text, "%d %s %s\n", e.Seq, e.Body.Type(), protocol.Cut(string(protocol.Marshal(e.Body)), eventBytes))
	}
	return text.String(), nil
}

// summarise writes what the thread's model was given and how it scored, and returns the events that led to its bad end.
func (m Missions) summarise(ctx context.Context, text *strings.Builder, log []events.Event) ([]events.Event, error) {
	end, _, err := lastBadEnd(log)
	if err != nil {
		return nil, err
	}
	if end == 0 { // its score has been raised since
		end = len(log)
	}
	state, err := projections.Fold(log[:end])
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(text, "Agent: %s\nIts instructions: %q\nGoal: %q\n", state.Settings.Agent,
		protocol.Cut(state.Settings.Instructions, instructionBytes), protocol.Cut(state.Created.Goal.Text, instructionBytes))
	if err := m.listActions(ctx, text, state); err != nil {
		return nil, err
	}
	shown := slices.DeleteFunc(slices.Clone(log[:end]), isBookkeeping)
	shown = shown[max(0, len(shown)-eventsShown):]
	for _, e := range log[end:] {
		if score, ok := e.Body.(*events.AnswerScored); ok && score.Answer == end {
			shown = append(shown, e)
		}
	}
	return shown, nil
}

// listActions describes the actions that the thread called, and names the others that it had.
func (m Missions) listActions(ctx context.Context, text *strings.Builder, state *projections.State) error {
	if state.Run == nil || state.Run.Surface == "" {
		return nil
	}
	surfaces, err := m.Surfaces(ctx, []string{state.Run.Surface})
	if err != nil {
		return err
	}
	called := map[string]bool{}
	for _, message := range state.History.Messages {
		for _, call := range message.Calls {
			called[call.Name] = true
		}
	}
	var others []string
	for _, action := range surfaces[state.Run.Surface].List() {
		if called[action.Name] {
			fmt.Fprintf(text, "Action %s: %q %s\n", action.Name, protocol.Cut(action.Description, eventBytes), protocol.Cut(action.Parameters, eventBytes))
		} else if len(others) < otherActions {
			others = append(others, action.Name)
		}
	}
	fmt.Fprintf(text, "Actions that it did not call: %s\n", strings.Join(others, " "))
	return nil
}

// isBookkeeping reports whether an event says nothing about why a thread went as it did, or only what the summary says.
func isBookkeeping(e events.Event) bool {
	switch e.Body.(type) {
	case *events.ThreadCreated, *events.BudgetChecked, *events.SignalsChecked, *events.ActionsListed, *events.CheckpointSaved, *events.ActionStarted:
		return true
	}
	return false
}
