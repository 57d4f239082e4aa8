package replay

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

// An exported file is JSON Lines: a header, the events, the blobs and a checksum.
type (
	header struct {
		Format int    `json:"skein_export"`
		Thread string `json:"thread"`
		Events int    `json:"events"`
		Blobs  int    `json:"blobs"`
	}
	blobLine struct {
		Hash string `json:"blob"`
		Data []byte `json:"base64"`
	}
	// checksum is the hash of the lines before it, each ending in a bare newline, even if Git has turned that into CRLF.
	checksum struct {
		SHA256 string `json:"sha256"`
	}
)

const (
	headerBytes = 1024
	// lineBytes has room for the largest blob in base64.
	lineBytes = 2 * protocol.MaxOutputBytes
)

// Export writes a thread with every blob that its events name.
func Export(ctx context.Context, w io.Writer, archive Archive, id string) error {
	log, err := readLog(ctx, archive, id)
	if err != nil {
		return err
	}
	named := blobsOf(log)
	out, sum := bufio.NewWriter(w), sha256.New()
	write := func(line []byte) {
		_, _ = io.MultiWriter(sum, out).Write(append(line, '\n')) // Flush reports it
	}
	write(protocol.Marshal(header{Format: events.Format, Thread: id, Events: len(log), Blobs: len(named)}))
	for _, e := range log {
		write(e.AppendJSON(nil))
	}
	for _, name := range named {
		blob, err := archive.Blob(ctx, name.thread, name.hash)
		if err != nil {
			return err
		}
		write(protocol.Marshal(blobLine(blob)))
	}
	write(protocol.Marshal(checksum{hex.EncodeToString(sum.Sum(nil))}))
	return out.Flush()
}

type blobName struct{ thread, hash string }

func blobsOf(log []events.Event) []blobName {
	var names []blobName
	seen := map[string]bool{"": true}
	add := func(thread, hash string) {
		if !seen[hash] {
			names, seen[hash] = append(names, blobName{thread, hash}), true
		}
	}
	for _, e := range log {
		add("", e.SharedBlob())
		for _, hash := range e.OwnBlobs() {
			add(e.Thread, hash)
		}
	}
	return names
}

// File is an Archive of one thread, held in memory.
type File struct {
	Thread string
	Events []events.Event
	Blobs  []events.Blob
}

// Log implements Archive.
func (f *File) Log(_ context.Context, thread string) ([]events.Event, error) {
	if thread != f.Thread {
		return nil, protocol.ErrNotFound.Errorf("the file holds thread %s, not %s", f.Thread, thread)
	}
	return f.Events, nil
}

// Blob implements Archive.
func (f *File) Blob(_ context.Context, _, hash string) (events.Blob, error) {
	if i := slices.IndexFunc(f.Blobs, func(b events.Blob) bool { return b.Hash == hash }); i >= 0 {
		return f.Blobs[i], nil
	}
	return events.Blob{}, protocol.ErrNotFound.Errorf("the file lacks blob %s, which its events name; export the thread again", hash)
}

// Read reads what Export wrote, and refuses it if it has been cut or edited. Name is the file's, for errors.
func Read(name string, r io.Reader) (*File, error) {
	in := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	start, err := in.Peek(headerBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	var head header
	first, _, _ := bytes.Cut(start, []byte("\n"))
	switch err := protocol.Unmarshal(first, &head); {
	case err != nil || head.Format < 1 || head.Events < 1 || protocol.CheckID(head.Thread) != nil:
		return nil, fmt.Errorf("%s is not an exported thread, or has lost its start; `skein export ID > FILE` writes one", name)
	case head.Format > events.Format:
		return nil, fmt.Errorf("%s has format %d, and this skein reads up to %d; use a newer one", name, head.Format, events.Format)
	}
	lines := &lineReader{Scanner: bufio.NewScanner(in), sum: sha256.New()}
	lines.Buffer(nil, lineBytes)
	file, err := lines.file(head)
	if err != nil {
		return nil, fmt.Errorf("%s %w; export the thread again", name, err)
	}
	return file, nil
}

type lineReader struct {
	*bufio.Scanner
	sum    hash.Hash
	number int
}

func (l *lineReader) file(head header) (*File, error) {
	if _, err := next[header](l); err != nil {
		return nil, err
	}
	file := &File{Thread: head.Thread}
	for range head.Events {
		e, err := next[events.Event](l)
		if err != nil {
			return nil, err
		}
		file.Events = append(file.Events, e)
	}
	for range head.Blobs {
		blob, err := next[blobLine](l)
		if err != nil {
			return nil, err
		}
		file.Blobs = append(file.Blobs, events.NewBlob(blob.Data))
	}
	want := hex.EncodeToString(l.sum.Sum(nil))
	switch got, err := next[checksum](l); {
	case err != nil:
		return nil, err
	case got.SHA256 != want:
		return nil, errors.New("has been edited: its lines do not match the checksum that ends it")
	case l.advance():
		return nil, fmt.Errorf("has been edited: line %d comes after its end", l.number)
	}
	return file, nil
}

// advance moves to the next line that is not blank.
func (l *lineReader) advance() bool {
	for l.Scan() {
		if l.number++; len(bytes.TrimSpace(l.Bytes())) > 0 {
			return true
		}
	}
	return false
}

func next[T any](l *lineReader) (value T, err error) {
	if !l.advance() {
		if err := l.Err(); err != nil {
			return value, fmt.Errorf("cannot be read after line %d: %w", l.number, err)
		}
		return value, fmt.Errorf("has been cut, or has lost lines: it ends at line %d", l.number)
	}
	l.sum.Write(l.Bytes())
	l.sum.Write([]byte("\n"))
	switch err = protocol.Unmarshal(l.Bytes(), &value); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = fmt.Errorf("has been cut in line %d", l.number)
	case err != nil:
		err = fmt.Errorf("has been edited: line %d is not what belongs there", l.number)
	}
	return value, err
}
