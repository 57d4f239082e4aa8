package client

import (
	"context"

	"github.com/skein/skein/protocol"
)

// AddMemory stores a document and returns it with its id. It needs an admin.
func (c *Client) AddMemory(ctx context.Context, document Document) (Document, error) {
	return ask[Document](ctx, c, protocol.SubjectMemoryAdd, once, document)
}

// SearchMemory returns the documents that match, best first.
func (c *Client) SearchMemory(ctx context.Context, query MemoryQuery) ([]Document, error) {
	found, err := ask[protocol.Documents](ctx, c, protocol.SubjectMemorySearch, quick, query)
	return found.Documents, err
}

// DeleteMemory erases documents by id. If one is unknown, it erases none. It needs an admin.
func (c *Client) DeleteMemory(ctx context.Context, ids ...string) error {
	_, err := ask[protocol.DocumentIDs](ctx, c, protocol.SubjectMemoryDelete, once, protocol.DocumentIDs{IDs: ids})
	return err
}
