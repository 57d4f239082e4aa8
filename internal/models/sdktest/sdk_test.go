// Package sdktest checks skein's wire formats, and the stand-in's, against the
// providers' official SDKs. It is a package of its own because the SDKs are
// large: nothing else has to compile or link them.
package sdktest

import (
	"fmt"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"

	"github.com/skein/skein/internal/testsupport/standin"
)

// The providers' own clients are the outside check on the stand-in's two formats.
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
