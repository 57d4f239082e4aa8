package memory

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skein/skein/internal/store/quorum"
	"github.com/skein/skein/protocol"
)

// The limits on a document.
const (
	MaxTitleBytes = 1024
	MaxTextBytes  = 256 << 10
)

const idsPerEvent = 1000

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
// and returns the document from then. An empty key is a fresh one.
func (m *Memory) Add(ctx context.Context, d protocol.Document, key string) (protocol.Document, error) {
	if err := validate(d); err != nil {
		return protocol.Document{}, err
	}
	d.ID, d.CreatedAt = digest(threadSubjects(d.Thread)+cmp.Or(key, rand.Text())), time.Now().UTC()
	return m.put(ctx, d)
}

// put stores a document unless one has its id, and returns the one that is stored.
func (m *Memory) put(ctx context.Context, d protocol.Document) (protocol.Document, error) {
	prefix := threadSubjects(d.Thread)
	written := event{Type: documentWritten, Document: d}
	data := protocol.Marshal(written)

	err := m.retry(ctx, "store the document", func(ctx context.Context, stream jetstream.Stream) error {
		ack, err := m.js.Publish(ctx, prefix+d.ID, data, jetstream.WithExpectLastSequencePerSubject(0))
		if err == nil {
			m.want(ack.Sequence)
			return nil
		}
		if api, ok := errors.AsType[*jetstream.APIError](err); !ok || api.ErrorCode != jetstream.JSErrCodeStreamWrongLastSequence {
			return err
		}
		first, err := stream.GetLastMsgForSubject(ctx, prefix+d.ID)
		if err != nil {
			return err
		}
		m.want(first.Sequence)
		written = event{}
		return protocol.Unmarshal(first.Data, &written)
	})
	if err != nil {
		return protocol.Document{}, err
	}
	return written.Document, nil
}

// DeleteThreads erases the documents that these threads wrote. When it returns
// they are overwritten in the stream and gone from this node's index. Every other
// node drops them as it follows. After an error, call it again.
func (m *Memory) DeleteThreads(ctx context.Context, ids ...string) error {
	var subjects []string
	for _, thread := range ids {
		if thread == "" {
			continue // that would be every document that people added
		}
		err := m.retry(ctx, "list a thread's documents", func(ctx context.Context, stream jetstream.Stream) error {
			state, err := quorum.State(ctx, stream, jetstream.WithSubjectFilter(threadSubjects(thread)+"*"))
			subjects = slices.AppendSeq(subjects, maps.Keys(state.Subjects))
			return err
		})
		if err != nil {
			return err
		}
	}
	for some := range slices.Chunk(subjects, idsPerEvent) {
		if err := m.erase(ctx, some); err != nil {
			return err
		}
	}
	return m.caughtUp(ctx)
}

// erase tells the indexes first. After a crash the documents are then still in
// the stream for the next try to find; the other way round, indexes would keep them.
func (m *Memory) erase(ctx context.Context, subjects []string) error {
	deleted := event{Type: documentsDeleted}
	for _, subject := range subjects {
		deleted.IDs = append(deleted.IDs, subject[strings.LastIndexByte(subject, '.')+1:])
	}
	err := m.retry(ctx, "record a deletion", func(ctx context.Context, _ jetstream.Stream) error {
		ack, err := m.js.Publish(ctx, deletedSubject, protocol.Marshal(deleted))
		if err == nil {
			m.want(ack.Sequence)
		}
		return err
	})
	for i := 0; i < len(subjects) && err == nil; i++ {
		err = m.retry(ctx, "erase a document", func(ctx context.Context, stream jetstream.Stream) error {
			msg, err := stream.GetLastMsgForSubject(ctx, subjects[i])
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				state, err := quorum.State(ctx, stream, jetstream.WithSubjectFilter(subjects[i]))
				if len(state.Subjects) > 0 {
					return quorum.ErrBehind
				}
				return err
			}
			if err != nil {
				return err
			}
			return stream.SecureDeleteMsg(ctx, msg.Sequence)
		})
	}
	return err
}
