package actions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/protocol"
)

// The members of _meta in a call, and in its result.
const (
	metaIdempotencyKey = "skein/idempotency_key"
	metaLabels         = "skein/labels"
	metaOwner          = "skein/owner"
	metaThread         = "skein/thread"
	metaPending        = "skein/pending"
	metaTerminate      = "skein/terminate"
)

// mcpRequest sends one request, and keeps its result.
type mcpRequest func(context.Context, *mcp.ClientSession) error

// call sends a request for a call. It sends it again, on a new connection, only if it cannot
// have reached the tool: once or, if a person has approved the call, until ctx ends.
func (s *mcpServer) call(ctx context.Context, live *liveCall, call Invocation, request mcpRequest) (*exchange, error) {
	for attempt := 1; ; attempt++ {
		sent := &exchange{reserve: func(size int) error { return call.memory.reserve(ctx, size) }}
		live.exchange.Store(sent)
		unsent, err := s.send(ctx, sent, request)
		if unsent && attempt > 1 && call.Approved != nil {
			_ = retry.Sleep(ctx, awaitPause) // the loop sees that ctx has ended
		}
		if !unsent || ctx.Err() != nil || attempt > 1 && call.Approved == nil {
			return sent, err
		}
	}
}

func (s *mcpServer) send(ctx context.Context, sent *exchange, request mcpRequest) (unsent bool, _ error) {
	conn, err := s.connected(ctx)
	if err != nil {
		return true, Errorf(host.ActionFailed, "the MCP server %s is down, so nothing was done: %v", s.config.Name, err)
	}
	conn.inUse.RLock()
	defer conn.inUse.RUnlock()
	if conn.usable.Err() != nil {
		return true, Errorf(host.ActionFailed, "the MCP server %s is down, so nothing was done: %s", s.config.Name, s.describe(context.Cause(conn.usable)))
	}
	switch err = request(context.WithValue(ctx, exchangeKey{}, sent), conn.session); {
	case err == nil:
		sent.answered.Store(true)
		return false, nil
	case sent.reached.Load() && (isServerError(err) || needsLogin(err) != nil):
		sent.refused = needsLogin(err) == nil
		return false, Errorf(host.ActionFailed, "%s", s.describe(err))
	case sent.reached.Load() || ctx.Err() != nil:
		if ctx.Err() == nil {
			s.pool.CloseIdleConnections() // if the server has died, the next call must not be sent on one of these
		}
		retry.Wake(s.relist) // finds out whether the connection still works
		return false, Errorf(host.ActionUnknown, "no result came from the MCP server %s: %s", s.config.Name, s.describe(err))
	}
	conn.drop(err)
	return true, Errorf(host.ActionFailed, "the MCP server %s did not take the call: %s", s.config.Name, s.describe(err))
}

// isServerError tells a server's own error from those that the SDK makes, in the same type, for a failed transport.
func isServerError(err error) bool {
	const rejectedByTransport, clientClosing = -32005, -32003
	var reply *jsonrpc.Error
	return errors.As(err, &reply) && (reply.Code < rejectedByTransport || reply.Code > clientClosing)
}

func toolOutput(result *mcp.CallToolResult, x *exchange, forCode bool) (Output, error) {
	var parts []string
	var files []protocol.Attachment
	for _, content := range result.Content {
		if file := contentFile(content); !result.IsError && protocol.DetectMediaType(file.Data) != "" {
			files = append(files, file)
		} else {
			parts = append(parts, contentText(content))
		}
	}
	if result.StructuredContent != nil {
		if data := x.structuredContent(result); !repeats(parts, as[any](data)) {
			if forCode && !result.IsError { // code parses the output, so it gets the data alone
				parts, files = nil, nil
			}
			parts = append(parts, string(data))
		}
	}
	text := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
	if result.IsError {
		return Output{ownError: true}, Errorf(host.ActionFailed, "%s", cmp.Or(text, "the tool failed, and gave no reason"))
	}
	return Output{Text: text, Attachments: files, Terminate: result.Meta[metaTerminate] == true, Pending: result.Meta[metaPending] == true}, nil
}

// repeats reports whether the texts already hold the structured content. Servers
// commonly wrap a plain value, or a list with one text for each item, in an object of one member.
func repeats(texts []string, data any) bool {
	holds := func(text string, value any) bool {
		if plain, isText := value.(string); isText && plain == text {
			return true
		}
		// The JSON may follow a summary, and be followed by the end of a code block.
		start := max(strings.IndexAny(text, "{["), 0)
		var parsed any
		return json.NewDecoder(strings.NewReader(text[start:])).Decode(&parsed) == nil && reflect.DeepEqual(parsed, value) &&
			(start > 0 || strings.ContainsAny(text[:1], "{[") || json.Valid([]byte(text)))
	}
	forms := []any{data}
	if object, _ := data.(map[string]any); len(object) == 1 {
		forms = slices.AppendSeq(forms, maps.Values(object))
	}
	return slices.ContainsFunc(forms, func(form any) bool {
		items, _ := form.([]any)
		return len(items) > 0 && slices.EqualFunc(texts, items, holds) || slices.ContainsFunc(texts, func(text string) bool { return holds(text, form) })
	})
}

// contentFile returns the binary data that a piece of content has, if any.
func contentFile(content mcp.Content) protocol.Attachment {
	switch c := content.(type) {
	case *mcp.ImageContent:
		return protocol.Attachment{Data: c.Data}
	case *mcp.EmbeddedResource:
		if c.Resource != nil {
			return protocol.Attachment{Name: c.Resource.URI, Data: c.Resource.Blob}
		}
	}
	return protocol.Attachment{}
}

// contentText describes what is neither text nor an attachment.
func contentText(content mcp.Content) string {
	switch c := content.(type) {
	case *mcp.TextContent:
		return c.Text
	case *mcp.ImageContent:
		return fmt.Sprintf("[An image, not shown: %s, %d bytes.]", c.MIMEType, len(c.Data))
	case *mcp.AudioContent:
		return fmt.Sprintf("[Audio, not played: %s, %d bytes.]", c.MIMEType, len(c.Data))
	case *mcp.ResourceLink:
		return fmt.Sprintf("[A link to %s: %s]", c.URI, cmp.Or(c.Description, c.Title, c.Name))
	case *mcp.EmbeddedResource:
		if r := c.Resource; r != nil && len(r.Blob) > 0 {
			return fmt.Sprintf("[The resource %s, not shown: %s, %d bytes.]", r.URI, r.MIMEType, len(r.Blob))
		} else if r != nil {
			return fmt.Sprintf("[The resource %s:]\n%s", r.URI, r.Text)
		}
	}
	return "[Content of a kind that cannot be shown.]"
}
