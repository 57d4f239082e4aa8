package skein

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/skein/skein/internal/api"
	"github.com/skein/skein/internal/memory"
	"github.com/skein/skein/protocol"
)

func (n *Node) openMemory(ctx context.Context) (err error) {
	options := memory.Options{Replicas: n.place.Replicas(), Dir: filepath.Join(n.config.Data, "memory-index"), Logger: n.logger}
	if n.memory, err = memory.Open(ctx, n.conn, options); err != nil {
		return err
	}
	n.closeOnStop(n.memory.Close)
	for _, action := range n.memory.Actions() {
		err = errors.Join(err, n.catalog.Add(action))
	}
	return err
}

func (n *Node) serveMemory() {
	api.Handle(n.api, protocol.SubjectMemorySearch, func(ctx context.Context, query protocol.MemoryQuery) (protocol.Documents, error) {
		found, err := n.memory.Search(ctx, query)
		return protocol.Documents{Documents: found}, err
	})
	api.Handle(n.api, protocol.SubjectMemoryAdd, func(ctx context.Context, d protocol.Document) (protocol.Document, error) {
		return n.memory.Add(ctx, protocol.Document{Type: d.Type, Title: d.Title, Text: d.Text, Scope: d.Scope}, "")
	})
}
