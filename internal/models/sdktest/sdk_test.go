// Package sdktest checks skein's wire formats, and the stand-in's, against the
// providers' official SDKs. It is a package of its own because the SDKs are
// large: nothing else has to compile or link them.
package sdktest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/google/go-cmp/cmp"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

// The providers' own clients are the outside check on the stand-in's formats.
func TestOfficialClientsReadTheReplies(t *testing.T) {
	server := standin.Start(t, standin.InOrder(standin.Reply{
		Text: "Let me look.", Reasoning: "Which file?", Calls: []standin.Call{{ID: "a", Name: "f", Arguments: `{"path":"é"}`}},
		Usage: &standin.Usage{Input: 10, Output: 5},
	}))
	const want = `Let me look. a f {"path":"é"} 10 5`

	chat := openai.NewChatCompletionService(openaioption.WithBaseURL(server.BaseURL(standin.OpenAI)))
	params := openai.ChatCompletionNewParams{Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hi")}}
	whole, err := chat.New(t.Context(), params)
	if err != nil {
		t.Fatal(err)
	}
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	var streamed openai.ChatCompletionAccumulator
	for stream := chat.NewStreaming(t.Context(), params); stream.Next(); {
		streamed.AddChunk(stream.Current())
	}
	for _, c := range []openai.ChatCompletion{*whole, streamed.ChatCompletion} {
		m := c.Choices[0].Message
		call := m.ToolCalls[0]
		if got := fmt.Sprintln(m.Content, call.ID, call.Function.Name, call.Function.Arguments, c.Usage.PromptTokens, c.Usage.CompletionTokens); got != want+"\n" {
			t.Errorf("OpenAI's client read %s", got)
		}
	}

	service := responses.NewResponseService(openaioption.WithBaseURL(server.BaseURL(standin.Responses)))
	var response responses.Response
	text := ""
	for stream := service.NewStreaming(t.Context(), responses.ResponseNewParams{
		Model: "m", Store: openai.Bool(false), Include: []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
		Input: responses.ResponseNewParamsInputUnion{OfInputItemList: responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage("Hi", "user")}},
	}); stream.Next(); {
		switch event := stream.Current().AsAny().(type) {
		case responses.ResponseTextDeltaEvent:
			text += event.Delta
		case responses.ResponseCompletedEvent:
			response = event.Response
		case nil:
			t.Errorf("OpenAI's client does not know the event %s", stream.Current().Type)
		}
	}
	if len(response.Output) != 3 || response.Output[0].AsReasoning().EncryptedContent != standin.Sign("Which file?") || response.OutputText() != text {
		t.Fatalf("OpenAI's client read %+v", response.Output)
	}
	item := response.Output[2].AsFunctionCall()
	if got := fmt.Sprintln(text, item.CallID, item.Name, item.Arguments, response.Usage.InputTokens, response.Usage.OutputTokens); got != want+"\n" {
		t.Errorf("OpenAI's client read the response %s", got)
	}

	messages := anthropic.NewMessageService(anthropicoption.WithBaseURL(server.URL))
	var m anthropic.Message
	for stream := messages.NewStreaming(t.Context(), anthropic.MessageNewParams{
		Model: "m", MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hi"))},
	}); stream.Next(); {
		if err := m.Accumulate(stream.Current()); err != nil {
			t.Fatal(err)
		}
	}
	if len(m.Content) != 3 || m.Content[0].Signature != standin.Sign("Which file?") {
		t.Fatalf("Anthropic's client read %+v", m.Content)
	}
	call := m.Content[2]
	if got := fmt.Sprintln(m.Content[1].Text, call.ID, call.Name, string(call.Input), m.Usage.InputTokens, m.Usage.OutputTokens); got != want+"\n" {
		t.Errorf("Anthropic's client read %s", got)
	}
}

// A request is read into the SDK's type for it and written out again. A field
// that the SDK does not know, or one of the wrong type, would not come back.
func TestOfficialTypesHoldTheRequests(t *testing.T) {
	const schema = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`
	for api, c := range map[standin.API]struct {
		config models.Config
		params any
	}{
		standin.OpenAI:    {models.Config{API: "chat", Name: "gpt-6.2-sol"}, &openai.ChatCompletionNewParams{}},
		standin.Responses: {models.Config{API: "responses", Name: "gpt-6.2-sol"}, &responses.ResponseNewParams{}},
		standin.Anthropic: {models.Config{Provider: "anthropic", Name: "claude-sonnet-5-5"}, &anthropic.MessageNewParams{}},
	} {
		reply := standin.Reply{Text: "Let me look.", Calls: []standin.Call{{ID: "a", Name: "f", Arguments: `{"n":1}`}}}
		if api != standin.OpenAI { // OpenAI's own Chat Completions has no field for reasoning
			reply.Reasoning = "Hm"
		}
		server := standin.Start(t, standin.InOrder(reply))
		c.config.BaseURL, c.config.Thinking, c.config.MaxOutputTokens = server.BaseURL(api), "high", 9000
		set, err := models.New(map[string]models.Config{"": c.config})
		if err != nil {
			t.Fatal(err)
		}
		request := models.Request{
			Thread: "t", Messages: []host.Message{host.System(schema), host.User("Hi")}, OutputSchema: schema,
			Actions: host.NewSurface("s", []host.Action{{Name: "f", Description: "Looks.", Parameters: schema}}),
		}
		first := set.Complete(t.Context(), "", request)
		request.Messages = append(request.Messages, host.Message{Role: host.RoleAssistant, Text: first.Text, Calls: first.Calls, Opaque: first.Opaque},
			host.Result{CallID: "a", Output: "ok"}.Message())
		request.ReadAttachment = func(_ context.Context, hash string) ([]byte, error) { return []byte(hash), nil }
		for _, message := range []int{1, 3} { // the user's, and the result
			request.Attachments = append(request.Attachments,
				models.Attachment{Message: message, Required: true, Attachment: protocol.Attachment{MediaType: "image/png", Hash: "\x89PNG\r\n\x1a\n"}},
				models.Attachment{Message: message, Required: true, Attachment: protocol.Attachment{MediaType: "application/pdf", Hash: "%PDF-1.7", Name: "a.pdf"}})
		}
		if second := set.Complete(t.Context(), "", request); second.Error != "" {
			t.Fatal(second.Detail)
		}

		if files := server.Requests()[1].Files(); len(files) != 4 {
			t.Errorf("%s got %d files", api, len(files))
		}
		body := server.Requests()[1].Body
		if err := json.Unmarshal(body, c.params); err != nil {
			t.Fatal(err)
		}
		if params, ok := c.params.(*responses.ResponseNewParams); ok {
			// Three types of item are called "message", and the SDK reads each as the first of them.
			message := &responses.ResponseOutputMessageParam{}
			if err := json.Unmarshal([]byte(gjson.GetBytes(body, "input.2").Raw), message); err != nil {
				t.Fatal(err)
			}
			params.Input.OfInputItemList[2] = responses.ResponseInputItemUnionParam{OfOutputMessage: message}
		}
		again, err := json.Marshal(c.params)
		if err != nil {
			t.Fatal(err)
		}
		var sent, kept map[string]any
		if err := errors.Join(json.Unmarshal(body, &sent), json.Unmarshal(again, &kept)); err != nil {
			t.Fatal(err)
		}
		delete(sent, "stream") // the SDKs add it when they send
		if diff := cmp.Diff(sent, kept); diff != "" {
			t.Errorf("%s (-sent +kept):\n%s", api, diff)
		}
	}
}
