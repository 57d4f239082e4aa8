// Package dialect checks, lowers and interprets the Go that skein accepts.
package dialect

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"sort"
	"testing/fstest"

	"github.com/traefik/yaegi/interp"
	"github.com/traefik/yaegi/stdlib"

	"github.com/skein/skein/host"
)

// Engine changes whenever accepted source may behave differently.
const Engine = "1"

// Options are those of Compile.
type Options struct{ Trace bool }

// Program is a compiled orchestrator.
type Program struct {
	run func(*host.Host, host.Input) host.Outcome
}

// Check reports what is wrong with an orchestrator's files.
func Check(files map[string]string) error {
	_, err := Compile(files, Options{})
	return err
}

// Compile makes a Program of an orchestrator's files.
func Compile(files map[string]string, _ Options) (p *Program, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	tree := fstest.MapFS{}
	var names []string
	for name, text := range files {
		names = append(names, name)
		tree["src/orchestrator/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	sort.Strings(names)
	i := interp.New(interp.Options{GoPath: ".", SourcecodeFilesystem: tree, Stdout: io.Discard, Stderr: io.Discard})
	if err := errors.Join(i.Use(stdlib.Symbols), i.Use(interp.Exports{"github.com/skein/skein/host/host": hostSymbols()})); err != nil {
		return nil, err
	}
	if _, err := i.Eval(`import "orchestrator"`); err != nil {
		return nil, err
	}
	v, err := i.Eval("orchestrator.Run")
	if err != nil {
		return nil, err
	}
	run, ok := v.Interface().(func(*host.Host, host.Input) host.Outcome)
	if !ok {
		return nil, errors.New("Run must be func(h *host.Host, in host.Input) host.Outcome")
	}
	return &Program{run}, nil
}

// Run runs the orchestrator once.
func (p *Program) Run(h *host.Host, in host.Input) (out host.Outcome, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return p.run(h, in), nil
}

// Observe is not implemented yet.
func (p *Program) Observe(at func(position string), print func(text string)) {}

// Step is a model's block of code.
type Step struct {
	Code   string
	State  map[string]any
	Call   func(name string, args map[string]any) (any, error)
	Ask    func(prompt string) string
	Stdout io.Writer
}

// StepResult is what a step came to.
type StepResult struct {
	Return    any
	HasReturn bool
	Final     bool
	Answer    any
}

// RunStep is not implemented yet.
func RunStep(Step) (StepResult, error) {
	return StepResult{}, errors.New("code steps are not implemented yet")
}

func hostSymbols() map[string]reflect.Value {
	return map[string]reflect.Value{
		"Call":                    reflect.ValueOf((*host.Call)(nil)),
		"Result":                  reflect.ValueOf((*host.Result)(nil)),
		"ActionError":             reflect.ValueOf((*host.ActionError)(nil)),
		"ActionFailed":            reflect.ValueOf(host.ActionFailed),
		"ActionUnknown":           reflect.ValueOf(host.ActionUnknown),
		"ActionNotFound":          reflect.ValueOf(host.ActionNotFound),
		"ActionInvalid":           reflect.ValueOf(host.ActionInvalid),
		"ActionDenied":            reflect.ValueOf(host.ActionDenied),
		"ActionSkipped":           reflect.ValueOf(host.ActionSkipped),
		"CodeResult":              reflect.ValueOf((*host.CodeResult)(nil)),
		"Host":                    reflect.ValueOf((*host.Host)(nil)),
		"Role":                    reflect.ValueOf((*host.Role)(nil)),
		"RoleSystem":              reflect.ValueOf(host.RoleSystem),
		"RoleUser":                reflect.ValueOf(host.RoleUser),
		"RoleAssistant":           reflect.ValueOf(host.RoleAssistant),
		"RoleTool":                reflect.ValueOf(host.RoleTool),
		"Message":                 reflect.ValueOf((*host.Message)(nil)),
		"System":                  reflect.ValueOf(host.System),
		"User":                    reflect.ValueOf(host.User),
		"Request":                 reflect.ValueOf((*host.Request)(nil)),
		"Reply":                   reflect.ValueOf((*host.Reply)(nil)),
		"Finish":                  reflect.ValueOf((*host.Finish)(nil)),
		"FinishDone":              reflect.ValueOf(host.FinishDone),
		"FinishLength":            reflect.ValueOf(host.FinishLength),
		"FinishRefusal":           reflect.ValueOf(host.FinishRefusal),
		"ModelError":              reflect.ValueOf((*host.ModelError)(nil)),
		"ModelUnavailable":        reflect.ValueOf(host.ModelUnavailable),
		"ModelAuth":               reflect.ValueOf(host.ModelAuth),
		"ModelContextTooLong":     reflect.ValueOf(host.ModelContextTooLong),
		"ModelInvalid":            reflect.ValueOf(host.ModelInvalid),
		"ModelStaleSurface":       reflect.ValueOf(host.ModelStaleSurface),
		"ModelStopped":            reflect.ValueOf(host.ModelStopped),
		"CheckOutput":             reflect.ValueOf(host.CheckOutput),
		"Input":                   reflect.ValueOf((*host.Input)(nil)),
		"Settings":                reflect.ValueOf((*host.Settings)(nil)),
		"Status":                  reflect.ValueOf((*host.Status)(nil)),
		"StatusCreated":           reflect.ValueOf(host.StatusCreated),
		"StatusRunning":           reflect.ValueOf(host.StatusRunning),
		"StatusWaiting":           reflect.ValueOf(host.StatusWaiting),
		"StatusSuspended":         reflect.ValueOf(host.StatusSuspended),
		"StatusCompleted":         reflect.ValueOf(host.StatusCompleted),
		"StatusStopped":           reflect.ValueOf(host.StatusStopped),
		"StatusFailed":            reflect.ValueOf(host.StatusFailed),
		"Reason":                  reflect.ValueOf((*host.Reason)(nil)),
		"ReasonIterationLimit":    reflect.ValueOf(host.ReasonIterationLimit),
		"ReasonWallClockLimit":    reflect.ValueOf(host.ReasonWallClockLimit),
		"ReasonTokenBudget":       reflect.ValueOf(host.ReasonTokenBudget),
		"ReasonCostBudget":        reflect.ValueOf(host.ReasonCostBudget),
		"ReasonNoProgress":        reflect.ValueOf(host.ReasonNoProgress),
		"ReasonCodeErrors":        reflect.ValueOf(host.ReasonCodeErrors),
		"ReasonActionErrors":      reflect.ValueOf(host.ReasonActionErrors),
		"ReasonInvalidOutput":     reflect.ValueOf(host.ReasonInvalidOutput),
		"ReasonModelUnavailable":  reflect.ValueOf(host.ReasonModelUnavailable),
		"ReasonModelAuth":         reflect.ValueOf(host.ReasonModelAuth),
		"ReasonModelError":        reflect.ValueOf(host.ReasonModelError),
		"ReasonGaveUp":            reflect.ValueOf(host.ReasonGaveUp),
		"ReasonInvalidGoal":       reflect.ValueOf(host.ReasonInvalidGoal),
		"ReasonOrchestratorError": reflect.ValueOf(host.ReasonOrchestratorError),
		"ReasonPlannerContract":   reflect.ValueOf(host.ReasonPlannerContract),
		"ReasonCheckpointFailed":  reflect.ValueOf(host.ReasonCheckpointFailed),
		"ReasonHostUnavailable":   reflect.ValueOf(host.ReasonHostUnavailable),
		"Outcome":                 reflect.ValueOf((*host.Outcome)(nil)),
		"Completed":               reflect.ValueOf(host.Completed),
		"Failed":                  reflect.ValueOf(host.Failed),
		"FailedWith":              reflect.ValueOf(host.FailedWith),
		"Stopped":                 reflect.ValueOf(host.Stopped),
		"Signals":                 reflect.ValueOf((*host.Signals)(nil)),
		"Budget":                  reflect.ValueOf((*host.Budget)(nil)),
		"Doc":                     reflect.ValueOf((*host.Doc)(nil)),
		"Action":                  reflect.ValueOf((*host.Action)(nil)),
		"Effect":                  reflect.ValueOf((*host.Effect)(nil)),
		"EffectRead":              reflect.ValueOf(host.EffectRead),
		"EffectIdempotent":        reflect.ValueOf(host.EffectIdempotent),
		"EffectWrite":             reflect.ValueOf(host.EffectWrite),
		"Surface":                 reflect.ValueOf((*host.Surface)(nil)),
	}
}
