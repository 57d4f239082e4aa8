package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/dialect"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/internal/schema"
	"github.com/skein/skein/protocol"
)

const (
	// scripted names a scenario's model, and the private set of its actions. The thread has no public one, so none that is real.
	scripted = "scripted"
	// asideModel names the model that serves Scenario.Asides.
	asideModel = "aside"
)

// world is a scenario behind the node's own model client and action pipeline. It implements kernel.World.
type world struct {
	scenario Scenario
	source   string
	notes    notes.Notes
	models   *models.Set
	catalog  *actions.Catalog
	// blobs holds all that the thread's events name.
	blobs []events.Blob
}

func newWorld(s Scenario, source events.Blob) (_ *world, err error) {
	w := &world{scenario: s, source: source.Hash, blobs: []events.Blob{source}}
	if w.notes, err = notes.Of(source); err != nil {
		return nil, err
	}
	turns, asides := models.Config{Name: scripted, Func: inOrder(s.Replies, false)}, models.Config{Name: scripted, Func: inOrder(s.Asides, true)}
	if s.ScriptFile != "" {
		if len(s.Replies)+len(s.Asides) > 0 {
			return nil, errors.New("the scenario has both a ScriptFile and replies; keep one")
		}
		turns = models.Config{Script: s.ScriptFile}
		asides = turns
	}
	turns.ContextTokens = s.ContextTokens
	if w.models, err = models.New(map[string]models.Config{"": turns, asideModel: asides}); err != nil {
		return nil, err
	}
	w.catalog, err = actions.New(actions.Config{ReadBlob: func(_ context.Context, _, hash string) ([]byte, error) {
		if i := slices.IndexFunc(w.blobs, func(b events.Blob) bool { return b.Hash == hash }); i >= 0 {
			return w.blobs[i].Data, nil
		}
		return nil, protocol.ErrNotFound.Errorf("there is no output %s", hash)
	}})
	if err != nil {
		return nil, err
	}
	all := map[string]Action{}
	for name, output := range w.models.ScriptActions() {
		all[name] = Action{Results: []Result{{Output: output}}}
	}
	maps.Copy(all, s.Actions)
	for name, action := range all {
		err = errors.Join(err, w.catalog.Add(action.definition(name)))
	}
	if s.Waits {
		err = errors.Join(err, w.catalog.AddWaits())
	}
	return w, err
}

func (w *world) created() (events.ThreadCreated, error) {
	s := w.scenario
	goal := protocol.Goal{Text: cmp.Or(s.Goal, "Do the task."), Budget: s.Budget}
	model, err := w.models.Info("")
	if err == nil && s.OutputSchema != "" {
		_, err = schema.Compile(s.OutputSchema)
	}
	return events.ThreadCreated{Goal: goal, Settings: events.Settings{
		Agent: protocol.DefaultAgent, Instructions: s.Instructions, ContextTokens: model.ContextTokens, OutputSchema: s.OutputSchema,
		Budget: s.Budget, CodeSteps: !s.NoCodeSteps, CheckpointBytes: protocol.MaxCheckpointBytes,
		Grant: events.Grant{Allow: [][]string{{actions.Sleep, actions.WaitForEvent, actions.AskUser}}, Private: []string{scripted}},
	}}, errors.Join(err, goal.Validate())
}

func (w *world) Engine() string                         { return dialect.Engine }
func (w *world) Actions(grant events.Grant) policy.View { return w.catalog.View(grant) }
func (w *world) HasMemory() bool                        { return len(w.scenario.Docs) > 0 }

// unrestricted leaves a scenario's settings as they are.
var unrestricted = &policy.Agent{CodeSteps: true}

func (*world) Clustered() bool { return false }

func (w *world) Agent(string) *policy.Agent { return unrestricted }

// Cost is zero, as a scenario's model has no price.
func (w *world) Cost(string, protocol.Usage) float64 { return 0 }

// Pick gives version 0, so that a fault ends the thread and nothing rescues it.
func (w *world) Pick(string, *int, string) events.Code { return events.Code{Source: w.source} }
func (w *world) OnProbation(int) bool                  { return false }
func (w *world) RolledBack(int) bool                   { return false }
func (w *world) Rescuer(code events.Code) events.Code  { return code }
func (w *world) Notes(string) notes.Notes              { return w.notes }

func inOrder(replies []Reply, lastRepeats bool) models.Func {
	asked, given := 0, 0
	return func(context.Context, models.Request) (models.Reply, error) {
		if asked++; len(replies) == 0 {
			return models.Reply{}, &models.Error{Class: host.ModelInvalid, Detail: fmt.Sprintf("the scenario has nothing for request %d of this kind; add to its Replies or Asides", asked)}
		}
		next := replies[0]
		if given++; given >= next.Repeat && (len(replies) > 1 || !lastRepeats) {
			replies, given = replies[1:], 0
		}
		if next.Error != "" {
			return models.Reply{}, &models.Error{Class: next.Error, Detail: cmp.Or(next.Text, "the scenario fails here")}
		}
		return models.Reply{Text: next.Text, Calls: slices.Clone(next.Calls), Finish: next.Finish, Usage: protocol.Usage{InputTokens: next.InputTokens}}, nil
	}
}

func (a Action) definition(name string) actions.Definition {
	permission := events.Allow
	if a.Ask {
		permission = events.Ask
	}
	calls := 0
	return actions.Definition{
		Action:  host.Action{Name: name, Description: a.Description, Parameters: a.Parameters, Effect: cmp.Or(a.Effect, host.EffectRead)},
		Private: scripted, Permission: permission,
		Run: func(_ context.Context, call actions.Invocation) (actions.Output, error) {
			var result Result
			if a.Func != nil {
				result = a.Func(call.Arguments)
			} else if len(a.Results) > 0 {
				result = a.Results[min(calls, len(a.Results)-1)]
			}
			calls++
			text := strings.Repeat(result.Output, max(result.Times, 1))
			if result.Error != "" {
				return actions.Output{}, actions.Errorf(result.Error, "%s", text)
			}
			return actions.Output{Text: text, Terminate: result.Terminate, Pending: result.Pending}, nil
		},
	}
}
