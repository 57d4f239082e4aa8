package replay

import (
	"context"
	"fmt"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/projections"
)

// mostTries bounds how often a run starts again because its worker was lost.
const mostTries = 20

// Options say how a run is replayed.
type Options struct {
	// Candidate is the source to execute. By default it is the run's own.
	Candidate *events.Blob
	// Trace reports source lines and what the source prints. Each run then gets a worker of its own.
	Trace bool
	// Onward carries on past a difference while the log's answers still fit the
	// calls, so that a changed prompt does not hide a crash at a later turn.
	Onward bool
}

// Verdict is how a replay compares with the log.
type Verdict string

// The verdicts.
const (
	Same    Verdict = "same"
	Differs Verdict = "differs"
	// Crashes is a fault that the log does not have.
	Crashes Verdict = "crashes"
)

// Result is what came of replaying one run.
type Result struct {
	// Run is the seq of its run_started event, and Version the one that it was recorded on.
	Run     int     `json:"run"`
	Version int     `json:"version"`
	Verdict Verdict `json:"verdict"`
	// Calls counts the host calls that were as recorded.
	Calls int `json:"calls"`
	// Seq is the event at which the replay diverged from the log, and Diff a unified diff of recorded against new.
	Seq  int    `json:"seq,omitzero"`
	Diff string `json:"diff,omitzero"`
	// Position is the "file.go:line" of the call that differs, in a traced replay.
	Position string `json:"position,omitzero"`
	// Fault is the panic, runaway or broken rule that ended the replay. The verdict is Same if the log has it too.
	Fault   string  `json:"fault,omitzero"`
	Printed []Print `json:"printed,omitempty"`

	// Positions maps the seq of each call's event to its "file.go:line", in a traced replay.
	Positions map[int]string `json:"-"`
	// Outcome is what the source returned, if the replay got that far.
	Outcome host.Outcome `json:"-"`
	// Runaway says that the fault had its worker killed, as an endless loop or too much memory does.
	Runaway bool `json:"-"`

	// made holds every call of an Onward replay.
	made []madeCall
}

// Print is what the source printed between two host calls.
type Print struct {
	// Before is the seq of the event that the log has next.
	Before int    `json:"before"`
	Text   string `json:"text"`
}

// Report is what came of replaying each run of a thread.
type Report struct {
	Thread string   `json:"thread"`
	Events int      `json:"events"`
	Same   bool     `json:"same"`
	Runs   []Result `json:"runs"`
}

// Thread replays each of a thread's runs. One that diverges from the log is traced, to find the line.
func (r *Replayer) Thread(ctx context.Context, t *Thread, o Options) (Report, error) {
	report := Report{Thread: t.ID, Events: len(t.Log), Same: true}
	for _, run := range t.Runs {
		result, err := r.Run(ctx, t, run, o)
		if err == nil && result.Verdict == Differs && !o.Trace {
			traced := o
			traced.Trace = true
			var again Result
			again, err = r.Run(ctx, t, run, traced)
			result.Position = again.Position
		}
		if err != nil {
			return report, err
		}
		report.Runs = append(report.Runs, result)
		report.Same = report.Same && result.Verdict == Same
	}
	return report, nil
}

// Run replays one run. An error means that it could not be tried.
func (r *Replayer) Run(ctx context.Context, t *Thread, run *projections.Run, o Options) (Result, error) {
	own, err := r.Source(ctx, run, nil)
	if err != nil {
		return Result{}, err
	}
	if o.Candidate == nil {
		return r.run(ctx, t, run, own, run.Input, o)
	}
	candidates, err := r.notes(*o.Candidate)
	if err != nil {
		return Result{}, err
	}
	result, err := r.run(ctx, t, run, *o.Candidate, run.InputWith(candidates.Agents[run.Input.Settings.Agent]), o)
	if err != nil {
		return Result{}, err
	}
	err = r.compareToolNotes(t, run, own, *o.Candidate, &result)
	return result, err
}

func (r *Replayer) run(ctx context.Context, t *Thread, run *projections.Run, source events.Blob, input host.Input, o Options) (Result, error) {
	alone := false
	for try := 1; ; try++ {
		c := newComparison(t, run, o)
		start := c.tape.Start(t.surfaces)
		start.Input, start.Trace, start.Alone = input, o.Trace, alone
		fault, err := r.execute(ctx, source, start, c)
		switch {
		case err != nil:
			return Result{}, err
		case fault == nil:
			return c.result, nil
		case fault.Blame == hostcall.SourceFault:
			c.faulted(fault.Detail)
			c.result.Runaway = alone
			return c.result, nil
		case fault.Blame == hostcall.Unavailable || try == mostTries:
			return Result{}, fmt.Errorf("cannot replay thread %s: %w: %s", t.ID, sandbox.ErrUnavailable, fault.Detail)
		}
		alone = alone || fault.Blame == hostcall.NeedsIsolation
	}
}

// execute gives c the run's calls until it has seen enough, or there is a fault.
func (r *Replayer) execute(ctx context.Context, source events.Blob, start hostcall.Run, c *comparison) (*hostcall.Fault, error) {
	if c.over() {
		return nil, nil
	}
	s := &sink{comparison: c, done: make(chan *hostcall.Fault, 1)}
	defer r.start(source, start, s).Abort()
	select {
	case fault := <-s.done:
		return fault, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// sink passes calls to the comparison. After it has written to done it must not, since the caller then reads it.
type sink struct {
	comparison *comparison
	done       chan *hostcall.Fault
	ended      bool
}

func (s *sink) Calls(calls []hostcall.Call) {
	for _, call := range calls {
		if !s.ended && !s.comparison.take(call) {
			s.end(nil)
		}
	}
}

func (s *sink) Fault(fault hostcall.Fault) {
	if !s.ended {
		s.end(&fault)
	}
}

func (s *sink) end(fault *hostcall.Fault) {
	s.ended = true
	s.done <- fault
}
