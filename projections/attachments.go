package projections

import (
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// A message holds an attachment as a line of text that refers to it. So an orchestrator keeps, moves and drops
// attachments as it does any text, even if it knows nothing of them. A reference reaches only the thread's own files.

// The limits on the files in one request to a model, which every provider takes.
const (
	maxShownFiles = 20
	maxShownBytes = 20 << 20
)

// attachments holds a thread's files.
type attachments struct {
	byHash map[string]attachment
	// refusedAt is the end of the last run whose request the model rejected, if a user has followed up since.
	refusedAt int
}

type attachment struct {
	protocol.Attachment
	// sentAt is the last event in which a user sent the file, or 0 if only tools have given it.
	sentAt int
}

// Shown is a file that goes to the model with one message of a request.
type Shown struct {
	protocol.Attachment
	// Message is an index in the request's messages.
	Message int
	// Required says that the request must fail if the model cannot take the file, since a user asks about it.
	Required bool
	// Omitted says that the request has no room for the file.
	Omitted bool
}

func (a *attachments) add(e events.Event) {
	for _, file := range e.Attachments() {
		if a.byHash == nil {
			a.byHash = map[string]attachment{}
		}
		sentAt := e.Seq
		if _, result := e.Body.(*events.ActionFinished); result {
			sentAt = a.byHash[file.Hash].sentAt
		}
		a.byHash[file.Hash] = attachment{file, sentAt}
	}
}

// HasAttachment reports whether the thread has a file with this hash.
func (s *State) HasAttachment(hash string) bool { return s.attachments.byHash[hash].Hash != "" }

// NeedsAttachment reports whether a user has sent a file without which the thread's requests to the model fail.
func (s *State) NeedsAttachment() bool {
	for _, file := range s.attachments.byHash {
		if file.sentAt > s.attachments.refusedAt {
			return true
		}
	}
	return false
}

// AttachmentsIn returns the thread's files that text refers to, each once.
func (s *State) AttachmentsIn(text string) (files []protocol.Attachment) {
	if len(s.attachments.byHash) == 0 {
		return nil
	}
	seen := map[string]bool{}
	for hash := range protocol.References(text) {
		if s.HasAttachment(hash) && !seen[hash] {
			files, seen[hash] = append(files, s.attachments.byHash[hash].Attachment), true
		}
	}
	return files
}

// SplitAttachments returns a message's text as it was written, without the references that were added to it, and their files.
func (s *State) SplitAttachments(text string) (string, []protocol.Attachment) {
	files := s.AttachmentsIn(text)
	if len(files) == 0 {
		return text, nil
	}
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return strings.HasPrefix(line, "[") && strings.HasSuffix(line, "]") && len(s.AttachmentsIn(line)) > 0
	})
	return strings.Join(lines, "\n"), files
}

// Shown returns the files of a request, in order. If there are too many, those of the
// last turn go first, then those from users, and then the newest.
func (s *State) Shown(messages []host.Message) (shown []Shown) {
	if len(s.attachments.byHash) == 0 {
		return nil
	}
	lastReply := -1
	for i, m := range messages {
		switch {
		case m.Role == host.RoleAssistant:
			lastReply = i
		case m.Role != host.RoleSystem && !m.IsError: // providers take only text in those
			for _, file := range s.AttachmentsIn(m.Text) {
				shown = append(shown, Shown{Attachment: file, Message: i, Omitted: true, Required: s.attachments.byHash[file.Hash].sentAt > s.attachments.refusedAt})
			}
		}
	}
	count, size := 0, 0
	for rank := range 3 {
		for i := range slices.Backward(shown) {
			file := &shown[i]
			due := rank == 2 || file.Message > lastReply || rank == 1 && s.attachments.byHash[file.Hash].sentAt > 0
			if file.Omitted && due && count < maxShownFiles && size+file.Size <= maxShownBytes {
				file.Omitted, count, size = false, count+1, size+file.Size
			}
		}
	}
	return shown
}
