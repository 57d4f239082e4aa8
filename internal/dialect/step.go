package dialect

import (
	"errors"
	"fmt"
	"io"

	"github.com/skein/skein/internal/dialect/check"
	"github.com/skein/skein/internal/dialect/link"
	"github.com/skein/skein/internal/dialect/rt"
)

// Step is a model's block of code with all that it can reach.
//
// A value that the block hands out, through State, Call or a StepResult, is for
// encoding as JSON. If it is of a type that the block declared, it is good for
// nothing else.
type Step struct {
	Code string
	// State is changed in place.
	State map[string]any
	Call  func(name string, args map[string]any) (any, error)
	Ask   func(prompt string) string
	// Stdout gets what the block prints. If it is nil, that is discarded.
	Stdout io.Writer
}

// StepResult is what a block came to.
type StepResult struct {
	// Return is the value of the block's return statement or last expression, if HasReturn.
	Return    any
	HasReturn bool
	// Final says that the block called FINAL, with Answer.
	Final  bool
	Answer any
}

// RunStep checks and runs a block. The same block, state and answers give the
// same result. Errors name the block's own lines, as "repl:3". A block that
// returns an error fails with it.
func RunStep(s Step) (StepResult, error) {
	pkg, err := check.Step(s.Code)
	if err != nil {
		return StepResult{}, err
	}
	if s.State == nil {
		s.State = map[string]any{}
	}
	if s.Stdout == nil {
		s.Stdout = io.Discard
	}
	var result StepResult
	var returned error
	c, err := compile(pkg, false, link.Environment{Stdout: s.Stdout, Supplied: map[string]any{
		check.StepCall: s.Call, check.StepAsk: s.Ask, check.StepState: &s.State,
		check.StepStdout: &s.Stdout, check.StepStderr: &s.Stdout,
		check.StepFinal: func(answer any) {
			result = StepResult{Final: true, Answer: rt.Unbox(answer)}
			panic(rt.Exit{})
		},
		check.StepReturn: func(values ...any) {
			result, returned = resultOf(values)
			panic(rt.Exit{})
		},
	}})
	if err != nil {
		return StepResult{}, err
	}
	var last *rt.Site
	err = c.guard(func(site *rt.Site) {
		last = site
		c.Init(site)
		c.Entry.(func(*rt.Site))(site)
	})
	if returned != nil {
		err = fmt.Errorf("%s: %w", c.sites[*last], returned)
	}
	return result, err
}

// resultOf reads a block's values as those of a function whose last result may be an error.
func resultOf(values []any) (StepResult, error) {
	if len(values) > 0 {
		last := values[len(values)-1]
		if err, ok := last.(error); ok {
			// Its Error method may be the block's own, which cannot be left to run later.
			return StepResult{}, errors.New("the code returned an error: " + rt.Sprint(err))
		}
		if last == nil && len(values) > 1 {
			values = values[:len(values)-1]
		}
	}
	if len(values) == 1 {
		return StepResult{Return: rt.Unbox(values[0]), HasReturn: true}, nil
	}
	return StepResult{Return: values, HasReturn: true}, nil
}
