package actions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// maxCallStateBytes bounds what a server can have a thread log for one wait.
const maxCallStateBytes = 256 << 10

// mcpTool is what a call needs to know of its tool.
type mcpTool struct {
	name string
	// taskSupport is "required" or "optional" for a tool that runs as a task in protocol 2025-11-25.
	taskSupport string
}

// callState is how far a call of an MCP tool has come. The kernel keeps it during a wait, so any node can go on from it.
type callState struct {
	Began time.Time `json:"began"`
	Task  *taskRef  `json:"task,omitzero"`
	// Live names a call whose request stays open in this process while the user is asked.
	Live string `json:"live,omitzero"`
	// Forms are the server's open questions, and Answers the answers not yet sent, by the server's names for them.
	Forms   map[string]form              `json:"forms,omitempty"`
	Answers map[string]*mcp.ElicitResult `json:"answers,omitempty"`
	// RequestState goes back to the server with the answers.
	RequestState string `json:"request_state,omitzero"`
}

// invoke makes a call, or goes on with it after a wait.
func (s *mcpServer) invoke(ctx context.Context, tool mcpTool, call Invocation) (Output, error) {
	state := &callState{Began: time.Now()}
	if woken := call.Resumed; woken != nil {
		if err := protocol.Unmarshal([]byte(woken.State), state); err != nil {
			return Output{}, err
		}
		if problem := state.takeAnswer(woken.By, woken.Text); len(state.Forms) > 0 {
			return state.ask(call, problem)
		}
		switch {
		case state.Live != "":
			return s.live.resume(ctx, call, state)
		case woken.Again && state.Task == nil && call.Effect == host.EffectWrite:
			return Output{}, Errorf(host.ActionUnknown, "The node stopped while it passed the user's answer to the tool.")
		}
	}
	return s.live.start(ctx, s.lifetime, call, func(ctx context.Context, live *liveCall) (Output, error) {
		if state.Task != nil {
			output, err := s.pollTask(ctx, live, call, state)
			output.ownError = true // it waits through an outage
			return output, err
		}
		return s.callTool(ctx, live, tool, call, state)
	})
}

// Abandon cancels the MCP task, or the open request, of a call that paused with this state and will not be resumed.
func (c *Catalog) Abandon(ctx context.Context, call Invocation, paused string) error {
	e := c.current().entries[actionKey{name: call.Action}] // the thread may have lost its right to the action
	if e == nil || e.server == nil {
		return nil
	}
	if !c.inUse.TryRLock() {
		return (*c.successor.Load())().Abandon(ctx, call, paused)
	}
	defer c.inUse.RUnlock()
	var state callState
	if err := protocol.Unmarshal([]byte(paused), &state); err != nil {
		return err
	}
	if e.server.live.abandon(state.Live); state.Task == nil {
		return nil
	}
	call.memory = &Reservation{budget: c.outputs}
	defer call.memory.Release()
	if err := e.server.cancelTask(ctx, call, state.Task); err != nil {
		return errors.New(c.clean(err.Error()))
	}
	return nil
}

func (s *mcpServer) callTool(ctx context.Context, live *liveCall, tool mcpTool, call Invocation, state *callState) (Output, error) {
	if tool.taskSupport == "required" || tool.taskSupport == "optional" && call.terms.ResultTimeout > 0 {
		ctx = context.WithValue(ctx, taskLifeKey{}, call.resultTimeout())
	}
	meta := mcp.Meta{
		metaIdempotencyKey: call.Key, metaThread: call.Thread, metaLabels: json.RawMessage(protocol.Marshal(call.Labels)), "progressToken": live.token,
	}
	if call.Owner != "" {
		meta[metaOwner] = call.Owner
	}
	var result *mcp.CallToolResult
	sent, err := s.call(ctx, live, call, func(ctx context.Context, session *mcp.ClientSession) (err error) {
		result, err = session.CallTool(ctx, &mcp.CallToolParams{
			Meta:           meta,
			Name:           tool.name,
			Arguments:      json.RawMessage(call.Arguments), // as approved, digit for digit
			InputResponses: state.responses(), RequestState: state.RequestState,
		})
		return err
	})
	if err != nil {
		return Output{ownError: sent.refused}, err
	}
	state.Answers, state.RequestState = nil, result.RequestState
	if result.NeedsInput() {
		return s.askFor(result.InputRequests, call, state)
	}
	if task := sent.createdTask(result); task != nil {
		state.Task = &taskRef{ID: task.TaskID, Legacy: task.legacy}
		return s.awaitTask(task, call, state)
	}
	return toolOutput(result, sent, call.WholeBytes > 0)
}

// askFor turns a server's requests for input into questions.
func (s *mcpServer) askFor(requests mcp.InputRequestMap, call Invocation, state *callState) (Output, error) {
	state.Forms = map[string]form{}
	for name, request := range requests {
		elicitation, ok := request.(*mcp.ElicitParams)
		if !ok {
			return Output{ownError: true}, errors.New("the tool asked for a model or for roots, which skein does not give to tools")
		}
		state.Forms[name] = s.formOf(elicitation)
	}
	if len(state.Forms) > 0 {
		return state.ask(call, "")
	}
	// With no request, the server only asks to be called again.
	if time.Since(state.Began) > cmp.Or(call.terms.Timeout, defaultTimeout) {
		return Output{}, errors.New("the server kept asking to be called again later")
	}
	return state.pause(events.Wait{After: protocol.Duration(time.Second)})
}

func (c *callState) firstForm() string { return slices.Min(slices.Collect(maps.Keys(c.Forms))) }

// ask waits for the answer to the first open question.
func (c *callState) ask(call Invocation, problem string) (Output, error) {
	limit := call.terms.ResultTimeout
	if c.Live != "" {
		limit = call.liveAnswerTimeout()
	}
	return c.pause(events.Wait{Question: c.Forms[c.firstForm()].question(call.Action, problem), After: protocol.Duration(limit)})
}

// takeAnswer closes the question that was asked, if there was one, or says what is wrong with the answer.
func (c *callState) takeAnswer(by host.WakeCause, text string) (problem string) {
	if len(c.Forms) == 0 {
		return ""
	}
	name, answer := c.firstForm(), &mcp.ElicitResult{Action: "cancel"}
	if by == host.ByMessage {
		var err error
		if answer, err = c.Forms[name].parse(text); err != nil {
			return err.Error()
		}
	}
	if c.Answers == nil {
		c.Answers = map[string]*mcp.ElicitResult{}
	}
	c.Answers[name] = answer
	delete(c.Forms, name)
	return ""
}

func (c *callState) responses() mcp.InputResponseMap {
	if len(c.Answers) == 0 {
		return nil
	}
	responses := mcp.InputResponseMap{}
	for name, answer := range c.Answers {
		responses[name] = answer
	}
	return responses
}

func (c *callState) pause(wait events.Wait) (Output, error) {
	state := protocol.Marshal(c)
	if len(state) > maxCallStateBytes {
		return Output{}, Errorf(host.ActionUnknown, "the server asked to wait with %d bytes of questions and state; the limit is %d", len(state), maxCallStateBytes)
	}
	return pauseFor(wait, string(state)), nil
}
