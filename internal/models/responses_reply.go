package models

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

type responsesEvent struct {
	Type     string         `json:"type"`
	Index    int            `json:"output_index"`
	Delta    jsontext.Value `json:"delta"`
	Item     outputItem     `json:"item"`
	Response response       `json:"response"`
	// A reply that is not streamed has a response's fields at the top level.
	response
}

type response struct {
	Status     string         `json:"status"`
	Error      jsontext.Value `json:"error"`
	Output     []outputItem   `json:"output"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input   int `json:"input_tokens"`
		Output  int `json:"output_tokens"`
		Details struct {
			Cached     int `json:"cached_tokens"`
			CacheWrite int `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
	} `json:"usage"`
}

type outputItem struct {
	Type      string         `json:"type"`
	ID        string         `json:"id"`
	Phase     string         `json:"phase"`
	CallID    string         `json:"call_id"`
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
	Encrypted string         `json:"encrypted_content"`
	Summary   []outputPart   `json:"summary"`
	Content   []outputPart   `json:"content"`
}

type outputPart struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Refusal string `json:"refusal,omitzero"`
}

// responsesCollector builds a reply from the events of the Responses API.
type responsesCollector struct {
	to Request
	// event is the latest, kept here so that each needs no allocation.
	event responsesEvent

	items   []*partialItem
	open    map[int]*partialItem
	finish  host.Finish
	refused bool
	usage   protocol.Usage
	written int
	kept    int
}

type partialItem struct {
	outputItem
	// content is the text, the readable reasoning or the arguments.
	content strings.Builder
	done    bool
}

func (c *responsesCollector) size() int { return c.kept }

func (c *responsesCollector) add(data []byte) (last bool, err error) {
	if string(data) == "[DONE]" {
		return true, nil
	}
	c.event = responsesEvent{}
	event := &c.event
	if err := decode(data, event); err != nil {
		return false, err
	}
	if event.Type == "error" || present(event.Error) {
		return false, classify(0, data)
	}
	switch strings.TrimPrefix(event.Type, "response.") {
	case "output_item.added":
		c.item(event.Index, event.Item.Type).outputItem = event.Item
	case "output_item.done":
		c.complete(event.Index, event.Item)
	case "refusal.delta":
		c.refused = true
		fallthrough
	case "output_text.delta":
		c.extend(c.item(event.Index, "message"), argumentText(event.Delta))
	case "reasoning_summary_part.added":
		if item := c.item(event.Index, "reasoning"); item.content.Len() > 0 {
			c.extend(item, "\n\n")
		}
	case "reasoning_summary_text.delta", "reasoning_text.delta":
		c.extend(c.item(event.Index, "reasoning"), argumentText(event.Delta))
	case "function_call_arguments.delta":
		c.extend(c.item(event.Index, "function_call"), argumentText(event.Delta))
	case "completed", "incomplete", "failed":
		event.Response.Status = cmp.Or(event.Response.Status, strings.TrimPrefix(event.Type, "response."))
		return true, c.end(&event.Response)
	case "":
		return true, c.end(&event.response)
	}
	return false, nil
}

// item returns the item at index. Some servers give every item the index 0, so another type starts another item.
func (c *responsesCollector) item(index int, kind string) *partialItem {
	if item := c.open[index]; item != nil && item.Type == kind && !item.done {
		return item
	}
	if c.open == nil {
		c.open = map[int]*partialItem{}
	}
	item := &partialItem{outputItem: outputItem{Type: kind}}
	c.items, c.open[index] = append(c.items, item), item
	c.kept += framingBytes
	return item
}

func (c *responsesCollector) extend(item *partialItem, piece string) {
	item.content.WriteString(piece)
	c.kept += len(piece)
	switch item.Type {
	case "message":
		c.to.Text(piece)
	case "reasoning":
		c.to.Reasoning(piece)
	}
}

// complete takes an item's final form, which alone has all of its encrypted reasoning.
func (c *responsesCollector) complete(index int, whole outputItem) {
	item := c.item(index, whole.Type)
	item.outputItem, item.done = whole, true
	c.kept += len(whole.ID) + len(whole.CallID) + len(whole.Name) + len(whole.Encrypted)
	content := argumentText(whole.Arguments)
	for _, part := range whole.Content {
		content += part.Text + part.Refusal
		c.refused = c.refused || part.Refusal != ""
	}
	for _, part := range whole.Summary {
		content = trimLeft(content + "\n\n" + part.Text)
	}
	if rest, continues := strings.CutPrefix(content, item.content.String()); continues {
		c.extend(item, rest)
	}
}

func (c *responsesCollector) end(r *response) error {
	if len(c.items) == 0 {
		for i, item := range r.Output {
			c.complete(i, item)
		}
	}
	c.usage = protocol.Usage{InputTokens: r.Usage.Input, OutputTokens: r.Usage.Output, CachedTokens: r.Usage.Details.Cached}
	c.written = r.Usage.Details.CacheWrite
	switch {
	case present(r.Error):
		return classify(0, []byte(`{"error":`+string(r.Error)+`}`))
	case c.refused || r.Incomplete.Reason == "content_filter":
		c.finish = host.FinishRefusal
	case r.Status == "incomplete":
		c.finish = host.FinishLength
	case r.Status == "completed":
		c.finish = host.FinishDone
	}
	return nil
}

func (c *responsesCollector) reply() (Reply, int) {
	reply := Reply{Finish: c.finish, Usage: c.usage}
	var layout []layoutItem
	reasoned, phased := false, false
	for _, item := range c.items {
		content, place := item.content.String(), layoutItem{inputItem: inputItem{Type: item.Type}}
		switch item.Type {
		case "message":
			if reply.Text != "" && content != "" {
				content = "\n\n" + content
			}
			reply.Text += content
			place.Phase, place.TextBytes = item.Phase, len(content)
		case "function_call":
			reply.Calls = append(reply.Calls, host.Call{ID: item.CallID, Name: item.Name, Arguments: content})
		case "reasoning":
			reply.Reasoning = trimLeft(reply.Reasoning + "\n\n" + content)
			if !item.done || item.Encrypted == "" {
				continue // the server would look its id up, and has stored nothing
			}
			place.Summary, place.Encrypted, reasoned = protocol.Marshal(append([]outputPart{}, item.Summary...)), item.Encrypted, true
		default:
			continue
		}
		if reasoned { // without its reasoning, the server rejects an item that has an id
			place.ID = item.ID
		}
		layout, phased = append(layout, place), phased || place.Phase != ""
	}
	if reasoned || phased {
		reply.Opaque = opaqueText(layout)
	}
	return reply, c.written
}
