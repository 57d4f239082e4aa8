package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/protocol"
)

const (
	documentWritten  = "document_written"
	documentsDeleted = "documents_deleted"
	idsPerEvent      = 1000
)

// DocumentEvent is a message of memory's stream: a document was written, or those with IDs were deleted.
type DocumentEvent struct {
	Type     string            `json:"type"`
	Document protocol.Document `json:"document,omitzero"`
	IDs      []string          `json:"ids,omitempty"`

	At DocumentPosition `json:"-"`
	// Bytes is the size of the message.
	Bytes int `json:"-"`
}

// DocumentPosition names an event. Its time tells it from the event at the same sequence of other data.
type DocumentPosition struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
}

// Documents is the stream of memory's documents. Package memory validates and searches them.
type Documents struct{ stream stream }

// Documents returns memory's stream.
func (s *Store) Documents() Documents { return Documents{s.documents} }

// Digest returns a token of a subject that stands for any text.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// DocumentID returns the id of the document that a thread writes with a key.
func DocumentID(thread, key string) string {
	return Digest(documentPrefix + Digest(thread) + "." + key)
}

// Committed returns the last event that was stored before Open, or that this process has stored since.
func (d Documents) Committed() uint64 { return d.stream.committed.Load() }

// Put stores a document unless one has its id, and returns the one that is stored.
func (d Documents) Put(ctx context.Context, document protocol.Document) (protocol.Document, error) {
	subject := documentPrefix + Digest(document.Thread) + "." + document.ID
	first, err := d.stream.putOnce(ctx, message(subject, protocol.Marshal(DocumentEvent{Type: documentWritten, Document: document})))
	if first == nil {
		return document, err
	}
	event, err := decodeDocument(first)
	return event.Document, err
}

func decodeDocument(msg *stored) (event DocumentEvent, err error) {
	if err = protocol.Unmarshal(msg.Data, &event); err != nil {
		event, err = DocumentEvent{}, damaged("message %d of memory: %w", msg.Sequence, err)
	}
	event.At, event.Bytes = DocumentPosition{msg.Sequence, msg.Time}, len(msg.Data)
	return event, err
}

// Has reports whether the stream still has the event at a position.
func (d Documents) Has(ctx context.Context, at DocumentPosition) (bool, error) {
	msg, err := d.stream.at(ctx, at.Seq)
	return msg != nil && msg.Time.Equal(at.Time), err
}

// Follow visits the events after a sequence until ctx ends. One that cannot be decoded has only its position.
func (d Documents) Follow(ctx context.Context, after uint64, visit func(DocumentEvent)) error {
	if err := d.stream.repairEnd(ctx, message(documentsDeletedSubject, protocol.Marshal(DocumentEvent{Type: documentsDeleted}))); err != nil {
		return err
	}
	return d.stream.follow(ctx, allDocuments, after, func(msg *stored) error {
		event, err := decodeDocument(msg)
		if err != nil {
			d.stream.store.logger.Warn("an event of memory is left out", "error", err)
		}
		visit(event)
		return nil
	})
}

// Sync makes Committed include what other nodes have stored or deleted so far.
func (d Documents) Sync(ctx context.Context) error {
	end, err := d.stream.end(ctx)
	d.stream.committed.raise(end)
	return err
}

// Delete erases documents by id. If one is unknown, it erases none.
func (d Documents) Delete(ctx context.Context, ids []string) error {
	var subjects []string
	for _, id := range ids {
		state, err := d.stream.state(ctx, jetstream.WithSubjectFilter(documentPrefix+"*."+id))
		if err != nil {
			return err
		}
		if len(state.Subjects) == 0 {
			return protocol.ErrNotFound.Errorf("there is no document %s; `skein memory search` shows documents with their ids", id)
		}
		subjects = slices.AppendSeq(subjects, maps.Keys(state.Subjects))
	}
	if err := d.deleteSubjects(ctx, subjects); err != nil {
		return err
	}
	return d.stream.store.Scrub(ctx)
}

// DeleteScope erases the documents of a scope. Scrub then clears the files of them.
func (d Documents) DeleteScope(ctx context.Context, scope string) error {
	var subjects []string
	_, err := d.stream.each(ctx, func(msg *stored) {
		if event, _ := decodeDocument(msg); event.Type == documentWritten && event.Document.Scope == scope { // a damaged one has no scope
			subjects = append(subjects, msg.Subject)
		}
	})
	if err != nil {
		return err
	}
	return d.deleteSubjects(ctx, subjects)
}

func (d Documents) deleteSubjects(ctx context.Context, subjects []string) error {
	for some := range slices.Chunk(subjects, idsPerEvent) {
		// From here on, a node that starts after a crash finishes the deletion.
		if _, err := d.stream.store.updateUpkeep(ctx, func(u *upkeep) { u.Documents = append(u.Documents, some...) }); err != nil {
			return err
		}
		if err := d.finishDeleting(ctx); err != nil {
			return err
		}
	}
	return nil
}

// finishDeleting erases the documents whose deletion has begun. Doing so twice does no harm.
func (d Documents) finishDeleting(ctx context.Context) error {
	begun, _, err := d.stream.store.readUpkeep(ctx)
	if err != nil || len(begun.Documents) == 0 {
		return err
	}
	if err := d.remove(ctx, begun.Documents); err != nil {
		return err
	}
	return d.stream.store.acceptGaps(ctx, []stream{d.stream.store.documents}, func(u *upkeep) {
		u.Deletions++
		u.Documents = slices.DeleteFunc(u.Documents, func(subject string) bool { return slices.Contains(begun.Documents, subject) })
	})
}

// deleteThreads removes the documents that these threads wrote.
func (d Documents) deleteThreads(ctx context.Context, threads []string) error {
	writers := make([]string, len(threads))
	for i, thread := range threads {
		writers[i] = Digest(thread)
	}
	subjects, err := d.stream.subjectsUnder(ctx, documentPrefix, writers)
	if err != nil {
		return err
	}
	return d.remove(ctx, subjects)
}

// remove records the deletion first. After a crash the documents are then still in the
// stream for the next attempt to find. In the other order, the nodes' indexes would keep them.
func (d Documents) remove(ctx context.Context, subjects []string) error {
	for some := range slices.Chunk(subjects, idsPerEvent) {
		deleted := DocumentEvent{Type: documentsDeleted}
		for _, subject := range some {
			deleted.IDs = append(deleted.IDs, subject[strings.LastIndexByte(subject, '.')+1:])
		}
		_, err := d.stream.put(ctx, message(documentsDeletedSubject, protocol.Marshal(deleted)))
		if err == nil {
			err = d.stream.eraseSubjects(ctx, some, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
