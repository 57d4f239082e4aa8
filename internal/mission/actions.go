package mission

import (
	"context"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/protocol"
)

const (
	// attendedSet is a private set whose memory_write always asks. It takes the place of the usual one in a grant that names it first.
	attendedSet = "mission-attended"
	// sourceTitle is the name under which a mission finds the orchestrator in memory.
	sourceTitle = "orchestrator:main"

	tryAction     = "try_patch"
	proposeAction = "memory_write"
	// noTimeout leaves an evaluation to the mission's budget of time.
	noTimeout = -1

	patchProperties = `"edits":{"type":"array","maxItems":50,"items":{"type":"object","properties":{"file":{"type":"string"},` +
		`"old":{"type":"string","description":"Text that the file has exactly once. Leave it out to append to the file, or to create it."},` +
		`"new":{"type":"string"}},"required":["file","new"]}},` +
		`"candidate":{"type":"string","description":"A candidate that you have tried. Any edits are made on top of it."},` +
		`"file":{"type":"string"},"content":{"type":"string","description":"The whole new text of file. Prefer edits."}`
)

// Actions returns the private actions of missions. No other thread is offered
// them, whatever its permissions, so no other can write the orchestrator.
func (m Missions) Actions() []actions.Definition {
	propose := actions.Definition{
		Action: host.Action{
			Name: proposeAction, Effect: host.EffectIdempotent,
			Description: "Propose a candidate as the next version. It must improve your threads, and must not worsen others that you cannot read.",
			Parameters: `{"type":"object","properties":{"title":{"type":"string","enum":["` + sourceTitle + `"]},` + patchProperties +
				`,"canary":{"type":"integer","minimum":1,"maximum":99,"description":"For a risky change: the percentage of runs that it starts with, if an admin approves it."}},"required":["title"]}`,
		},
		Permission: events.Ask, Admin: true, Timeout: noTimeout, Run: typed(m.propose),
		Preview: func(ctx context.Context, call actions.Invocation) (string, error) {
			output, err := typed(m.preview)(ctx, call)
			return output.Text, err
		},
	}
	attended := propose
	attended.Private = attendedSet
	if m.Unattended {
		propose.Permission = events.Allow
	}
	read := func(name, description, parameters string, run func(context.Context, actions.Invocation) (actions.Output, error)) actions.Definition {
		return actions.Definition{Action: host.Action{Name: name, Effect: host.EffectRead, Description: description, Parameters: `{"type":"object","properties":` + parameters + `}`}, Run: run}
	}
	try := read(tryAction, "Make a candidate from small edits, put it through the deploy gate, and score it on your threads. It deploys nothing.", `{`+patchProperties+`}`, typed(m.try))
	try.Timeout = noTimeout
	list := []actions.Definition{
		propose, try,
		read("read_thread", "Read one of your threads: its agent's instructions and actions, its score, and by default the events that led to its end.",
			`{"id":{"type":"string"},"from":{"type":"integer","minimum":1}},"required":["id"]`, typed(m.readThread)),
		read("read_source", "Read some files of the orchestrator, or find the lines that contain a text.",
			`{"files":{"type":"array","items":{"type":"string"}},"find":{"type":"string"}}`, typed(m.readSource)),
		read("earlier_candidates", "List the candidates of this and earlier missions, with their diffs and results.", `{}`, typed(m.earlierCandidates)),
		read("memory_search", "Search the lessons of rollbacks, and the documents that admins have added.",
			`{"query":{"type":"string"}},"required":["query"]`, typed(m.search)),
	}
	for i := range list {
		list[i].Private = events.PrivateMission
	}
	return append(list, attended)
}

func typed[Arguments any](run func(context.Context, actions.Invocation, Arguments) (string, error)) func(context.Context, actions.Invocation) (actions.Output, error) {
	return func(ctx context.Context, call actions.Invocation) (actions.Output, error) {
		var arguments Arguments
		if err := protocol.Unmarshal([]byte(call.Arguments), &arguments); err != nil {
			return actions.Output{}, actions.Errorf(host.ActionInvalid, "%v", err)
		}
		text, err := run(ctx, call, arguments)
		return actions.Output{Text: text}, err
	}
}
