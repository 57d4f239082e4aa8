package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions"
	"github.com/skein/skein/protocol"
)

// reservedTitle starts the titles by which the self-improvement mission proposes a version.
const reservedTitle = "orchestrator:"

// Actions returns memory_search and memory_write. The scope is always the thread's; a model cannot name one.
func (m *Memory) Actions() []actions.Definition {
	return []actions.Definition{{
		Action: host.Action{
			Name:        "memory_search",
			Description: "Search the documents in long-term memory by a few keywords.",
			Parameters:  `{"type":"object","properties":{"query":{"type":"string"}},"required":["query"],"additionalProperties":false}`,
			Effect:      host.EffectRead,
		},
		Run: m.runSearch,
	}, {
		Action: host.Action{
			Name:        "memory_write",
			Description: "Save a document in long-term memory, for later threads. Put its keywords in the title.",
			Parameters: fmt.Sprintf(`{"type":"object","properties":{"title":{"type":"string"},"content":{"type":"string"},`+
				`"type":{"type":"string","enum":%s}},"required":["title","content"],"additionalProperties":false}`, protocol.Marshal(types())),
			Effect: host.EffectIdempotent,
		},
		// Later threads retrieve what is written here automatically.
		Permission: events.Ask,
		Preview: func(_ context.Context, call actions.Invocation) (string, error) {
			_, err := documentIn(call)
			return "", err
		},
		Run: m.runWrite,
	}}
}

func (m *Memory) runSearch(ctx context.Context, call actions.Invocation) (actions.Output, error) {
	var args struct {
		Query string `json:"query"`
	}
	if err := protocol.Unmarshal([]byte(call.Arguments), &args); err != nil {
		return actions.Output{}, actions.Errorf(host.ActionInvalid, "%v", err)
	}
	found, err := m.Search(ctx, protocol.MemoryQuery{Query: args.Query, Scope: call.MemoryScope})
	if err != nil {
		return actions.Output{}, err
	}
	if len(found) == 0 {
		return actions.Output{Text: "No document is relevant."}, nil
	}
	return actions.Output{Text: string(protocol.Marshal(Docs(found)))}, nil
}

// Docs returns documents as a thread sees them, without their scope or the thread that wrote them.
func Docs(documents []protocol.Document) []host.Doc {
	docs := make([]host.Doc, len(documents))
	for i, d := range documents {
		docs[i] = host.Doc{ID: d.ID, Type: d.Type, Title: d.Title, Text: d.Text}
	}
	return docs
}

func (m *Memory) runWrite(ctx context.Context, call actions.Invocation) (actions.Output, error) {
	d, err := documentIn(call)
	if err != nil {
		return actions.Output{}, err
	}
	if d, err = m.Add(ctx, d, call.Key); errors.Is(err, protocol.ErrUnavailable) {
		err = actions.Errorf(host.ActionUnknown, "%v", err)
	}
	if err != nil {
		return actions.Output{}, err
	}
	// Leave out the id, which is new each time, so that the loop can tell when a model repeats itself.
	return actions.Output{Text: fmt.Sprintf("Saved the %s %q.", d.Type, d.Title)}, nil
}

// documentIn returns the document that a call of memory_write would store.
func documentIn(call actions.Invocation) (protocol.Document, error) {
	var args struct {
		Title   string `json:"title"`
		Content string `json:"content"`
		Type    string `json:"type"`
	}
	err := protocol.Unmarshal([]byte(call.Arguments), &args)
	d := protocol.Document{Type: cmp.Or(args.Type, "note"), Title: args.Title, Text: args.Content, Scope: call.MemoryScope, Thread: call.Thread}
	if err = cmp.Or(err, validate(d)); err != nil {
		return d, actions.Errorf(host.ActionInvalid, "%v", err)
	}
	for _, reserved := range []string{reservedTitle, LessonTitle} {
		if strings.HasPrefix(strings.ToLower(strings.TrimSpace(d.Title)), strings.ToLower(reserved)) {
			return d, actions.Errorf(host.ActionDenied, "titles that start with %q are kept for the self-improvement mission", reserved)
		}
	}
	return d, nil
}
