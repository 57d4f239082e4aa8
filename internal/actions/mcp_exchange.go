package actions

import (
	"bytes"
	"context"
	"encoding/json"
	"iter"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/protocol"
)

var errReplyTooLarge = protocol.ErrTooLarge.Errorf("the reply is over the limit of %d bytes", maxMCPMessageBytes)

// exchange records what the SDK does not report about one call. Each transport finds it in the call's context.
type exchange struct {
	// reached is false if the server cannot have acted on the call, which may then be sent again.
	reached atomic.Bool
	// answered is set once the call has its result.
	answered atomic.Bool
	// refused says that the server replied with an error of its own.
	refused bool
	// reserve waits for room in the node's budget for large outputs.
	reserve func(size int) error

	mu    sync.Mutex
	reply []byte // as it came, with any framing
}

type exchangeKey struct{}

func exchangeIn(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// Write adds to a reply that is arriving. Its size is not known yet, so a large one reserves the most.
func (x *exchange) Write(data []byte) (int, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	size := len(x.reply) + len(data)
	if size > maxMCPMessageBytes {
		return 0, errReplyTooLarge
	}
	if size >= largeOutput {
		if err := x.reserve(protocol.MaxOutputBytes); err != nil {
			return 0, err
		}
	}
	x.reply = append(x.reply, data...)
	return len(data), nil
}

// setReply takes a whole reply. While it waits for room, the server's later replies are not read.
func (x *exchange) setReply(reply []byte) {
	_ = x.reserve(len(reply)) // it fails only if the call has been given up
	x.mu.Lock()
	defer x.mu.Unlock()
	x.reply = reply
}

// structuredContent returns a result's structured content as the server wrote it. The SDK loses the order of its members.
func (x *exchange) structuredContent(result *mcp.CallToolResult) []byte {
	sorted, _ := json.Marshal(result.StructuredContent) // it came from JSON, and only this package writes its json.Number as a number
	value := as[any](sorted)
	for written := range x.members("structuredContent") {
		if reflect.DeepEqual(as[any](written), value) {
			return written
		}
	}
	return sorted
}

func (x *exchange) replySoFar() []byte {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.reply // it is only ever appended to, or replaced
}

// members yields the value of each member of this name, at any depth of the reply so far.
func (x *exchange) members(name string) iter.Seq[jsontext.Value] {
	return func(yield func(jsontext.Value) bool) {
		rest := x.replySoFar()
		for found := true; found; {
			_, rest, found = bytes.Cut(rest, []byte(`"`+name+`"`))
			// It fails if the text was no member's name.
			if written, err := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimLeft(rest, ": \t\r\n"))).ReadValue(); err == nil && !yield(written) {
				return
			}
		}
	}
}

// questions counts the elicitations that have come on the request's own stream. Only HTTP has such streams.
func (x *exchange) questions() (count int) {
	if x == nil {
		return 0
	}
	for method := range x.members("method") {
		if as[string](method) == "elicitation/create" {
			count++
		}
	}
	return count
}
