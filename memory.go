package skein

import (
	"context"

	"github.com/skein/skein/protocol"
)

type noMemory struct{}

func (noMemory) Empty() bool { return true }
func (noMemory) Search(context.Context, protocol.MemoryQuery) ([]protocol.Document, error) {
	return nil, nil
}
