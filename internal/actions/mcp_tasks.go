package actions

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// An MCP task is a late result that the client must fetch. The thread waits between polls, with the task's id in
// its log. The SDK has no tasks, so their messages are defined here: those of the extension of 2026-07-28, and
// the older ones of 2025-11-25, called legacy.

const (
	tasksExtension = "io.modelcontextprotocol/tasks"

	// The pause between polls is a tenth of the task's age, within these bounds, unless the server asks for a longer one.
	minPollPause = 250 * time.Millisecond
	maxPollPause = 5 * time.Minute
	// A thread stays running for a task's first moments, so that a quick task looks like any other call. For
	// a process that is longer, because a command that exits at a wait takes its servers' tasks with it.
	quickTask        = 3 * time.Second
	quickProcessTask = time.Minute
)

type taskRef struct {
	ID     string `json:"id"`
	Legacy bool   `json:"legacy,omitzero"`
	// Answered names the questions that have had their answer, which a server may list for a while longer.
	Answered []string `json:"answered,omitempty"`
}

type taskParams struct {
	mcp.ParamsBase
	TaskID         string               `json:"taskId"`
	InputResponses mcp.InputResponseMap `json:"inputResponses,omitempty"`
}

type task struct {
	mcp.ResultBase
	TaskID         string              `json:"taskId"`
	Status         string              `json:"status"`
	StatusMessage  string              `json:"statusMessage"`
	PollIntervalMs float64             `json:"pollIntervalMs"`
	PollInterval   float64             `json:"pollInterval"` // legacy
	InputRequests  mcp.InputRequestMap `json:"inputRequests"`
	Result         *mcp.CallToolResult `json:"result"`
	Error          struct {
		Message string `json:"message"`
	} `json:"error"`

	legacy bool
}

// taskLifeKey holds, in a call's context, how long its legacy task must be kept.
type taskLifeKey struct{}

// addTasks teaches a client the methods of tasks.
func addTasks(client *mcp.Client) error {
	client.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			life, asTask := ctx.Value(taskLifeKey{}).(time.Duration)
			if call, ok := request.GetParams().(*mcp.CallToolParams); ok && asTask {
				session, _ := request.GetSession().(*mcp.ClientSession)
				request = &mcp.ClientRequest[mcp.Params]{Session: session, Params: &struct {
					*mcp.CallToolParams
					Task map[string]int64 `json:"task"`
				}{call, map[string]int64{"ttl": life.Milliseconds()}}}
			}
			return next(ctx, method, request)
		}
	})
	return errors.Join(
		mcp.AddSendingCustomMethod[*taskParams, *task](client, "tasks/get"),
		mcp.AddSendingCustomMethod[*taskParams, *task](client, "tasks/update"),
		mcp.AddSendingCustomMethod[*taskParams, *task](client, "tasks/cancel"),
		mcp.AddSendingCustomMethod[*taskParams, *mcp.CallToolResult](client, "tasks/result"),
	)
}

// createdTask returns the task that a server has answered a call with, or nil if result is the tool's.
func (x *exchange) createdTask(result *mcp.CallToolResult) *task {
	if len(result.Content) > 0 || result.StructuredContent != nil {
		return nil
	}
	// A process's reply is recorded as the bare result, and one over HTTP as whole messages.
	for _, value := range slices.AppendSeq([]jsontext.Value{x.replySoFar()}, x.members("result")) {
		written, legacy := as[members](value)["task"]
		if !legacy {
			written = value
		}
		if created := as[task](written); created.TaskID != "" {
			created.legacy = legacy
			return &created
		}
	}
	return nil
}

// noteTaskSupport reads, from the pages of a listing so far, what the SDK drops: which tools run as legacy tasks.
func (x *exchange) noteTaskSupport(byTool map[string]string) {
	for value := range x.members("tools") {
		for _, tool := range as[[]members](value) {
			byTool[as[string](tool["name"])] = as[string](as[members](tool["execution"])["taskSupport"])
		}
	}
	x.setReply(nil)
}

