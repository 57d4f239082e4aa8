package models

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

type messagesEvent struct {
	Type    string         `json:"type"`
	Error   jsontext.Value `json:"error"`
	Index   int            `json:"index"`
	Block   blockPiece     `json:"content_block"`
	Delta   blockPiece     `json:"delta"`
	Usage   messagesUsage  `json:"usage"`
	Message struct {
		Usage messagesUsage `json:"usage"`
	} `json:"message"`
	// A reply that is not streamed has these.
	Content []blockPiece `json:"content"`
	stop
}

// stop says why a reply ended.
type stop struct {
	Reason  string `json:"stop_reason"`
	Details struct {
		Category    string `json:"category"`
		Explanation string `json:"explanation"`
	} `json:"stop_details"`
}

// blockPiece is the start of a block, or a delta.
type blockPiece struct {
	Type        string         `json:"type"`
	Text        string         `json:"text"`
	Thinking    string         `json:"thinking"`
	Signature   string         `json:"signature"`
	Data        string         `json:"data"`
	ID          string         `json:"id"`
	Name        string         `json:"name"`
	Input       jsontext.Value `json:"input"`
	PartialJSON string         `json:"partial_json"`
	stop
}

type messagesUsage struct {
	// Input leaves out what was read from the cache or written to it.
	Input      int `json:"input_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
	Output     int `json:"output_tokens"`
}

// messagesCollector builds a reply from the events of Anthropic's API.
type messagesCollector struct {
	to Request
	// event is the latest, kept here so that each needs no allocation.
	event messagesEvent

	blocks []*partialBlock
	open   map[int]*partialBlock
	finish host.Finish
	// refusal is the reason that the server gives for one.
	refusal string
	usage   messagesUsage
	kept    int
}

type partialBlock struct {
	start blockPiece
	// content is the text, the thinking or the arguments.
	content   strings.Builder
	signature strings.Builder
}

func (c *messagesCollector) size() int { return c.kept }

func (c *messagesCollector) add(data []byte) (last bool, err error) {
	c.event = messagesEvent{}
	event := &c.event
	if err := decode(data, event); err != nil {
		return false, err
	}
	if present(event.Error) {
		return false, classify(0, data)
	}
	switch event.Type {
	case "message_start":
		// Its count of the output is only that of the first piece.
		c.usage, c.usage.Output = event.Message.Usage, 0
	case "content_block_start":
		c.begin(event.Index, event.Block)
	case "content_block_delta":
		if b := c.open[event.Index]; b != nil {
			c.extend(b, event.Delta)
		}
	case "message", "message_delta":
		for i, b := range event.Content {
			c.begin(i, b)
		}
		return false, c.end(cmp.Or(event.Delta.stop, event.stop), event.Usage)
	}
	return event.Type == "message_stop", nil
}

func (c *messagesCollector) begin(index int, start blockPiece) {
	if c.open == nil {
		c.open = map[int]*partialBlock{}
	}
	b := &partialBlock{start: start}
	c.blocks, c.open[index] = append(c.blocks, b), b
	c.kept += framingBytes + len(start.Type) + len(start.ID) + len(start.Name) + len(start.Input) + len(start.Data)
	c.extend(b, start)
}

func (c *messagesCollector) extend(b *partialBlock, piece blockPiece) {
	content := piece.Text + piece.Thinking + piece.PartialJSON
	b.content.WriteString(content)
	b.signature.WriteString(piece.Signature)
	c.kept += len(content) + len(piece.Signature)
	switch b.start.Type {
	case "text":
		c.to.Text(content)
	case "thinking":
		c.to.Reasoning(content)
	}
}

// end takes the counts, which are running totals.
func (c *messagesCollector) end(why stop, u messagesUsage) error {
	c.usage.Input, c.usage.Output = cmp.Or(u.Input, c.usage.Input), cmp.Or(u.Output, c.usage.Output)
	c.usage.CacheRead, c.usage.CacheWrite = cmp.Or(u.CacheRead, c.usage.CacheRead), cmp.Or(u.CacheWrite, c.usage.CacheWrite)
	switch why.Reason {
	case "":
	case "model_context_window_exceeded":
		return windowFull()
	case "max_tokens", "pause_turn":
		c.finish = host.FinishLength
	case "refusal":
		c.finish, c.refusal = host.FinishRefusal, why.Details.Explanation
		if why.Details.Category != "" {
			c.refusal = strings.TrimSpace("(" + why.Details.Category + ") " + c.refusal)
		}
	default:
		c.finish = host.FinishDone
	}
	return nil
}

func (c *messagesCollector) reply() (Reply, int) {
	reply := Reply{Finish: c.finish, Usage: protocol.Usage{
		InputTokens: c.usage.Input + c.usage.CacheRead + c.usage.CacheWrite, CachedTokens: c.usage.CacheRead, OutputTokens: c.usage.Output,
	}}
	var text strings.Builder
	var layout []layoutBlock
	thought := false
	for _, b := range c.blocks {
		content, p := b.content.String(), layoutBlock{block: block{Type: b.start.Type}}
		switch p.Type {
		case "text":
			text.WriteString(content)
			p.TextBytes = len(content)
		case "tool_use":
			// A streamed call starts with the input {}, which says nothing of a call that was cut.
			if content == "" && c.finish != host.FinishLength {
				content = argumentText(b.start.Input)
			}
			reply.Calls = append(reply.Calls, host.Call{ID: b.start.ID, Name: b.start.Name, Arguments: content})
		case "thinking":
			reply.Reasoning = trimLeft(reply.Reasoning + "\n\n" + content)
			if b.signature.Len() == 0 && c.finish != host.FinishDone {
				continue // cut before its signature, so the server would not take it back
			}
			p.Thinking, p.Signature, thought = &content, new(b.signature.String()), true
		case "redacted_thinking":
			p.Data, thought = b.start.Data, true
		default:
			continue
		}
		layout = append(layout, p)
	}
	if reply.Text = text.String(); c.refusal != "" {
		reply.Text = strings.TrimSpace(c.refusal + "\n\n" + reply.Text)
	}
	if thought {
		reply.Opaque = opaqueText(layout)
	}
	return reply, c.usage.CacheWrite
}
