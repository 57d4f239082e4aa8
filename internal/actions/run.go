package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

const (
	// lastWords is how long a function that has been cut off gets to say how far it came.
	lastWords       = 200 * time.Millisecond
	maxPreviewBytes = 32 << 10
)

// Run makes a call that the kernel has ruled on: hooks before, the action under
// its time-out, hooks after, then sanitising. It returns soon after ctx ends,
// whatever the action does, and never starts the action twice.
func (c *Catalog) Run(ctx context.Context, call Invocation) Result {
	s := c.current()
	e, terms, refusal := s.resolve(call.Grant, call.Action)
	if refusal != "" {
		return Result{Output: c.refusal(refusal, call.Action), Error: refusal}
	}
	call.Arguments, call.Effect = orEmptyObject(call.Arguments), cmp.Or(call.Effect, terms.Effect)

	refused := c.runHooksBefore(ctx, s.hooks, call)
	switch {
	case ctx.Err() != nil:
		return Result{Output: call.Action + " was cancelled before it started", Error: host.ActionSkipped}
	case refused != nil:
		return c.sanitise(Result{Output: "a hook refused the call: " + refused.Error(), Error: host.ActionDenied})
	}
	output, err := contain(ctx, c.config.Logger, call, terms.Timeout, func(ctx context.Context) (Output, error) { return e.Run(ctx, call) })
	result := Result{Output: output.Text, Terminate: output.Terminate}
	if err != nil {
		result = failure(call, err)
	}
	if result = c.runHooksAfter(ctx, s.hooks, call, result); call.WholeBytes > 0 && result.Error == "" {
		return c.wholeOrError(call, result)
	}
	return c.sanitise(result)
}

// failure classes an action's error. A read has no effect to be unsure of.
func failure(call Invocation, err error) Result {
	result := Result{Output: err.Error(), Error: host.ActionFailed}
	var classed *classedError
	if errors.As(err, &classed) {
		result.Error = classed.class
	}
	switch {
	case result.Error != host.ActionUnknown:
	case call.Effect == host.EffectRead:
		result.Error = host.ActionFailed
	default:
		result.Output = "The outcome of " + call.Action + " is unknown; check whether it took effect before you call it again. " + result.Output
	}
	return result
}

// Preview returns what an approver should see besides the arguments, or "". An
// error says why the call would fail. Both are sanitised.
func (c *Catalog) Preview(ctx context.Context, call Invocation) (string, error) {
	e, terms, refusal := c.current().resolve(call.Grant, call.Action)
	if refusal != "" {
		return "", errors.New(c.refusal(refusal, call.Action))
	}
	if e.Preview == nil {
		return "", nil
	}
	call.Arguments = orEmptyObject(call.Arguments)
	text, err := contain(ctx, c.config.Logger, call, terms.Timeout, func(ctx context.Context) (string, error) { return e.Preview(ctx, call) })
	if err != nil {
		return "", errors.New(protocol.Cut(c.clean(err.Error()), maxPreviewBytes))
	}
	text = c.clean(text)
	if shown := protocol.Cut(text, maxPreviewBytes); len(shown) < len(text) {
		text = fmt.Sprintf("%s\n[%d more bytes are not shown; the arguments hold the whole change.]", shown, len(text)-len(shown))
	}
	return text, nil
}

// contain runs code that is not ours, which may panic, exit its goroutine or
// ignore ctx. If it is cut off, the error's class is ActionUnknown.
func contain[T any](ctx context.Context, logger *slog.Logger, call Invocation, timeout time.Duration, f func(context.Context) (T, error)) (T, error) {
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		growStack()
		out := outcome{err: errNoReturn}
		defer func() {
			if cause := recover(); cause != nil {
				out.err = fmt.Errorf("panic: %v", cause)
				logger.Error("an action or a hook panicked", "thread", call.Thread, "action", call.Action, "stack", string(debug.Stack()))
			}
			done <- out
		}()
		if out.value, out.err = f(limited); out.err != nil {
			out.err = settled(out.err)
		}
	}()

	var out outcome
	select {
	case out = <-done:
	case <-limited.Done():
		select {
		case out = <-done:
		case <-time.After(lastWords):
			out.err = errNoReturn
		}
	}
	var classed *classedError
	if out.err == nil || limited.Err() == nil || errors.As(out.err, &classed) && classed.class != host.ActionUnknown {
		return out.value, out.err
	}
	if ctx.Err() != nil {
		return out.value, Errorf(host.ActionUnknown, "It was cancelled: %v", out.err)
	}
	return out.value, Errorf(host.ActionUnknown, "It timed out after %v: %v", protocol.Duration(timeout), out.err)
}

// growStack gives a new goroutine the stack that decoding arguments takes. Now there is one frame to move, and later dozens.
//
//go:noinline
func growStack() {
	var frame [6 << 10]byte
	runtime.KeepAlive(&frame)
}

var errNoReturn = errors.New("the function did not return")

// settled copies an error, whose methods are foreign code too: those of a nil pointer panic.
func settled(err error) error {
	var classed *classedError
	if errors.As(err, &classed) {
		return &classedError{class: classed.class, text: err.Error()}
	}
	return errors.New(err.Error())
}
