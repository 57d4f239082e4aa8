package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/skein/skein/client"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// ThreadArg is the first argument of a command on one thread.
type ThreadArg struct {
	ID string `arg:"" help:"The thread."`
}

// open checks the id, and then finds the node.
func (t ThreadArg) open(ctx context.Context, a *app) (*session, error) {
	if err := protocol.CheckID(t.ID); err != nil {
		return nil, usageError{err}
	}
	return a.connect(ctx)
}

// labels is a flag that may be repeated.
type labels map[string]string

// Decode implements kong.MapperValue.
func (l *labels) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("KEY=VALUE")
	if err != nil {
		return err
	}
	key, value, found := strings.Cut(token.String(), "=")
	if !found {
		return fmt.Errorf("%q has no value; write KEY=VALUE", key)
	}
	if _, twice := (*l)[key]; twice {
		return fmt.Errorf("%q is given twice; a thread has one value for a key", key)
	}
	if *l == nil {
		*l = labels{}
	}
	(*l)[key] = value
	return protocol.CheckLabels(*l)
}

// owner is a flag that may not be empty: an unset shell variable must not stand for every owner.
type owner string

// Decode implements kong.MapperValue.
func (o *owner) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("OWNER")
	if err != nil {
		return err
	}
	if *o = owner(token.String()); *o == "" {
		return errors.New("it is empty; name the owner, or leave the flag out")
	}
	return protocol.CheckOwner(string(*o))
}

// GoalFlags make a goal.
type GoalFlags struct {
	Goal string `arg:"" help:"What the agent should do; - reads it from stdin."`
	GoalOptions
}

// GoalOptions are all of a goal but its text.
type GoalOptions struct {
	AttachFlag
	ID               string            `placeholder:"ID" help:"The thread's id. The same id and goal again start nothing."`
	Agent            string            `placeholder:"NAME" help:"An agent in skein.toml."`
	Owner            owner             `placeholder:"OWNER" help:"The end user whom the thread belongs to."`
	Instructions     string            `placeholder:"TEXT" help:"Add this to the agent's instructions."`
	History          string            `placeholder:"FILE" predictor:"file" help:"Earlier turns, as a JSON list of objects with role and text."`
	Label            labels            `placeholder:"KEY=VALUE" help:"Label the thread; repeatable."`
	Action           []string          `placeholder:"GLOB" xor:"actions" help:"Offer only these of the agent's actions; repeatable."`
	NoActions        bool              `xor:"actions" help:"Offer no action."`
	BudgetIterations *int              `placeholder:"N" help:"Limit the model's turns."`
	BudgetTokens     *int              `placeholder:"N" help:"Limit the tokens."`
	BudgetUSD        *float64          `name:"budget-usd" placeholder:"USD" help:"Limit the cost."`
	BudgetTime       *client.Duration  `placeholder:"10m" help:"Limit the time spent running."`
	OutputSchema     string            `placeholder:"FILE" predictor:"file" help:"A JSON Schema that the answer must satisfy."`
	Priority         protocol.Priority `placeholder:"batch" help:"With batch, interactive goals go first."`
	MemoryScope      string            `placeholder:"SCOPE" help:"The memory that the thread reads and writes."`
}

// submit returns once the goal's thread is on disk.
func (f GoalFlags) submit(ctx context.Context, a *app) (*session, client.Thread, error) {
	text, err := a.text(ctx, f.Goal)
	if err != nil {
		return nil, client.Thread{}, err
	}
	goal, err := f.goal(a, text)
	if err != nil {
		return nil, client.Thread{}, err
	}
	s, err := a.connect(ctx)
	if err != nil {
		return nil, client.Thread{}, err
	}
	thread, err := s.Submit(ctx, goal)
	return s, thread, err
}

