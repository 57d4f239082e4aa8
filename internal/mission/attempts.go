package mission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const (
	// earlier_candidates shows the candidates of this many other missions, and this much of each diff.
	missionsShown = 5
	diffBytes     = 3000
)

// attempt is a candidate that a mission has tried or proposed.
type attempt struct {
	candidate
	proposed bool
	// result is the first line of what the mission was told, which quotes no thread.
	result string
}

// history is what a mission's log says of its work. Nothing else is stored about a mission, so it outlasts a restart.
type history struct {
	*projections.State
	labels   map[string]string
	base     map[string]string
	attempts []attempt
}

func (m Missions) history(ctx context.Context, mission string) (h history, err error) {
	log, err := m.Log(ctx, mission)
	if err != nil {
		return h, err
	}
	if h.State, err = projections.Fold(log); err != nil {
		return h, err
	}
	h.labels = h.Created.Goal.Labels
	if h.base, err = m.files(ctx, base(h.labels)); err != nil {
		return h, err
	}
	var calls []host.Call
	for _, e := range log {
		switch body := e.Body.(type) {
		case *events.ActionsRequested:
			calls = body.Calls
		case *events.ActionFinished:
			h.add(calls[body.Index], body.Output)
		}
	}
	return h, nil
}

func (h *history) add(call host.Call, output string) {
	var p patch
	if call.Name != tryAction && call.Name != proposeAction || protocol.Unmarshal([]byte(call.Arguments), &p) != nil {
		return
	}
	if c, err := p.apply(h.base, h.attempts); err == nil {
		result, _, _ := strings.Cut(output, "\n")
		h.attempts = append(h.attempts, attempt{candidate: c, proposed: call.Name == proposeAction, result: protocol.Cut(result, eventBytes)})
	}
}

// earlierMissions returns the ids of the latest missions on an orchestrator, apart from one.
func (m Missions) earlierMissions(ctx context.Context, orchestrator, except string) (ids []string, err error) {
	err = m.Each(ctx, protocol.Filter{Agent: Agent}, func(thread protocol.Thread) bool {
		if thread.ID != except && cmp.Or(thread.Labels[labelOrchestrator], protocol.MainOrchestrator) == cmp.Or(orchestrator, protocol.MainOrchestrator) {
			ids = append(ids, thread.ID)
		}
		return len(ids) < missionsShown
	})
	return ids, err
}

func (m Missions) earlierCandidates(ctx context.Context, call actions.Invocation, _ struct{}) (string, error) {
	others, err := m.earlierMissions(ctx, call.Labels[labelOrchestrator], call.Thread)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, mission := range append([]string{call.Thread}, others...) {
		h, err := m.history(ctx, mission)
		if errors.Is(err, protocol.ErrNotFound) { // it has just been deleted
			continue
		} else if err != nil {
			return "", err
		}
		if len(h.attempts) == 0 {
			continue
		}
		fmt.Fprintf(&text, "\n=== %s, on version %d, for %s ===\n", mission, base(h.labels), h.labels[labelReason])
		shown := map[string]bool{}
		for _, a := range h.attempts {
			if !shown[a.id] {
				fmt.Fprintf(&text, "Candidate %s:\n%s\n", a.id, protocol.Cut(a.diff, diffBytes))
			}
			shown[a.id] = true
			fmt.Fprintf(&text, "%s %s: %s\n", map[bool]string{false: "Tried", true: "Proposed"}[a.proposed], a.id, a.result)
		}
		if version := m.Versions.State().ProposedBy(mission); version != nil && version.RolledBack {
			fmt.Fprintf(&text, "Version %d was later rolled back.\n", version.Version)
		}
	}
	return cmp.Or(text.String(), "No candidate has been tried yet."), nil
}
