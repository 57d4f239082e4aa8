package workspace

import (
	"fmt"
	"io"

	"github.com/skein/skein/protocol"
)

// ReadAttachment returns all of a file that is an image or a PDF, and nil for any other.
func (w *Workspace) ReadAttachment(path string) (_ []byte, err error) {
	defer func() { err = explain(path, err) }()
	file, info, _, err := w.open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	start := make([]byte, 64)
	if n, _ := file.ReadAt(start, 0); protocol.DetectMediaType(start[:n]) == "" { // reading it as text reports any error
		return nil, nil
	}
	if info.Size() > protocol.MaxAttachmentBytes {
		return nil, fmt.Errorf("%d bytes is over the limit of %d MiB for an image or a PDF", info.Size(), protocol.MaxAttachmentBytes>>20)
	}
	return io.ReadAll(io.LimitReader(file, protocol.MaxAttachmentBytes+1))
}