func (f GoalOptions) goal(a *app, text string) (goal client.Goal, err error) {
	goal = client.Goal{
		ID: f.ID, Text: text, Agent: f.Agent, Owner: string(f.Owner), Instructions: f.Instructions, Labels: f.Label, Actions: f.Action, MemoryScope: f.MemoryScope, Priority: f.Priority,
		Budget: client.Budget{Iterations: f.BudgetIterations, Tokens: f.BudgetTokens, USD: f.BudgetUSD, Time: f.BudgetTime},
	}
	// An empty --action, as from an unset shell variable, must not offer every action.
	if f.NoActions || a.given("action") && len(f.Action) == 0 {
		goal.Actions = []string{}
	}
	if goal.Attachments, err = f.attachments(); err != nil {
		return goal, err
	}
	if f.History != "" {
		text, err := readFile(f.History, protocol.MaxGoalBytes)
		if err != nil {
			return goal, err
		}
		const form = `write a list such as [{"role": "user", "text": "Hello"}]`
		if !strings.HasPrefix(strings.TrimSpace(text), "[") {
			return goal, usagef("%s is not a JSON list; %s", f.History, form)
		}
		if goal.History, err = protocol.Parse[[]client.Turn](f.History, []byte(text)); err != nil {
			return goal, usagef("%w; %s", err, form)
		}
	}
	if f.OutputSchema != "" {
		schema, err := readFile(f.OutputSchema, protocol.MaxSchemaBytes)
		if err != nil {
			return goal, err
		}
		if schema == "" {
			return goal, usagef("%s is empty; it should hold a JSON Schema", f.OutputSchema)
		}
		goal.OutputSchema = []byte(schema)
	}
	if err := goal.Validate(); err != nil {
		return goal, usageError{err}
	}
	return goal, nil
}

// FilterFlags select threads.
type FilterFlags struct {
	Status host.Status `placeholder:"STATUS" predictor:"status" help:"Only threads of this status."`
	Reason host.Reason `placeholder:"REASON" predictor:"reason" help:"Only threads that failed for this reason."`
	Agent  string      `placeholder:"NAME" help:"Only this agent's threads."`
	Label  labels      `placeholder:"KEY=VALUE" help:"Only threads with this label; repeatable."`
	Owner  owner       `placeholder:"OWNER" help:"Only this owner's threads."`
	Parent string      `placeholder:"ID" help:"Only this thread's children."`
	ForkOf string      `placeholder:"ID" help:"Only this thread's forks."`
	Since  string      `placeholder:"WHEN" help:"Only threads created since an age (24h), a day in UTC (2027-01-31) or an RFC 3339 time."`
	Until  string      `placeholder:"WHEN" help:"Only threads created until then."`

	EndedSince string `placeholder:"WHEN" help:"Only threads that ended since then."`
	EndedUntil string `placeholder:"WHEN" help:"Only threads that ended until then."`
	Search     string `placeholder:"WORDS" help:"Only threads with all these words in their goal or answer."`

	WaitingFor protocol.WaitKind `placeholder:"KIND" help:"Only threads that wait for an approval, message, event, result or time."`
	ScoreBelow *float64          `placeholder:"0.5" help:"Only threads whose latest answer has a score under this."`
	Evaluation string            `placeholder:"ID" help:"Only the runs of this evaluation, or of all."`
}

func (f FilterFlags) filter(limit int) client.Filter {
	return client.Filter{
		Status: f.Status, Reason: f.Reason, Agent: f.Agent, Labels: f.Label, Parent: f.Parent, Since: f.Since, Until: f.Until, Limit: limit,
		EndedSince: f.EndedSince, EndedUntil: f.EndedUntil, Search: f.Search, ForkOf: f.ForkOf, Owner: string(f.Owner),
		ScoreBelow: f.ScoreBelow, WaitingFor: f.WaitingFor, Evaluation: f.Evaluation,
	}
}

// open checks the filter, and then finds the node.
func (f FilterFlags) open(ctx context.Context, a *app, limit int) (*session, client.Filter, error) {
	filter := f.filter(limit)
	if err := filter.Validate(); err != nil {
		return nil, filter, usageError{err}
	}
	s, err := a.connect(ctx)
	return s, filter, err
}
