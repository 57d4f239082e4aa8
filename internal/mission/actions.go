package mission

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/internal/memory"
	"github.com/skein/skein/protocol"
)

const (
	// attendedSet is a private set whose memory_write always asks. It takes the place of the usual one in a grant that names it first.
	attendedSet = "mission-attended"
	// sourceTitle is the name under which a mission finds the orchestrator in memory.
	sourceTitle = "orchestrator:main"
	// A mission reads a failed thread this many events, of at most this many bytes, at a time.
	eventsShown = 40
	eventBytes  = 2000
	// canaryShare is the percentage of new runs that an unattended patch gets.
	canaryShare = 10

	patchProperties = `"file":{"type":"string","pattern":"^[a-z][a-z0-9_]{0,60}\\.go$"},"content":{"type":"string","description":"The whole new file."}`
)

// Actions returns the private actions of missions. No other thread is offered
// them, whatever its permissions, so no other can write the orchestrator.
func (m Missions) Actions() []actions.Definition {
	propose := actions.Definition{
		Action: host.Action{
			Name: "memory_write", Effect: host.EffectIdempotent, Description: "Propose the next version of the orchestrator: the present one with one file replaced.",
			Parameters: `{"type":"object","properties":{"title":{"type":"string","enum":["` + sourceTitle + `"]},` + patchProperties + `},"required":["title","file","content"]}`,
		},
		Permission: events.Ask, Admin: true, Run: typed(m.propose),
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
	list := []actions.Definition{propose, {
		Action: host.Action{
			Name: "memory_search", Effect: host.EffectRead, Description: `The query "` + sourceTitle + `" gives the orchestrator's source. Any other searches the lessons of earlier patches.`,
			Parameters: `{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}`,
		},
		Run: typed(m.search),
	}, {
		Action: host.Action{
			Name: "read_thread", Effect: host.EffectRead, Description: "Read events of a failed thread: by default those that lead up to its failure.",
			Parameters: `{"type":"object","properties":{"id":{"type":"string"},"from":{"type":"integer","minimum":1}},"required":["id"]}`,
		},
		Run: typed(m.readThread),
	}, {
		Action: host.Action{
			Name: "try_patch", Effect: host.EffectRead, Description: "Type-check the orchestrator with one file replaced, and run it on scenarios and recorded runs. It changes nothing.",
			Parameters: `{"type":"object","properties":{` + patchProperties + `},"required":["file","content"]}`,
		},
		Run: typed(m.try),
	}}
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

type query struct {
	Query string `json:"query"`
}

func (m Missions) search(ctx context.Context, call actions.Invocation, q query) (string, error) {
	if !strings.HasPrefix(strings.TrimSpace(q.Query), sourceTitle) {
		found, err := m.Memory.SearchForMission(ctx, protocol.MemoryQuery{Query: q.Query})
		return string(protocol.Marshal(memory.Docs(found))), err
	}
	files, err := m.files(ctx, base(call))
	if err != nil {
		return "", err
	}
	var source strings.Builder
	fmt.Fprintf(&source, "Version %d has %d files.\n", base(call), len(files))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&source, "\n=== %s ===\n%s", name, files[name])
	}
	return source.String(), nil
}

type reading struct {
	ID   string `json:"id"`
	From int    `json:"from"`
}

func (m Missions) readThread(ctx context.Context, call actions.Invocation, r reading) (string, error) {
	if !slices.Contains(Threads(call.Labels), r.ID) {
		return "", actions.Errorf(host.ActionDenied, "this mission may read only the threads %s", call.Labels[LabelThreads])
	}
	log, err := m.Log(ctx, r.ID)
	if err != nil {
		return "", err
	}
	first := min(r.From-1, len(log))
	if r.From == 0 {
		failed, _ := lastFailure(log)
		first = max(0, failed-eventsShown)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Thread %s has %d events.\n", r.ID, len(log))
	shown := log[first:min(len(log), first+eventsShown)]
	if r.From == 0 && first > 0 {
		shown = slices.Concat(log[:1], shown) // the goal
	}
	for _, e := range shown {
		fmt.Fprintf(&text, "%d %s %s\n", e.Seq, e.Body.Type(), protocol.Cut(string(protocol.Marshal(e.Body)), eventBytes))
	}
	return text.String(), nil
}
