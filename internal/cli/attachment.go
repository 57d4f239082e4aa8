package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/skein/skein/client"
	"github.com/skein/skein/protocol"
)

// AttachFlag adds files to a goal or a message.
type AttachFlag struct {
	Attach []string `placeholder:"FILE" sep:"none" predictor:"file" help:"Attach an image or a PDF; repeatable."`
}

func (f AttachFlag) attachments() (attachments []client.Attachment, _ error) {
	for _, path := range f.Attach {
		data, err := readAttachment(path)
		if err != nil {
			return nil, usageError{err}
		}
		name := strings.ToValidUTF8(filepath.Base(path), "?")
		attachments = append(attachments, client.Attachment{Name: name, MediaType: protocol.DetectMediaType(data), Data: data})
		if err := protocol.CheckAttachments(attachments); err != nil {
			return nil, usageError{err}
		}
	}
	return attachments, nil
}

func readAttachment(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, protocol.MaxAttachmentBytes+1))
	switch {
	case len(data) > protocol.MaxAttachmentBytes:
		return nil, protocol.ErrTooLarge.Errorf("%s is over the limit of %d MiB for an attachment", path, protocol.MaxAttachmentBytes>>20)
	case len(data) == 0 && err == nil:
		return nil, protocol.ErrInvalid.Errorf("%s is empty; attach an image or a PDF", path)
	}
	return data, err
}

type attachmentCmd struct {
	ThreadArg
	Hash string `arg:"" help:"The attachment's hash, as skein show prints it."`
	File string `arg:"" predictor:"file" help:"Where to save it."`
}

func (c *attachmentCmd) Run(ctx context.Context, a *app) error {
	s, err := c.open(ctx, a)
	if err != nil {
		return err
	}
	attachment, err := s.Attachment(ctx, c.ID, c.Hash)
	if err != nil {
		return err
	}
	if err := os.WriteFile(c.File, attachment.Data, 0o600); err != nil {
		return err
	}
	if attachment.Data = nil; a.JSON {
		printJSON(a.out, attachment)
	} else {
		a.out.printf("Saved %d bytes of %s to %s.", attachment.Size, attachment.MediaType, c.File)
	}
	return nil
}
