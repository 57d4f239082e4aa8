package evaluation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

const (
	keptReports = 20
	// keptCases bounds the cases of a kept report. Those that differ come first.
	keptCases = 500
)

// Reports keeps the latest evaluations' reports, for people to read later. They hold no text
// of any thread, so that a deletion need not change them.
type Reports struct{ Store *store.Store }

// Report is an evaluation as of its latest step.
type Report struct {
	protocol.Evaluation
	UpdatedAt time.Time `json:"updated_at"`
	// Ended is false while it runs, and if its caller went away midway.
	Ended bool `json:"ended"`
	// Slot names the cell that holds its Results. A new report takes over the slot of the oldest.
	Slot int `json:"slot"`
}

type keptResults struct {
	ID      string                `json:"id"`
	Results []protocol.CaseResult `json:"results"`
}

func (r Reports) list() *store.Cell { return r.Store.Cell("evaluations") }

func (r Reports) results(slot int) *store.Cell { return r.Store.Cell(fmt.Sprint("evaluation-", slot)) }

// Save adds the reply to one step. It is idempotent.
func (r Reports) Save(ctx context.Context, step protocol.Evaluation) error {
	report := Report{Evaluation: step, UpdatedAt: time.Now().UTC(), Ended: step.Cursor == ""}
	report.Results, report.Cursor = nil, ""
	err := update(ctx, r.list(), func(all *[]Report) {
		replaced := slices.IndexFunc(*all, func(old Report) bool { return old.ID == step.ID })
		if replaced < 0 && len(*all) == keptReports {
			replaced = keptReports - 1
		}
		if report.Slot = len(*all); replaced >= 0 {
			report.Slot = (*all)[replaced].Slot
			*all = slices.Delete(*all, replaced, replaced+1)
		}
		*all = slices.Insert(*all, 0, report)
	})
	if err != nil {
		return err
	}
	return update(ctx, r.results(report.Slot), func(kept *keptResults) {
		if kept.ID != step.ID || step.Cases == len(step.Results) { // the first step starts afresh
			*kept = keptResults{ID: step.ID}
		}
		kept.Results = withResults(kept.Results, step.Results)
	})
}

func withResults(kept, added []protocol.CaseResult) []protocol.CaseResult {
	for _, result := range added {
		result.Goal, result.Expect = "", ""
		result.Baseline.Answer, result.Baseline.Note, result.Candidate.Answer, result.Candidate.Note = "", "", "", ""
		if !slices.ContainsFunc(kept, func(k protocol.CaseResult) bool {
			return k.Case == result.Case && k.Baseline.Thread == result.Baseline.Thread
		}) {
			kept = append(kept, result)
		}
	}
	order := []protocol.Outcome{protocol.Worse, protocol.Better, protocol.Unscored, protocol.Same}
	slices.SortStableFunc(kept, func(a, b protocol.CaseResult) int {
		return cmp.Compare(slices.Index(order, a.Outcome), slices.Index(order, b.Outcome))
	})
	return kept[:min(len(kept), keptCases)]
}

// List returns the reports without their Results, the latest first.
func (r Reports) List(ctx context.Context) ([]Report, error) {
	all, _, err := read[[]Report](ctx, r.list())
	return all, err
}

// Get returns a report with its Results, the worse first.
func (r Reports) Get(ctx context.Context, id string) (Report, error) {
	all, err := r.List(ctx)
	if err != nil {
		return Report{}, err
	}
	found := slices.IndexFunc(all, func(report Report) bool { return report.ID == id })
	if found < 0 {
		return Report{}, protocol.ErrNotFound.Errorf("there is no evaluation %.80q among the latest %d; run it again, which reuses what was paid for", id, keptReports)
	}
	report := all[found]
	kept, _, err := read[keptResults](ctx, r.results(report.Slot))
	if kept.ID == id {
		report.Results = kept.Results
	}
	return report, err
}

func read[Value any](ctx context.Context, cell *store.Cell) (value Value, revision uint64, err error) {
	data, revision, err := cell.Get(ctx)
	if err == nil && data != nil {
		err = protocol.Unmarshal(data, &value)
	}
	return value, revision, err
}

// update applies change to a cell's value, and again if another request changed it meanwhile.
func update[Value any](ctx context.Context, cell *store.Cell, change func(*Value)) error {
	for {
		value, revision, err := read[Value](ctx, cell)
		if err != nil {
			return err
		}
		change(&value)
		if _, err := cell.Set(ctx, revision, protocol.Marshal(value)); !errors.Is(err, protocol.ErrConflict) {
			return err
		}
	}
}
