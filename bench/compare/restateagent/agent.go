package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	restate "github.com/restatedev/sdk-go"

	"github.com/skein/skein/bench/compare/workload"
)

// reply is what the journal keeps of a model's reply. The last has no call.
type reply struct {
	Text      string `json:"text"`
	CallID    string `json:"id,omitempty"`
	Arguments string `json:"arguments,omitempty"`
}

// turn is a reply with its tool's result.
type turn struct {
	reply
	result string
}

type steps struct {
	model func(ctx context.Context, goal string, history []turn) (reply, error)
	tool  func(ctx context.Context, arguments string) (string, error)
}

// Agent is the workflow.
type Agent struct{ steps steps }

// Run is the agent's loop, with each call as a durable step. Its answer counts the text that the steps returned.
func (a Agent) Run(ctx restate.WorkflowContext, goal string) (string, error) {
	var history []turn
	for size := 0; ; {
		said, err := restate.Run(ctx, func(ctx restate.RunContext) (reply, error) { return a.steps.model(ctx, goal, history) })
		if err != nil {
			return "", err
		}
		if size += len(said.Text); said.CallID == "" {
			return fmt.Sprint("done:", size), nil
		}
		result, err := restate.Run(ctx, func(ctx restate.RunContext) (string, error) { return a.steps.tool(ctx, said.Arguments) })
		if err != nil {
			return "", err
		}
		history, size = append(history, turn{said, result}), size+len(result)
	}
}

var inProcess = steps{
	model: func(_ context.Context, _ string, history []turn) (reply, error) {
		said := reply{Text: workload.Text(workload.ReplyBytes)}
		if n := len(history); n < workload.Turns {
			said.CallID, said.Arguments = fmt.Sprint("call_", n), fmt.Sprintf(`{"n":%d}`, n)
		}
		return said, nil
	},
	tool: func(context.Context, string) (string, error) { return workload.Text(workload.ResultBytes), nil },
}

// overTheWire makes the steps with the official OpenAI and MCP clients.
func overTheWire(url string) steps {
	model := openai.NewClient(option.WithBaseURL(url+"/v1"), option.WithHTTPClient(httpClient))
	transport := &mcp.StreamableClientTransport{Endpoint: url + "/mcp", HTTPClient: httpClient}
	tools, err := mcp.NewClient(&mcp.Implementation{Name: "restateagent", Version: "1"}, nil).Connect(context.Background(), transport, nil)
	if err != nil {
		log.Fatal(err)
	}
	return steps{
		model: func(ctx context.Context, goal string, history []turn) (reply, error) {
			stream := model.Chat.Completions.NewStreaming(ctx, openai.ChatCompletionNewParams{Model: "stand-in", Messages: messages(goal, history)})
			defer stream.Close()
			var whole openai.ChatCompletionAccumulator
			for stream.Next() {
				whole.AddChunk(stream.Current())
			}
			if stream.Err() != nil || len(whole.Choices) == 0 {
				return reply{}, errors.Join(errors.New("the model gave no reply"), stream.Err())
			}
			said := reply{Text: whole.Choices[0].Message.Content}
			for _, call := range whole.Choices[0].Message.ToolCalls {
				said.CallID, said.Arguments = call.ID, call.Function.Arguments
			}
			return said, nil
		},
		tool: func(ctx context.Context, arguments string) (string, error) {
			result, err := tools.CallTool(ctx, &mcp.CallToolParams{Name: "step", Arguments: json.RawMessage(arguments)})
			if err != nil {
				return "", err
			}
			return result.Content[0].(*mcp.TextContent).Text, nil
		},
	}
}

func messages(goal string, history []turn) []openai.ChatCompletionMessageParamUnion {
	all := []openai.ChatCompletionMessageParamUnion{openai.UserMessage(goal)}
	for _, t := range history {
		call := openai.ChatCompletionMessageFunctionToolCallParam{ID: t.CallID}
		call.Function.Name, call.Function.Arguments = "tool__step", t.Arguments
		said := openai.AssistantMessage(t.Text)
		said.OfAssistant.ToolCalls = []openai.ChatCompletionMessageToolCallUnionParam{{OfFunction: &call}}
		all = append(all, said, openai.ToolMessage(t.result, t.CallID))
	}
	return all
}
