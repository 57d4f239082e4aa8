package standin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type responsesRequest struct {
	Model        string      `json:"model"`
	Instructions string      `json:"instructions"`
	Input        []inputItem `json:"input"`
	Stream       bool        `json:"stream"`
	Store        *bool       `json:"store"`
	Include      []string    `json:"include"`
	CacheKey     string      `json:"prompt_cache_key"`
	MaxOutput    *int        `json:"max_output_tokens"`
	Tools        []struct {
		Type        string     `json:"type"`
		Name        string     `json:"name"`
		Description string     `json:"description"`
		Parameters  wireSchema `json:"parameters"`
		Strict      *bool      `json:"strict"`
	} `json:"tools"`
	Text struct {
		Format    *outputFormat `json:"format"`
		Verbosity string        `json:"verbosity"`
	} `json:"text"`
	Rest map[string]jsontext.Value `json:",embed"` //nolint:staticcheck // the linter knows an older name of this option
}

type inputItem struct {
	Type      string  `json:"type"`
	Role      string  `json:"role"`
	Phase     string  `json:"phase"`
	Status    string  `json:"status"`
	Content   blocks  `json:"content"`
	CallID    string  `json:"call_id"`
	Name      string  `json:"name"`
	Arguments string  `json:"arguments"`
	Output    *blocks `json:"output"`
	ID        string  `json:"id"`
	Summary   *blocks `json:"summary"`
	Encrypted string  `json:"encrypted_content"`
}

// ParseResponses reads the body of a request to the Responses API, or says why
// OpenAI would answer 400 to an account that stores nothing. It also requires a
// stream, the only form in which the stand-in answers this API.
func ParseResponses(body []byte) (Request, error) {
	var wire responsesRequest
	if err := json.Unmarshal(body, &wire, json.RejectUnknownMembers(true)); err != nil {
		return Request{API: Responses}, err
	}
	r := Request{API: Responses, Model: wire.Model, Stream: wire.Stream, Body: body}
	r.wantsEncrypted = slices.Contains(wire.Include, "reasoning.encrypted_content")
	switch {
	case !wire.Stream:
		return r, errors.New("the stand-in only streams")
	case wire.Store == nil || *wire.Store:
		return r, errors.New("store must be false")
	case len(wire.CacheKey) > 64:
		return r, errors.New("prompt_cache_key is longer than 64 characters")
	case wire.MaxOutput != nil && *wire.MaxOutput < 16:
		return r, errors.New("max_output_tokens must be at least 16")
	}
	names := map[string]bool{}
	for _, tool := range wire.Tools {
		if tool.Type != "function" || tool.Strict == nil {
			return r, fmt.Errorf("tool %s: the type must be function, and strict must be set", tool.Name)
		}
		if err := r.addTool(names, tool.Name, tool.Parameters); err != nil {
			return r, err
		}
	}
	if wire.Instructions != "" {
		r.Messages = append(r.Messages, Message{Role: "system", Text: wire.Instructions})
	}
	for i, item := range wire.Input {
		if item.Type == "reasoning" && (i+1 == len(wire.Input) || wire.Input[i+1].role() != "assistant") {
			return r, fmt.Errorf("input[%d]: an item of type 'reasoning' was provided without its required following item", i)
		}
		if err := r.addItem(item); err != nil {
			return r, fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	return r, errors.Join(checkConversation(r), wire.Text.Format.checkOpenAI(), checkFields(wire.Rest,
		"reasoning temperature top_p tool_choice parallel_tool_calls metadata service_tier truncation user safety_identifier"))
}

func (item inputItem) role() string {
	return cmp.Or(map[string]string{"reasoning": "assistant", "function_call": "assistant", "function_call_output": "tool"}[item.Type], item.Role)
}

// addItem joins an assistant's consecutive items into one message.
func (r *Request) addItem(item inputItem) (err error) {
	if role := item.role(); role != "assistant" || len(r.Messages) == 0 || r.Last().Role != role {
		r.Messages = append(r.Messages, Message{Role: role})
	}
	m := &r.Messages[len(r.Messages)-1]
	switch item.Type {
	case "", "message":
		if !slices.Contains([]string{"user", "assistant", "system", "developer"}, item.Role) || item.Content == nil {
			return errors.New("a message needs a role and content")
		}
		if item.ID != "" && (item.Status == "" || len(item.Content) == 0 || item.Content[0].Type != "output_text") {
			return errors.New("a message with an id needs a status and output_text")
		}
		m.Text += item.Content.text()
		m.Files, err = item.Content.files(Responses)
	case "function_call":
		m.Calls = append(m.Calls, Call{ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
	case "function_call_output":
		if item.Output == nil {
			return errors.New("output is required")
		}
		m.Text, m.CallID = item.Output.text(), item.CallID
		m.Files, err = item.Output.files(Responses)
	case "reasoning":
		if item.Summary == nil || !strings.HasPrefix(item.ID, "rs_") {
			return errors.New("id and summary are required")
		}
		if item.Encrypted != Sign(item.Summary.text()) {
			return errors.New("the encrypted content could not be verified")
		}
		m.Reasoning += item.Summary.text()
	default:
		return fmt.Errorf("the type %q is not known", item.Type)
	}
	return err
}

func (reply Reply) responsesChunks(request Request) (chunks []string) {
	event := func(kind string, fields object) {
		fields["type"], fields["sequence_number"] = "response."+kind, len(chunks)
		chunks = append(chunks, "event: response."+kind+"\n"+Data(encode(fields))[0])
	}
	var output []object
	// item sends start, the pieces, and then start with the fields of end.
	item := func(start object, deltaType string, pieces []string, end object) {
		event("output_item.added", object{"output_index": len(output), "item": start})
		for _, piece := range pieces {
			event(deltaType+".delta", object{"output_index": len(output), "item_id": start["id"], "delta": piece})
		}
		maps.Copy(start, end)
		event("output_item.done", object{"output_index": len(output), "item": start})
		output = append(output, start)
	}
	response := object{"id": "resp_1", "object": "response", "model": request.Model, "status": "in_progress", "error": nil, "output": output}
	event("created", object{"response": response})
	if reply.Reasoning != "" {
		end := object{"summary": []object{{"type": "summary_text", "text": reply.Reasoning}}}
		if request.wantsEncrypted {
			end["encrypted_content"] = Sign(reply.Reasoning)
		}
		item(object{"type": "reasoning", "id": fmt.Sprint("rs_", request.Turn()), "summary": []object{}}, "reasoning_summary_text", words(reply.Reasoning), end)
	}
	if reply.Text != "" {
		item(object{"type": "message", "id": fmt.Sprint("msg_", request.Turn()), "role": "assistant", "content": []object{}}, "output_text", words(reply.Text),
			object{"content": []object{{"type": "output_text", "text": reply.Text, "annotations": []object{}}}})
	}
	for _, call := range reply.Calls {
		item(object{"type": "function_call", "id": "fc_" + call.ID, "call_id": call.ID, "name": call.Name, "arguments": ""},
			"function_call_arguments", halves(call.Arguments), object{"arguments": call.Arguments})
	}
	u, status := reply.Usage, "completed"
	if reason := map[string]string{"length": "max_output_tokens", "refusal": "content_filter"}[reply.Finish]; reason != "" {
		status, response["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	response["status"], response["output"], response["usage"] = status, output, object{
		"input_tokens": u.Input, "output_tokens": u.Output, "total_tokens": u.Input + u.Output,
		"input_tokens_details": object{"cached_tokens": u.Cached, "cache_write_tokens": u.CacheWritten},
	}
	event(status, object{"response": response})
	return chunks
}
