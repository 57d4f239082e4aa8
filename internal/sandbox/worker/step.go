package worker

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/dialect"
	"github.com/skein/skein/internal/kernel/hostcall"
	"github.com/skein/skein/protocol"
)

const (
	maxStdoutBytes = 64 << 10
	// maxValueBytes bounds a step's return value, answer and changes to State together, so that its outcome fits one call.
	maxValueBytes = protocol.MaxCallBytes - 2*maxStdoutBytes - maxDetailBytes
	// maxLastBytes is the longest action's output that stays in State after its step.
	maxLastBytes = 1 << 20
)

// A step gives a block of code its Call, Ask, State and stdout.
type step struct {
	pipe   hostcall.Pipe
	state  map[string]any
	stdout tail
	// firstEngine says that the run was stored by engine 1, which read every number as a float64 and let Ask
	// return a reply that was cut. Its steps must do the same, or they would not repeat their logged calls.
	firstEngine bool
	// callOutputs are the keys of State that Call has set. They are dropped after the step if they are too long.
	callOutputs map[string]bool
}

// warmUpStep has the interpreter load what any step needs while the worker is still a spare.
func warmUpStep() {
	_, _ = dialect.RunStep(dialect.Step{Code: "fmt.Sprint(1)", State: map[string]any{}, Stdout: io.Discard})
}

func interpretStep(code, engine string, state map[string]string) func(*run) {
	return func(r *run) {
		s := &step{pipe: r, firstEngine: engine == "1", state: make(map[string]any, len(state)), callOutputs: map[string]bool{}}
		var outcome events.CodeFinished
		if err := s.run(code, state, &outcome); err != nil {
			outcome = events.CodeFinished{Error: protocol.Cut(err.Error(), maxDetailBytes), State: outcome.State}
		}
		outcome.Stdout = s.stdout.String()
		r.Send(hostcall.Call{Kind: hostcall.CodeReturn, Code: &outcome})
	}
}

func (s *step) run(code string, state map[string]string, outcome *events.CodeFinished) error {
	for key, text := range state {
		value, err := s.decode(text)
		if err != nil {
			return fmt.Errorf("reading State[%q]: %w", key, err)
		}
		s.state[key] = value
	}
	result, err := dialect.RunStep(dialect.Step{Code: code, State: s.state, Call: s.call, Ask: s.ask, Stdout: &s.stdout})
	// What a failed step did before it failed has happened, so State keeps it.
	var stateErr error
	outcome.State, stateErr = s.changes(state)
	if err = errors.Join(err, stateErr); err == nil {
		err = conclude(result, outcome)
	}
	size := len(outcome.Return) + len(outcome.Answer)
	for key, text := range outcome.State {
		size += len(key) + len(text)
	}
	if size > maxValueBytes {
		outcome.State = nil
		return errors.Join(err, fmt.Errorf("the step's result and its changes to State take %d bytes, over the limit of %d, so State is unchanged; keep less", size, maxValueBytes))
	}
	return err
}

func conclude(result dialect.StepResult, outcome *events.CodeFinished) (err error) {
	if result.HasReturn {
		if outcome.Return, err = encode("the returned value", result.Return, forState); err != nil {
			return err
		}
	}
	if outcome.Final = result.Final; result.Final {
		var isText bool
		if outcome.Answer, isText = result.Answer.(string); !isText {
			outcome.Answer, err = encode("FINAL's answer", result.Answer, forOthers)
		}
	}
	return err
}

// changes leaves out, and reports, the first key whose value JSON cannot hold.
func (s *step) changes(before map[string]string) (changed map[string]string, first error) {
	changed = map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(s.state)) {
		text, err := encode(fmt.Sprintf("State[%q]", key), s.state[key], forState)
		switch {
		case err != nil && first == nil:
			first = err
		case err != nil:
		case s.callOutputs[key] && len(text) > maxLastBytes:
			delete(s.state, key)
		case !s.sameValue(before[key], text):
			changed[key] = text
		}
	}
	for key := range before {
		if _, kept := s.state[key]; !kept {
			changed[key] = ""
		}
	}
	return changed, first
}

func (s *step) call(name string, args map[string]any) (any, error) {
	arguments, err := encode(fmt.Sprintf("the arguments of %q", name), args, forOthers)
	if err != nil {
		return nil, err
	}
	s.pipe.Send(hostcall.Call{Kind: hostcall.Actions, Calls: []host.Call{{Name: name, Arguments: arguments}}})
	result := s.pipe.Receive().Results[0]
	if result.Error != "" {
		return nil, fmt.Errorf("%s: %s: %s", name, result.Error, result.Output)
	}
	// State gets a value of its own, so that changing the one returned does not change it.
	s.state["last_"+name] = s.output(result.Output)
	s.callOutputs["last_"+name] = true
	return s.output(result.Output), nil
}

func (s *step) output(text string) any {
	if start := strings.TrimLeft(text, " \t\r\n"); strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") {
		if value, err := s.decode(text); err == nil {
			return value
		}
	}
	return text
}

func (s *step) ask(prompt string) string {
	s.pipe.Send(hostcall.Call{Kind: hostcall.Model, Request: &events.ModelRequested{Aside: true, Add: []host.Message{host.User(prompt)}}})
	reply := s.pipe.Receive().Reply
	if reply.Error != "" {
		// Code cannot recover, so this ends the step, with the line that asked.
		panic(fmt.Sprintf("Ask failed (%s): %s", reply.Error, reply.Detail))
	}
	if reply.Finish == host.FinishLength && !s.firstEngine {
		panic("Ask failed: the reply was cut at the model's limit on output; ask for less at a time")
	}
	return reply.Message.Text
}

// tail keeps the last maxStdoutBytes that are written to it.
type tail struct {
	kept  []byte
	total int
}

func (t *tail) Write(p []byte) (int, error) {
	t.total += len(p)
	t.kept = append(t.kept, p[max(0, len(p)-maxStdoutBytes):]...)
	if len(t.kept) > 2*maxStdoutBytes {
		t.kept = slices.Delete(t.kept, 0, len(t.kept)-maxStdoutBytes)
	}
	return len(p), nil
}

func (t *tail) String() string {
	if t.total <= maxStdoutBytes {
		return string(t.kept)
	}
	kept := t.kept[len(t.kept)-maxStdoutBytes:]
	for len(kept) > 0 && !utf8.RuneStart(kept[0]) {
		kept = kept[1:]
	}
	return fmt.Sprintf("[%d earlier bytes are dropped]\n%s", t.total-len(kept), kept)
}
