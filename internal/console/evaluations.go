package console

import (
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

const casesPerPage = 25

type evaluationsPage struct {
	frame
	Reports []service.Report
}

func (v *visit) evaluations() error {
	reports, err := v.service.Reports(v.ctx, v.caller)
	if err != nil {
		return err
	}
	page := evaluationsPage{v.frame("Evaluations", "Evaluations"), reports}
	page.Slow = true
	return render(v, http.StatusOK, "evaluations", page)
}

type evaluationPage struct {
	frame
	service.Report
	// Shown is this page's part of the Results. Next is the address of the next part, or "".
	Shown []protocol.CaseResult
	Next  string
}

func (v *visit) evaluation() error {
	report, err := v.service.Report(v.ctx, v.caller, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	from, _ := strconv.Atoi(v.word("cursor")) // anything else gives the first page
	rest := report.Results[min(max(from, 0), len(report.Results)):]
	page := evaluationPage{frame: v.frame("Evaluations", "Evaluation "+report.ID), Report: report, Shown: rest[:min(len(rest), casesPerPage)]}
	if page.Slow = true; len(rest) > casesPerPage {
		page.Next = v.listAddress("cursor", strconv.Itoa(max(from, 0)+casesPerPage))
	}
	for i, result := range page.Shown {
		if result.Baseline.Thread == "" {
			continue
		}
		run, err := call(v.ctx, v.backend, service.Thread, protocol.ThreadRequest{ID: result.Baseline.Thread})
		if err != nil && !errors.Is(err, protocol.ErrNotFound) {
			return err
		}
		page.Shown[i].Goal = run.Goal
	}
	return render(v, http.StatusOK, "evaluation", page)
}

type casePage struct {
	frame
	Evaluation string
	protocol.CaseResult
	Sides []side
}

// side is the baseline's or the candidate's run of a case. Story is nil if it never ran, or has been deleted.
type side struct {
	Name string
	protocol.CaseRun
	Story *transcript
}

// evaluationCase finds a case by its baseline's thread, since two cases may have one name.
func (v *visit) evaluationCase() error {
	report, err := v.service.Report(v.ctx, v.caller, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	found := slices.IndexFunc(report.Results, func(r protocol.CaseResult) bool { return r.Baseline.Thread == v.r.PathValue("run") })
	if found < 0 {
		return protocol.ErrNotFound.Errorf("the report has no such case")
	}
	result := report.Results[found]
	page := casePage{v.frame("Evaluations", "Case "+result.Case), report.ID, result, []side{{"Baseline", result.Baseline, nil}, {"Candidate", result.Candidate, nil}}}
	for i, s := range page.Sides {
		if s.Thread == "" {
			continue
		}
		thread, err := v.openThread(s.Thread)
		if errors.Is(err, protocol.ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		now, _ := thread.At(len(thread.Log)) // the log has that event
		page.Sides[i].Story = tell(thread.Log, now, len(thread.Log))
	}
	page.Slow = true
	return render(v, http.StatusOK, "case", page)
}