// awaitTask waits until the next poll.
func (s *mcpServer) awaitTask(last *task, call Invocation, state *callState) (Output, error) {
	if last.StatusMessage != "" {
		call.Progress(last.StatusMessage)
	}
	age, quick := time.Since(state.Began), quickTask
	if s.config.URL == "" {
		quick = quickProcessTask
	}
	asked := time.Duration(min(cmp.Or(last.PollIntervalMs, last.PollInterval), float64(time.Hour.Milliseconds()))) * time.Millisecond
	pause := min(max(min(age/10, maxPollPause), minPollPause, asked), call.resultTimeout()-age)
	return state.pause(events.Wait{Result: age+pause > quick, After: protocol.Duration(max(pause.Round(time.Millisecond), 1))})
}

// pollTask sends any answers, and asks how a task stands. While its server is out of reach, it goes on waiting.
func (s *mcpServer) pollTask(ctx context.Context, live *liveCall, call Invocation, state *callState) (Output, error) {
	ref, polled, refused := state.Task, &task{}, false
	call.Approved = nil // it need not insist, since there is a next poll
	ctx = context.WithValue(ctx, taskIDKey{}, ref.ID)
	send := func(method string, responses mcp.InputResponseMap) (*exchange, error) {
		return s.call(ctx, live, call, func(ctx context.Context, session *mcp.ClientSession) (err error) {
			params := &taskParams{TaskID: ref.ID, InputResponses: responses}
			if method == "tasks/result" {
				polled.Result, err = mcp.CallCustomMethod[*taskParams, *mcp.CallToolResult](ctx, session, method, params)
			} else {
				polled, err = mcp.CallCustomMethod[*taskParams, *task](ctx, session, method, params)
			}
			refused = isServerError(err)
			return err
		})
	}
	var sent *exchange
	var err error
	if len(state.Answers) > 0 {
		// A server refuses an answer that it has had already, before a crash.
		if _, err = send("tasks/update", state.responses()); err == nil || refused {
			ref.Answered, state.Answers, err = slices.AppendSeq(ref.Answered, maps.Keys(state.Answers)), nil, nil
		}
	}
	if err == nil {
		sent, err = send("tasks/get", nil)
	}
	// A legacy task gives its result, and asks its questions, only in this request.
	if err == nil && ref.Legacy && polled.Status != "working" {
		if sent, err = send("tasks/result", nil); refused && polled.Status == "failed" {
			return Output{}, err
		}
	}
	if err != nil {
		polled = &task{}
	}
	maps.DeleteFunc(polled.InputRequests, func(name string, _ mcp.InputRequest) bool { return slices.Contains(ref.Answered, name) })
	switch {
	case refused:
		return Output{}, Errorf(host.ActionUnknown, "the MCP server %s has no result for its task: %v", s.config.Name, err)
	case polled.Result != nil:
		return toolOutput(polled.Result, sent, call.WholeBytes > 0)
	case polled.Status == "failed":
		return Output{}, Errorf(host.ActionFailed, "%s", cmp.Or(polled.Error.Message, polled.StatusMessage, "the task failed, and gave no reason"))
	case polled.Status == "cancelled":
		return Output{}, Errorf(host.ActionUnknown, "The server cancelled its task. %s", polled.StatusMessage)
	case time.Since(state.Began) >= call.resultTimeout():
		_ = s.cancelTask(ctx, call, ref) // a server need not heed it, so the outcome is unknown either way
		return Output{}, Errorf(host.ActionUnknown, "Its task had no result after %v.", protocol.Duration(call.resultTimeout()))
	case len(polled.InputRequests) > 0:
		return s.askFor(polled.InputRequests, call, state)
	}
	return s.awaitTask(polled, call, state)
}

func (s *mcpServer) cancelTask(ctx context.Context, call Invocation, ref *taskRef) error {
	_, err := s.call(context.WithValue(ctx, taskIDKey{}, ref.ID), &liveCall{}, call, func(ctx context.Context, session *mcp.ClientSession) error {
		_, err := mcp.CallCustomMethod[*taskParams, *task](ctx, session, "tasks/cancel", &taskParams{TaskID: ref.ID})
		return err
	})
	return err
}

// taskIDKey holds, in a request's context, the id that the header Mcp-Name must carry so that a gateway can route it.
type taskIDKey struct{}
