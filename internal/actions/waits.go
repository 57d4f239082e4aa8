package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/protocol"
)

// The actions by which a model waits.
const (
	Sleep        = "sleep"
	WaitForEvent = "wait_for_event"
	AskUser      = "ask_user"
)

// AddWaits adds those actions, except where another action has the name.
// Their descriptions are short because every request pays for them.
func (c *Catalog) AddWaits() (err error) {
	for _, definition := range []Definition{
		waitAction(Sleep, "Pause for a duration, or until a time.",
			`"duration":{"type":"string","description":"Like 30s, 2h or 3d."},"until":{"type":"string","description":"RFC 3339."}}`, withArguments(sleep)),
		waitAction(WaitForEvent, "Wait for a named outside event, and get its text.",
			`"name":{"type":"string"},"timeout":{"type":"string","description":"Like 3d."}},"required":["name"]`, withArguments(waitForEvent)),
		waitAction(AskUser, "Ask the user, only if you cannot go on without the answer.",
			`"question":{"type":"string"}},"required":["question"]`, withArguments(askUser)),
	} {
		if c.current().entries[actionKey{name: definition.Name}] == nil {
			err = errors.Join(err, c.Add(definition))
		}
	}
	return err
}

func waitAction(name, description, properties string, run func(context.Context, Invocation) (Output, error)) Definition {
	return Definition{
		Action: host.Action{Name: name, Description: description, Parameters: `{"type":"object","properties":{` + properties + `}`, Effect: host.EffectRead},
		Run:    run, waits: true,
	}
}

func pauseFor(wait events.Wait, state string) Output {
	return Output{pause: &policy.Pause{Wait: wait, State: state}}
}

// parseWait reads the length of a wait. Zero becomes the shortest that there is, since a Wait takes zero as no limit.
func parseWait(argument, text string) (protocol.Duration, error) {
	var length protocol.Duration
	if err := length.UnmarshalText([]byte(text)); err != nil {
		return 0, Errorf(host.ActionInvalid, "%s: %v", argument, err)
	}
	return max(length, 1), nil
}

type sleepArguments struct {
	Duration string `json:"duration"`
	Until    string `json:"until"`
}

func sleep(_ context.Context, call Invocation, args sleepArguments) (Output, error) {
	switch {
	case call.Resumed != nil:
		return Output{Text: "It is now " + call.Resumed.Now.Format(time.RFC3339) + "."}, nil
	case (args.Duration == "") == (args.Until == ""):
		return Output{}, Errorf(host.ActionInvalid, `give either duration, such as "2h", or until, such as "2030-01-31T09:00:00Z"`)
	case args.Duration != "":
		length, err := parseWait("duration", args.Duration)
		return pauseFor(events.Wait{After: length}, ""), err
	}
	until, err := time.Parse(time.RFC3339, args.Until)
	if year := until.UTC().Year(); err != nil || year < 1970 || year > 9999 {
		return Output{}, Errorf(host.ActionInvalid, `until: %.60q is not a time with its zone; write one like "2030-01-31T09:00:00Z"`, args.Until)
	}
	return pauseFor(events.Wait{Until: until.UTC()}, ""), nil
}

type eventArguments struct {
	Name    string `json:"name"`
	Timeout string `json:"timeout"`
}

func waitForEvent(_ context.Context, call Invocation, args eventArguments) (_ Output, err error) {
	switch woken := call.Resumed; {
	case woken == nil:
	case woken.By == host.ByEvent:
		return Output{Text: call.orNotice(woken.Text, "The event came, with no text.")}, nil
	default:
		return timedOut(call, fmt.Sprintf("the event %q did not come", args.Name))
	}
	if err := protocol.CheckEventName(args.Name); err != nil {
		return Output{}, Errorf(host.ActionInvalid, "name: %v", err)
	}
	wait := events.Wait{Event: args.Name}
	if args.Timeout != "" {
		wait.After, err = parseWait("timeout", args.Timeout)
	}
	return pauseFor(wait, ""), err
}

// timedOut is no error for a model, which may well expect it. Code gets one, or it would take the notice for the text.
func timedOut(call Invocation, what string) (Output, error) {
	notice := fmt.Sprintf("The time ran out: %s. It is now %s.", what, call.Resumed.Now.Format(time.RFC3339))
	if call.WholeBytes > 0 {
		return Output{}, errors.New(notice)
	}
	return Output{Text: notice}, nil
}

type questionArguments struct {
	Question string `json:"question"`
}

func askUser(_ context.Context, call Invocation, args questionArguments) (Output, error) {
	switch woken := call.Resumed; {
	case woken != nil && woken.By == host.ByMessage:
		return Output{Text: woken.Text, trusted: true}, nil
	case woken != nil:
		return timedOut(call, "the user did not answer")
	case strings.TrimSpace(args.Question) == "" || len(args.Question) > protocol.MaxQuestionBytes:
		return Output{}, Errorf(host.ActionInvalid, "the question must have 1 to %d bytes", protocol.MaxQuestionBytes)
	}
	return pauseFor(events.Wait{Question: args.Question, After: protocol.Duration(call.terms.ResultTimeout)}, ""), nil
}

// defaultResultTimeout is how long a late result may take where no rule says.
const defaultResultTimeout = 7 * 24 * time.Hour

// resultTimeout returns how long a call may wait for its result.
func (call Invocation) resultTimeout() time.Duration {
	return cmp.Or(call.terms.ResultTimeout, call.terms.Timeout, defaultResultTimeout)
}

// Complete makes a call's result of its completion, as Run does of a reply: hooks after, then sanitising.
func (c *Catalog) Complete(ctx context.Context, call Invocation, completion protocol.Completion) Result {
	result := Result{Output: completion.Output}
	if completion.Error != "" {
		result = Result{Output: strings.TrimSpace(completion.Error + "\n" + completion.Output), Error: host.ActionFailed}
	}
	call.Arguments, call.memory = orEmptyObject(call.Arguments), &Reservation{budget: c.outputs}
	call.Progress = c.cleanProgress(nil)
	return c.finish(ctx, c.current().hooks, call, result)
}

// cleanProgress returns a function that redacts and bounds a tool's progress report, and passes it to publish, if that is set.
func (c *Catalog) cleanProgress(publish func(string)) func(string) {
	const maxProgressBytes = 1000
	return func(text string) {
		if publish != nil {
			publish(protocol.Cut(c.clean(text), maxProgressBytes))
		}
	}
}
