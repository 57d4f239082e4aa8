package kernel

import (
	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// keepAttachments stores the files that the thread does not have yet, and returns them all as the next event is to name them.
func (k *Kernel) keepAttachments(attachments []protocol.Attachment) []protocol.Attachment {
	stored, blobs := events.Detach(attachments)
	for _, blob := range blobs {
		if !k.state.HasAttachment(blob.Hash) {
			k.entry.Own = append(k.entry.Own, blob)
		}
	}
	return stored
}

// attachmentsForChild returns the files that a goal or a message for a child refers to, up to the limits of one message.
func (k *Kernel) attachmentsForChild(text string) []protocol.Attachment {
	files, size := k.state.AttachmentsIn(text), 0
	for i, file := range files {
		if size += file.Size; i == protocol.MaxAttachments || size > protocol.MaxAttachedBytes {
			return files[:i]
		}
	}
	return files
}
