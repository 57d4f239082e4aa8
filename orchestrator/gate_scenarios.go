package orchestrator

import (
	"context"
	_ "embed" // for the scenarios
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/internal/replay/executor"
	"github.com/skein/skein/internal/replay/rehearsal"
	"github.com/skein/skein/protocol"
)

const (
	// scenariosTime is hundreds of times what the default loop needs for them all.
	scenariosTime = 30 * time.Second
	// A scenario's budget ends a candidate that never stops asking.
	scenarioIterations = 20
	scenarioTokens     = 2_000_000
)

//go:embed gate_scenarios.json
var scenariosJSON []byte

type scenario struct {
	Name string `json:"name"`
	// Basic marks ordinary work. A loop written from nothing must complete it if its parent
	// does, but need not recover from all the trouble that its parent recovers from.
	Basic bool `json:"basic"`
	rehearsal.Scenario
}

func scenarios() ([]scenario, error) {
	file, err := protocol.Parse[struct {
		Scenarios []scenario `json:"scenarios"`
	}]("the gate's scenarios", scenariosJSON)
	for i := range file.Scenarios {
		s := &file.Scenarios[i]
		s.Budget = s.Budget.Narrow(protocol.Budget{Iterations: new(scenarioIterations), Tokens: new(scenarioTokens)})
		// A candidate may ask the model more often than the default loop does.
		s.Replies[len(s.Replies)-1].Repeat = scenarioIterations
		s.Asides = append(s.Asides, rehearsal.Reply{Text: "The work so far: some calls were made."})
	}
	return file.Scenarios, err
}

var errTooSlow = fmt.Errorf("the scenarios did not end within %v; the source computes too much between host calls, or never stops making them", scenariosTime)

func (a *attempt) playScenarios(ctx context.Context) error {
	all, err := scenarios()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, scenariosTime, errTooSlow)
	defer cancel()
	patch := patches(a.source, a.parent)
	for _, s := range all {
		if a.halted {
			break
		}
		a.report.Scenarios++
		switch err := a.playScenario(ctx, s, patch || s.Basic); {
		case errors.Is(err, errTooSlow):
			a.halted = true
			a.find(protocol.GateFinding{Scenario: s.Name, Crash: true, Detail: err.Error()})
		case err != nil:
			return err
		}
	}
	return nil
}

// patches reports whether source has most of its parent's files, and so was made from it.
func patches(source, parent events.Blob) bool {
	files, _ := source.Source() // both have passed the type check
	parents, _ := parent.Source()
	parents = notes.Code(parents)
	shared := 0
	for name := range parents {
		if _, ok := files[name]; ok {
			shared++
		}
	}
	return 2*shared > len(parents)
}

// playScenario looks for a crash and, with compare, for a regression.
func (a *attempt) playScenario(ctx context.Context, s scenario, compare bool) error {
	play := func(source events.Blob) (*rehearsal.Rehearsal, error) {
		return rehearsal.Play(ctx, rehearsal.Loop{Source: source, Start: executor.Sandboxed(a.pool), Pool: a.pool}, s.Scenario)
	}
	played, err := play(a.source)
	if err != nil {
		return err
	}
	a.halted = played.Runaway
	crashed, err := a.findCrashes(s.Name, played.Events)
	thread := played.Thread()
	if err != nil || crashed || !compare || !thread.Status.Final() || thread.Status == host.StatusCompleted {
		return err
	}
	if played, err = play(a.parent); err != nil {
		return err
	}
	if played.Thread().Status == host.StatusCompleted {
		a.find(protocol.GateFinding{Scenario: s.Name, Regression: true, Detail: regression(thread.Status, thread.Reason, thread.Detail)})
	}
	return nil
}

func (a *attempt) findCrashes(scenario string, log []events.Event) (crashed bool, err error) {
	for _, e := range log {
		switch ended, ok := e.Body.(*events.RunEnded); {
		case !ok:
		case ended.Reason == host.ReasonHostUnavailable:
			return false, protocol.ErrUnavailable.Errorf("the gate could not try the source. %s", ended.Detail)
		case ended.Verdict == events.VerdictFault:
			// A candidate has no number yet.
			detail := strings.TrimPrefix(ended.Detail, "Orchestrator version 0 failed: ")
			a.find(protocol.GateFinding{Scenario: scenario, Crash: true, Detail: detail})
			crashed = true
		}
	}
	return crashed, nil
}
