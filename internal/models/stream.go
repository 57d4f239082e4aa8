package models

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/segmentio/encoding/json"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

type lineBuffer [4 << 10]byte

var lineBuffers = sync.Pool{New: func() any { return new(lineBuffer) }}

// read feeds c until the reply ends or grows too large.
func read(from io.Reader, c collector) (last bool, err error) {
	buffered := bufio.NewReaderSize(from, 16)
	first, err := firstByte(buffered)
	switch {
	case err != nil:
		return false, err
	case first == '<':
		return false, &Error{Class: host.ModelUnavailable, Detail: "the server answered with a web page, not a reply; check base_url"}
	case first == '{' || first == '[':
		// Some servers answer all at once although a stream was asked for.
		data, err := io.ReadAll(io.LimitReader(buffered, protocol.MaxMessageBytes))
		if err != nil {
			return false, err
		}
		return c.add(data)
	}
	// The added blank line ends a last event that the server left open.
	lines := bufio.NewScanner(io.MultiReader(buffered, strings.NewReader("\n\n")))
	buffer := lineBuffers.Get().(*lineBuffer)
	defer lineBuffers.Put(buffer)
	lines.Buffer(buffer[:], maxEventBytes)
	var event []byte
	for !last && err == nil && c.size() <= protocol.MaxCallBytes && lines.Scan() {
		// Only the data lines of a server-sent event matter: each API names the event in its JSON too.
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			if event = append(append(event, data...), '\n'); len(event) > maxEventBytes {
				return false, bufio.ErrTooLong
			}
		} else if data := bytes.TrimSpace(event); len(lines.Bytes()) == 0 && len(data) > 0 {
			last, err = c.add(data)
			event = event[:0]
		}
	}
	return last, cmp.Or(lines.Err(), err)
}

// firstByte skips blank lines, which some servers send while they work.
func firstByte(from *bufio.Reader) (byte, error) {
	for {
		r, _, err := from.ReadRune()
		if err != nil {
			return 0, err
		}
		if !strings.ContainsRune(" \t\r\n\ufeff", r) {
			return byte(r), from.UnreadRune()
		}
	}
}

// decode reads one event. Broken JSON means a cut stream and is retried; JSON of another shape is not.
func decode[T any](data []byte, event *T) error {
	if data[0] == '[' {
		return classify(0, data)
	}
	if len(data) > longEventBytes && protocol.CheckDepth("", data) != nil {
		return &Error{Class: host.ModelUnavailable, Detail: fmt.Sprintf("the server's reply is nested more than %d deep", protocol.MaxDepth)}
	}
	err := unmarshal(data, event)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return &Error{Class: host.ModelUnavailable, Detail: fmt.Sprintf(
			"the server's reply has an unexpected value at %q; check provider and base_url", mismatch.Field)}
	}
	return err
}

// longEventBytes is the size from which an event could nest deeply enough to matter. The decoder recurses without a limit.
const longEventBytes = 4 << 10

// unmarshal uses a faster decoder than the rest of skein does, because a reply has an event for each token.
// It accepts repeated names, and replaces invalid UTF-8.
func unmarshal[T any](data []byte, v *T) error {
	rest, err := json.Parse(data, v, json.DontMatchCaseInsensitiveStructFields)
	if err == nil && len(rest) > 0 {
		return errors.New("an event has text after its JSON")
	}
	return err
}

// beforeRead calls a function before each read, which is when the reader may have to wait.
type beforeRead struct {
	io.Reader
	call func()
}

func (r beforeRead) Read(p []byte) (int, error) {
	r.call()
	return r.Reader.Read(p)
}

// pieceBuffer joins the pieces of a reply that arrive together, so that watchers get them as one.
type pieceBuffer struct {
	toText, toReasoning func(string)
	pending             []byte
	isReasoning         bool
}

func (b *pieceBuffer) text(piece string)      { b.add(piece, false) }
func (b *pieceBuffer) reasoning(piece string) { b.add(piece, true) }

func (b *pieceBuffer) add(piece string, isReasoning bool) {
	if piece != "" && isReasoning != b.isReasoning {
		b.flush()
		b.isReasoning = isReasoning
	}
	b.pending = append(b.pending, piece...)
}

func (b *pieceBuffer) flush() {
	switch {
	case len(b.pending) == 0:
	case b.isReasoning:
		b.toReasoning(string(b.pending))
	default:
		b.toText(string(b.pending))
	}
	b.pending = b.pending[:0]
}
