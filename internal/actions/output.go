package actions

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// pageBytes leaves room for a notice under protocol.MaxShownBytes.
const pageBytes = protocol.MaxShownBytes - 1000

func (c *Catalog) sanitise(result Result) Result {
	text := c.clean(result.Output)
	if result.Output = text; len(text) <= protocol.MaxShownBytes {
		return result
	}
	if len(text) > protocol.MaxOutputBytes {
		notice := fmt.Sprintf("\n[The rest was dropped: an output is limited to %d bytes.]", protocol.MaxOutputBytes)
		text = protocol.Cut(text, protocol.MaxOutputBytes-len(notice)) + notice
	}
	whole := events.NewBlob([]byte(text))
	// The terminate hint is dropped, since a part of an output cannot be the thread's answer.
	return Result{Output: page(whole, 0), Error: result.Error, Whole: &whole}
}

// wholeOrError is sanitise for a code step, which would take a part of an output for all of it.
func (c *Catalog) wholeOrError(call Invocation, result Result) Result {
	if result.Output = c.clean(result.Output); len(result.Output) <= call.WholeBytes {
		return result
	}
	return Result{Error: host.ActionFailed, Output: fmt.Sprintf(
		"the action ran, but its output has %d bytes and this call may return %d to code; ask for a smaller part, or call it outside a code step",
		len(result.Output), call.WholeBytes)}
}

// page returns the whole characters of a long output from offset, and how to read on.
func page(whole events.Blob, offset int) string {
	for offset > 0 && !utf8.RuneStart(whole.Data[offset]) {
		offset--
	}
	text := protocol.Cut(string(whole.Data[offset:min(offset+pageBytes+1, len(whole.Data))]), pageBytes)
	if end := offset + len(text); end < len(whole.Data) {
		return fmt.Sprintf("%s\n[Cut at byte %d of %d. To read on, call read_output with {\"id\": %q, \"offset\": %d}.]", text, end, len(whole.Data), whole.Hash, end)
	}
	return text
}

type readOutputArguments struct {
	ID     string `json:"id"`
	Offset int    `json:"offset"`
}

func (c *Catalog) readOutputAction() Definition {
	return Definition{
		Action: host.Action{
			Name:        "read_output",
			Description: "Read on in an action's output that was cut. The notice at the cut gives the id and the offset.",
			Parameters: `{"type":"object","properties":{"id":{"type":"string","pattern":"^[0-9a-f]{32}$"},` +
				`"offset":{"type":"integer","minimum":0,"description":"In bytes."}},"required":["id"],"additionalProperties":false}`,
			Effect: host.EffectRead,
		},
		Private: events.PrivateOutput,
		Run:     withArguments(c.readOutput),
	}
}

func (c *Catalog) readOutput(ctx context.Context, call Invocation, args readOutputArguments) (Output, error) {
	if c.config.ReadBlob == nil {
		return Output{}, errors.New("this node keeps no outputs")
	}
	if err := call.memory.reserve(ctx, protocol.MaxOutputBytes); err != nil { // the size is known only once it is read
		return Output{}, err
	}
	data, err := c.config.ReadBlob(ctx, call.Thread, args.ID)
	if err != nil {
		return Output{}, fmt.Errorf("output %s: %w", args.ID, err)
	}
	if args.Offset < 0 || args.Offset >= len(data) {
		return Output{}, fmt.Errorf("output %s has %d bytes, so there is nothing at offset %d", args.ID, len(data), args.Offset)
	}
	if call.WholeBytes > 0 {
		return Output{Text: string(data[args.Offset:])}, nil
	}
	return Output{Text: page(events.Blob{Hash: args.ID, Data: data}, args.Offset)}, nil
}
