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
	rehearsal.Scenario
}

func scenarios() ([]scenario, error) {
	file, err := protocol.Parse[struct {
		Scenarios []scenario `json:"scenarios"`
	}]("the gate's scenarios", scenariosJSON)
	for i := range file.Scenarios {
		s := &file.Scenarios[i]
		s.Budget = s.Budget.Narrow(protocol.Budget{Iterations: new(scenarioIterations), Tokens: new(scenarioTokens)})
		s.Asides = append(s.Asides, rehearsal.Reply{Text: "The work so far: some calls were made."})
	}
	return file.Scenarios, err
}

var errTooSlow = fmt.Errorf("the scenarios did not end within %v; the source computes too much between host calls, or never stops making them", scenariosTime)

// rehearse holds only faults against the candidate. What it answers, or whether it does, is its own affair.
func (a *attempt) rehearse(ctx context.Context) error {
	all, err := scenarios()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, scenariosTime, errTooSlow)
	defer cancel()
	loop := rehearsal.Loop{Source: a.source, Start: executor.Sandboxed(a.pool), Pool: a.pool}
	for _, s := range all {
		if a.halted {
			break
		}
		a.report.Scenarios++
		played, err := rehearsal.Play(ctx, loop, s.Scenario)
		switch {
		case errors.Is(err, errTooSlow):
			a.halted = true
			a.find(protocol.GateFinding{Scenario: s.Name, Crash: true, Detail: err.Error()})
			return nil
		case err != nil:
			return err
		}
		a.halted = played.Runaway
		if err := a.judge(s.Name, played.Events); err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) judge(scenario string, log []events.Event) error {
	for _, e := range log {
		switch ended, ok := e.Body.(*events.RunEnded); {
		case !ok:
		case ended.Reason == host.ReasonHostUnavailable:
			return protocol.ErrUnavailable.Errorf("the gate could not try the source. %s", ended.Detail)
		case ended.Verdict == events.VerdictFault:
			// A candidate has no number yet.
			detail := strings.TrimPrefix(ended.Detail, "Orchestrator version 0 failed: ")
			a.find(protocol.GateFinding{Scenario: scenario, Crash: true, Detail: detail})
		}
	}
	return nil
}
