package memory

import (
	"context"
	"strings"

	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// LessonTitle starts the title of the lesson that a rollback leaves for missions. No model may use it.
const LessonTitle = "Rollback of orchestrator version "

// An audience is who reads a document. Each document has exactly one, and it prefixes the document's terms in the index.
type audience string

var (
	everyone = audience(store.Digest("everyone"))
	missions = audience(store.Digest("missions"))
)

// scopeAudience is the threads of a scope. The threads without a scope are one too.
func scopeAudience(scope string) audience { return audience(store.Digest("scope " + scope)) }

func audienceOf(d protocol.Document) audience {
	switch {
	case d.Scope == "" && d.Thread == "": // only an admin writes without a thread
		return everyone
	case d.Scope == "" && d.Type == "lesson" && strings.HasPrefix(d.Title, LessonTitle):
		return missions
	}
	return scopeAudience(d.Scope)
}

// Search is a thread's search. It returns the relevant documents of the query's scope, and of those
// that an admin added for everyone, best first. It sees all that was stored before Open, and all that this
// node has stored or erased since. Other nodes' changes follow as the stream brings them.
func (m *Memory) Search(ctx context.Context, q protocol.MemoryQuery) ([]protocol.Document, error) {
	return m.search(ctx, q, everyone, scopeAudience(q.Scope))
}

// SearchScope finds only the documents of the query's scope.
func (m *Memory) SearchScope(ctx context.Context, q protocol.MemoryQuery) ([]protocol.Document, error) {
	return m.search(ctx, q, scopeAudience(q.Scope))
}

// SearchForMission finds the lessons of rollbacks and the documents for everyone, and nothing that another thread wrote.
func (m *Memory) SearchForMission(ctx context.Context, q protocol.MemoryQuery) ([]protocol.Document, error) {
	return m.search(ctx, q, everyone, missions)
}

// SearchForPerson is Search, but without a scope it finds the lessons of rollbacks too.
func (m *Memory) SearchForPerson(ctx context.Context, q protocol.MemoryQuery) ([]protocol.Document, error) {
	if q.Scope != "" {
		return m.Search(ctx, q)
	}
	return m.search(ctx, q, everyone, scopeAudience(""), missions)
}
