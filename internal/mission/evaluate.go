package mission

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// evaluate compares a candidate with the version that it patches, on the request's threads. Runs that have been paid for
// are used again. All of a mission's evaluations share one budget, which is as large as the mission's own.
func (m Missions) evaluate(ctx context.Context, t trial, request protocol.Evaluate) ([]protocol.CaseResult, error) {
	h := t.history
	prefix := "mission-" + events.Hash([]byte(h.ID))[:8] + "-"
	request.ID = prefix + t.id + "-" + events.Hash(protocol.Marshal(request.Threads))[:6]
	request.Name, request.Files, request.Baseline = h.labels[labelOrchestrator], t.files, new(base(h.labels))

	var spent protocol.Usage
	err := m.Each(ctx, protocol.Filter{Evaluation: protocol.AnyEvaluation, Since: h.CreatedAt.Add(-time.Minute).Format(time.RFC3339)}, func(run protocol.Thread) bool {
		if id := run.Evaluation.ID; strings.HasPrefix(id, prefix) && id != request.ID {
			spent = spent.Add(run.Usage)
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	report := protocol.Evaluation{Stopped: protocol.StopBudget}
	if request.Budget = (protocol.Budget{Tokens: h.Settings.Budget.Tokens, USD: h.Settings.Budget.USD}).Less(spent); !request.Budget.UsedUp() {
		report, err = m.Evaluate(ctx, request)
	}
	switch {
	case err != nil:
		return nil, err
	case report.Stopped == protocol.StopBudget:
		return nil, errors.New("this mission's evaluations have used up their budget, so nothing more can be tried or proposed; say what you have found")
	case report.Stopped == protocol.StopErrors:
		return nil, errors.New("the candidate could not be evaluated, since no case could be run; the agent's model may be down")
	}
	return report.Results, nil
}
