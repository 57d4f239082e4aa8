package memory

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/skein/skein/internal/store"
	"github.com/skein/skein/protocol"
)

// The limits on a document.
const (
	MaxTitleBytes = 1024
	MaxTextBytes  = 256 << 10
)

func types() []string {
	return []string{"spec", "skill", "lesson", "plan", "issue", "summary", "note"}
}

func validate(d protocol.Document) error {
	switch {
	case len(d.Text) > MaxTextBytes:
		return protocol.ErrTooLarge.Errorf("document: the text has %d bytes and the limit is %d; split it", len(d.Text), MaxTextBytes)
	case len(d.Title) > MaxTitleBytes:
		return protocol.ErrTooLarge.Errorf("document: the title is limited to %d bytes", MaxTitleBytes)
	case len(d.Scope) > protocol.MaxLabelBytes || len(d.Thread) > protocol.MaxLabelBytes:
		return protocol.ErrTooLarge.Errorf("document: scope and thread are limited to %d bytes", protocol.MaxLabelBytes)
	case !slices.Contains(types(), d.Type):
		return protocol.ErrInvalid.Errorf("document: type %.40q is not known; use one of %s", d.Type, strings.Join(types(), ", "))
	case strings.TrimSpace(d.Title) == "" || strings.TrimSpace(d.Text) == "":
		return protocol.ErrInvalid.Errorf("document: give it a title and a text")
	case !utf8.ValidString(d.Title) || !utf8.ValidString(d.Text) || !utf8.ValidString(d.Scope) || !utf8.ValidString(d.Thread):
		return protocol.ErrInvalid.Errorf("document: it is not UTF-8; convert it first")
	}
	return nil
}

// Add stores a document and returns it with its id and time, once it is on
// disk. If the document's thread has used the key before, Add stores nothing
// and returns the earlier document. An empty key is never a duplicate.
func (m *Memory) Add(ctx context.Context, d protocol.Document, key string) (protocol.Document, error) {
	if err := validate(d); err != nil {
		return protocol.Document{}, err
	}
	d.ID, d.CreatedAt = store.DocumentID(d.Thread, cmp.Or(key, rand.Text())), time.Now().UTC()
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	return m.documents.Put(ctx, d)
}

// Restore stores a document from a backup under its own id and time.
func (m *Memory) Restore(ctx context.Context, d protocol.Document) error {
	if err := errors.Join(validate(d), protocol.CheckID(d.ID)); err != nil {
		return err
	}
	_, err := m.documents.Put(ctx, d)
	return err
}

// Delete erases documents by id, whoever wrote them. If an id is unknown, it erases none.
func (m *Memory) Delete(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return protocol.ErrInvalid.Errorf(`name the documents to delete in "ids"`)
	}
	for _, id := range ids {
		if protocol.CheckID(id) != nil {
			return protocol.ErrInvalid.Errorf("%.80q is not a document's id; `skein memory search` shows documents with their ids", id)
		}
	}
	if err := m.documents.Delete(ctx, slices.Compact(slices.Sorted(slices.Values(ids)))); err != nil {
		return err
	}
	return m.caughtUp(ctx)
}

// Sync returns once this node's index has every write and deletion so far, on any node.
func (m *Memory) Sync(ctx context.Context) error {
	if err := m.documents.Sync(ctx); err != nil {
		return err
	}
	return m.caughtUp(ctx)
}
