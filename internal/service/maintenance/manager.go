// Package maintenance works on all of the stored data at once: backup, restore, deletion and
// retention. It reads the store directly, and changes a live thread only through the thread's owner.
package maintenance

import (
	"log/slog"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/keys"
	"github.com/skein/skein/internal/memory"
	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/protocol"
)

// Manager holds the parts of a node that maintenance works with. It has no state of its own.
type Manager struct {
	Engine   *actors.Engine
	Store    *store.Store
	Memory   *memory.Memory
	Versions *orchestrator.Versions
	Keys     *keys.Keys
	// Settings resolves a goal against the node's agents.
	Settings func(protocol.Goal) (events.Settings, error)
	Logger   *slog.Logger
}
