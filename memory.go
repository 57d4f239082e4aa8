package skein

import (
	"context"
	"path/filepath"

	"github.com/skein/skein/internal/memory"
)

func (n *Node) openMemory(ctx context.Context) (err error) {
	options := memory.Options{Dir: filepath.Join(n.config.Data, "memory-index"), Logger: n.logger}
	if n.memory, err = memory.Open(ctx, n.store.Documents(), options); err != nil {
		return err
	}
	n.closeOnStop(n.memory.Close)
	return n.live.AddActions(n.memory.Actions()...)
}
