package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const defaultHookTimeout = 10 * time.Second

// hook is a Go hook or a NATS one.
type hook struct {
	actions []string
	timeout time.Duration
	before  func(context.Context, Invocation) error
	after   func(context.Context, Invocation, Result) (Output, error)
}

// AddHook adds a hook, which runs after those that are there already and has five minutes.
func (c *Catalog) AddHook(h Hook) {
	added := hook{actions: slices.Clone(h.Actions), timeout: defaultTimeout, before: h.Before}
	if h.After != nil {
		added.after = func(ctx context.Context, call Invocation, result Result) (Output, error) {
			return h.After(ctx, call, Output{Text: result.Output, Terminate: result.Terminate})
		}
	}
	if err := checkPatterns(h.Actions); err != nil {
		// A mistyped glob would match nothing, and let through all that it was meant to guard.
		added = hook{timeout: defaultTimeout, before: func(context.Context, Invocation) error { return err }}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hooks = append(c.hooks, added)
	c.snapshot.Store(nil)
}

func (h hook) sees(action string) bool {
	return len(h.actions) == 0 || protocol.Matches(action, h.actions...)
}

func (c *Catalog) runHooksBefore(ctx context.Context, hooks []hook, call Invocation) error {
	for _, h := range hooks {
		if h.before == nil || !h.sees(call.Action) {
			continue
		}
		_, err := runGuarded(ctx, c.config.Logger, call, h.timeout, func(ctx context.Context) (struct{}, error) { return struct{}{}, h.before(ctx, call) })
		if err != nil {
			return err
		}
	}
	return nil
}

// runHooksAfter never makes a result ActionDenied, which would say that the action had no effect.
func (c *Catalog) runHooksAfter(ctx context.Context, hooks []hook, call Invocation, result Result) Result {
	for _, h := range hooks {
		if h.after == nil || !h.sees(call.Action) {
			continue
		}
		seen := result
		output, err := runGuarded(ctx, c.config.Logger, call, h.timeout, func(ctx context.Context) (Output, error) { return h.after(ctx, call, seen) })
		if err != nil {
			return Result{
				Output: fmt.Sprintf("%s was called and may have taken effect, but a hook withheld its output: %v", call.Action, err),
				Error:  cmp.Or(result.Error, host.ActionFailed),
			}
		}
		result.Output, result.Terminate = output.Text, output.Terminate && result.Error == ""
	}
	return result
}

// hookRequest is what a NATS hook gets.
type hookRequest struct {
	When      string            `json:"when"`
	Thread    string            `json:"thread"`
	Action    string            `json:"action"`
	Arguments jsontext.Value    `json:"arguments"`
	Effect    host.Effect       `json:"effect"`
	Labels    map[string]string `json:"labels"`
	Owner     string            `json:"owner,omitzero"`
	Output    *string           `json:"output,omitzero"`
	Error     host.ActionError  `json:"error,omitzero"`
}

// hookReply is what it answers. Anything else refuses.
type hookReply struct {
	Allow  bool    `json:"allow"`
	Reason string  `json:"reason"`
	Output *string `json:"output"`
}

func (c *Catalog) remoteHook(config HookConfig) hook {
	h := hook{actions: config.Actions, timeout: cmp.Or(time.Duration(config.Timeout), defaultHookTimeout)}
	if config.When != whenAfter {
		h.before = func(ctx context.Context, call Invocation) error {
			_, err := c.askHook(ctx, config.Subject, call, hookRequest{When: whenBefore})
			return err
		}
		return h
	}
	h.after = func(ctx context.Context, call Invocation, result Result) (Output, error) {
		text := c.clean(result.Output) // the hook is another process, with no claim to the node's secrets
		reply, err := c.askHook(ctx, config.Subject, call, hookRequest{When: whenAfter, Output: &text, Error: result.Error})
		return Output{Text: *cmp.Or(reply.Output, &text), Terminate: result.Terminate}, err
	}
	return h
}

func (c *Catalog) askHook(ctx context.Context, subject string, call Invocation, request hookRequest) (hookReply, error) {
	request.Thread, request.Action, request.Arguments = call.Thread, call.Action, jsontext.Value(call.Arguments)
	request.Effect, request.Labels, request.Owner = call.Effect, call.Labels, call.Owner
	message, err := c.request(ctx, subject, call, protocol.Marshal(request))
	if err != nil {
		return hookReply{}, err
	}
	reply, err := protocol.Parse[hookReply]("the reply from "+subject, message.Data)
	if err == nil && !reply.Allow {
		err = errors.New(cmp.Or(reply.Reason, subject+` did not reply {"allow": true}`))
	}
	return reply, err
}
