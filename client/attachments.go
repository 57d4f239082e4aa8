package client

import (
	"context"

	"github.com/skein/skein/protocol"
)

// Attachment is an image or a PDF in a Goal or a Signal.
type Attachment = protocol.Attachment

// Attachment returns the type and the data of one of a thread's attachments, given the hash from the thread or from an event.
func (c *Client) Attachment(ctx context.Context, id, hash string) (Attachment, error) {
	return ask[Attachment](ctx, c, protocol.SubjectAttachment, quick, protocol.AttachmentRequest{ID: id, Hash: hash})
}
