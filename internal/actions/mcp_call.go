package actions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// The members of _meta in a call, and in its result.
const (
	metaIdempotencyKey = "skein/idempotency_key"
	metaLabels         = "skein/labels"
	metaTerminate      = "skein/terminate"
)

// call sends a call once, or once more on a new link if it cannot have reached the tool.
func (s *mcpServer) call(ctx context.Context, tool string, call Invocation) (Output, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	for again := true; ; again = false {
		link, err := s.connected(ctx)
		if err != nil {
			return Output{}, Errorf(host.ActionFailed, "the MCP server %s is down, so nothing was done: %v", s.config.Name, err)
		}
		var sent exchange
		result, err := link.session.CallTool(context.WithValue(ctx, exchangeKey{}, &sent), &mcp.CallToolParams{
			Meta:      mcp.Meta{metaIdempotencyKey: call.Key, metaLabels: json.RawMessage(protocol.Marshal(call.Labels))},
			Name:      tool,
			Arguments: json.RawMessage(call.Arguments), // as approved, digit for digit
		})
		switch {
		case err == nil:
			return toolOutput(result, &sent)
		case sent.reached.Load() && answered(err):
			return Output{}, Errorf(host.ActionFailed, "%s", s.describe(err))
		case sent.reached.Load() || ctx.Err() != nil:
			nudge(s.relist) // finds out whether the link is still of use
			return Output{}, Errorf(host.ActionUnknown, "no result came from the MCP server %s: %s", s.config.Name, s.describe(err))
		case !again:
			return Output{}, Errorf(host.ActionFailed, "the MCP server %s did not take the call: %s", s.config.Name, s.describe(err))
		}
		link.drop(err)
	}
}

// answered tells a server's own error from those that the SDK makes, in the same type, for a failed transport.
func answered(err error) bool {
	const rejectedByTransport, clientClosing = -32005, -32003
	var reply *jsonrpc.Error
	return errors.As(err, &reply) && (reply.Code < rejectedByTransport || reply.Code > clientClosing)
}

func toolOutput(result *mcp.CallToolResult, x *exchange) (Output, error) {
	if result.NeedsInput() {
		return Output{}, errors.New("the tool asked for input from a person or a model, which skein does not give to tools")
	}
	var parts []string
	hasText := false
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok && text.Text != "" {
			hasText = true
		}
		parts = append(parts, contentText(content))
	}
	// With both, the protocol has the text repeat the structured content.
	if !hasText && result.StructuredContent != nil {
		parts = append(parts, x.structuredContent(result))
	}
	text := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
	if result.IsError {
		return Output{}, Errorf(host.ActionFailed, "%s", cmp.Or(text, "the tool failed, and gave no reason"))
	}
	return Output{Text: text, Terminate: result.Meta[metaTerminate] == true}, nil
}

// contentText describes what is not text, since a result holds only text.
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
