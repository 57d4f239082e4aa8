package events

import (
	"slices"

	"github.com/skein/skein/protocol"
)

// Identify returns attachments with the hash, size and true type of their data. One without data stays as it is.
func Identify(attachments []protocol.Attachment) []protocol.Attachment {
	attachments = slices.Clone(attachments)
	for i := range attachments {
		if a := &attachments[i]; len(a.Data) > 0 {
			a.Hash, a.Size, a.MediaType = Hash(a.Data), len(a.Data), protocol.DetectMediaType(a.Data)
		}
	}
	return attachments
}

// Detach returns attachments as an event holds them, and their data as blobs.
func Detach(attachments []protocol.Attachment) (stored []protocol.Attachment, blobs []Blob) {
	stored = Identify(attachments)
	for i := range stored {
		if a := &stored[i]; len(a.Data) > 0 {
			blobs, a.Data = append(blobs, Blob{Hash: a.Hash, Data: a.Data}), nil
		}
	}
	return stored, blobs
}

// Attachments returns the files that came with an event: a goal's, a message's or a result's.
func (e Event) Attachments() []protocol.Attachment {
	switch body := e.Body.(type) {
	case *ThreadCreated:
		return body.Goal.Attachments
	case *SignalReceived:
		return body.Attachments
	case *ActionFinished:
		return body.Attachments
	}
	return nil
}
