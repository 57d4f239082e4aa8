package protocol

import (
	"bytes"
	"encoding/base64"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// The limits on attachments.
const (
	// MaxAttachmentBytes bounds one file.
	MaxAttachmentBytes = 10 << 20
	// MaxAttachments and MaxAttachedBytes bound the files of one goal, message or result, together.
	MaxAttachments   = 20
	MaxAttachedBytes = 16 << 20
	// MaxAttachmentNameBytes bounds a file's name.
	MaxAttachmentNameBytes = 255
	// MaxRequestBytes bounds the JSON of a goal or a message, with its attachments in base64.
	MaxRequestBytes = 24 << 20
)

// MediaTypePDF is the only type of attachment that is not an image.
const MediaTypePDF = "application/pdf"

// Attachment is an image or a PDF. A request gives its Data. Threads and events have Hash and Size instead.
type Attachment struct {
	// Name is the file's, for the model and for people.
	Name string `json:"name,omitzero"`
	// MediaType is image/png, image/jpeg, image/gif, image/webp or application/pdf. A node corrects it from the data.
	MediaType string `json:"media_type,omitzero"`
	Data      []byte `json:"data,omitzero"`
	// Hash names the stored file within its thread.
	Hash string `json:"hash,omitzero"`
	Size int    `json:"size,omitzero"`
}

// AttachmentRequest asks for the data of one of a thread's attachments.
type AttachmentRequest struct {
	ID   string `json:"id"`
	Hash string `json:"hash"`
}

// DetectMediaType returns the type of a file from its first bytes, or "" if it cannot be attached.
func DetectMediaType(data []byte) string {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case starts("\x89PNG\r\n\x1a\n"):
		return "image/png"
	case starts("\xff\xd8\xff"):
		return "image/jpeg"
	case starts("GIF87a"), starts("GIF89a"):
		return "image/gif"
	case starts("RIFF") && len(data) >= 12 && string(data[8:12]) == "WEBP":
		return "image/webp"
	case bytes.HasPrefix(bytes.TrimLeft(trimMark(data), " \t\r\n"), []byte("%PDF-")):
		return MediaTypePDF
	}
	return ""
}

// CheckAttachments refuses files that are past the limits, or are neither images nor PDFs.
func CheckAttachments(attachments []Attachment) error {
	if len(attachments) > MaxAttachments {
		return ErrTooLarge.Errorf("%d attachments is over the limit of %d", len(attachments), MaxAttachments)
	}
	total := 0
	for i, a := range attachments {
		total += len(a.Data)
		switch {
		case len(a.Name) > MaxAttachmentNameBytes || !isText(a.Name):
			return ErrInvalid.Errorf("attachment %d: its name must be UTF-8 text of at most %d bytes", i+1, MaxAttachmentNameBytes)
		case len(a.Data) == 0:
			return ErrInvalid.Errorf("attachment %d (%q) is empty; give the file in data, as base64", i+1, a.Name)
		case len(a.Data) > MaxAttachmentBytes:
			return ErrTooLarge.Errorf("attachment %d (%q): %d bytes is over the limit of %d MiB for a file", i+1, a.Name, len(a.Data), MaxAttachmentBytes>>20)
		case DetectMediaType(a.Data) == "":
			return ErrInvalid.Errorf("attachment %d (%q) is not a PNG, JPEG, GIF, WebP or PDF file; convert it, or put its text in the message", i+1, a.Name)
		case total > MaxAttachedBytes:
			return ErrTooLarge.Errorf("the attachments are over the limit of %d MiB in all; send some in a later message", MaxAttachedBytes>>20)
		}
	}
	return nil
}

// encodedBytes returns how much of a request's JSON is the attachments' data.
func encodedBytes(attachments []Attachment) (size int) {
	for _, a := range attachments {
		size += base64.StdEncoding.EncodedLen(len(a.Data))
	}
	return size
}

const (
	referencePrefix = "[attachment "
	hashLength      = 32
)

// Reference returns the line that stands for a stored attachment in a message's text. An orchestrator handles
// only that line. The kernel sends the file along with any message that holds it.
func (a Attachment) Reference() string {
	if a.Name == "" {
		return referencePrefix + a.Hash + ": " + a.MediaType + "]"
	}
	return referencePrefix + a.Hash + ": " + a.MediaType + " " + strconv.Quote(a.Name) + "]"
}

// WithReferences returns text followed by a reference to each attachment that it does not refer to yet.
func WithReferences(text string, attachments []Attachment) string {
	written := text // a file's name may look like a reference, and does not count as one
	for i, a := range attachments {
		if a.ReferencedIn(written) || slices.ContainsFunc(attachments[:i], func(earlier Attachment) bool { return earlier.Hash == a.Hash }) {
			continue
		}
		if text != "" {
			text += "\n"
		}
		text += a.Reference()
	}
	return text
}

// ReferencedIn reports whether text refers to a stored attachment.
func (a Attachment) ReferencedIn(text string) bool {
	return strings.Contains(text, referencePrefix+a.Hash)
}

// References yields what may be the hashes of the attachments that text refers to.
func References(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for {
			_, rest, _ := strings.Cut(text, referencePrefix)
			if len(rest) < hashLength || !yield(rest[:hashLength]) {
				return
			}
			text = rest
		}
	}
}
