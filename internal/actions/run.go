package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions/redact"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/protocol"
)

const (
	// cancelGrace is how long a cancelled function has to return its own error.
	cancelGrace     = 200 * time.Millisecond
	maxPreviewBytes = 32 << 10
)

// Run makes a call that the kernel has allowed: hooks before, the action under
// its time-out, hooks after, then sanitising. It returns soon after ctx ends,
// whatever the action does, and never starts the action twice.
func (c *Catalog) Run(ctx context.Context, call Invocation) Result {
	s := c.current()
	e, terms, refusal := s.resolve(call.Grant, call.Action)
	if refusal != "" {
		return Result{Output: c.refusal(refusal, call.Action), Error: refusal}
	}
	if e.server != nil {
		if !c.inUse.TryRLock() {
			return (*c.successor.Load())().Run(ctx, call)
		}
		defer c.inUse.RUnlock()
	}
	call.Arguments, call.Effect = orEmptyObject(call.Arguments), cmp.Or(call.Effect, terms.Effect)

	call.Progress = c.cleanProgress(call.Progress)
	var refused error
	if call.Resumed == nil {
		refused = c.runHooksBefore(ctx, s.hooks, call)
	}
	switch {
	case ctx.Err() != nil:
		return Result{Output: call.Action + " was cancelled before it started", Error: host.ActionSkipped}
	case refused != nil:
		return c.sanitise(Result{Output: "a hook refused the call: " + refused.Error(), Error: host.ActionDenied})
	}
	call.terms, call.memory = e.rules, &Reservation{budget: c.outputs}
	output, err := runGuarded(ctx, c.config.Logger, call, terms.Timeout, func(ctx context.Context) (Output, error) { return e.Run(ctx, call) })
	result := c.withAttachments(Result{Output: output.Text, Terminate: output.Terminate}, output.Attachments)
	if output.Pending {
		output = pauseFor(events.Wait{Result: true, After: protocol.Duration(call.resultTimeout())}, "")
	}
	if err != nil {
		result = failure(call, err)
	} else if output.pause != nil {
		call.memory.Release()
		output.pause.Question = protocol.Cut(c.clean(output.pause.Question), protocol.MaxQuestionBytes)
		return Result{Pause: output.pause}
	}
	result = c.finish(ctx, s.hooks, call, result)
	result.Trusted = output.trusted && result.Error == ""
	result.Outage = err != nil && !output.ownError && e.remote()
	return result
}

// finish runs the hooks after a call, and makes its result fit for the log and the model.
func (c *Catalog) finish(ctx context.Context, hooks []hook, call Invocation, result Result) Result {
	_ = call.memory.reserve(ctx, len(result.Output)) // if ctx has ended, the result is about to be dropped
	files := result.Attachments
	if result = c.runHooksAfter(ctx, hooks, call, result); call.WholeBytes > 0 && result.Error == "" {
		result = c.wholeOrError(call, result)
	} else {
		result = c.sanitise(result)
	}
	result.Attachments = referenced(files, result.Output)
	if result.Whole != nil {
		result.Memory = call.memory
	} else {
		call.memory.Release()
	}
	return warnOfMark(call, result)
}

// warnOfMark tells the model when it may have saved a redaction mark in the belief that it was the secret.
func warnOfMark(call Invocation, result Result) Result {
	if call.Effect != host.EffectRead && result.Error == "" && !result.Terminate && call.WholeBytes == 0 && strings.Contains(call.Arguments, redact.Mark) {
		const warning = "\n[Warning: the arguments held " + redact.Mark + ", which was passed on as that text. " +
			"If you copied it from an output, it stood for a secret, and the secret itself was not written.]"
		if len(result.Output)+len(warning) <= protocol.MaxShownBytes {
			result.Output += warning
		}
	}
	return result
}

// failure classes an action's error. A read changes nothing, so its outcome is never unknown.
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

// Preview returns what an approver should see besides the arguments, which may
// be nothing. An error says why the call would fail. Both are sanitised.
func (c *Catalog) Preview(ctx context.Context, call Invocation) (policy.Preview, error) {
	e, terms, refusal := c.current().resolve(call.Grant, call.Action)
	if refusal != "" {
		return policy.Preview{}, errors.New(c.refusal(refusal, call.Action))
	}
	call.Arguments = orEmptyObject(call.Arguments)
	preview, err := runGuarded(ctx, c.config.Logger, call, terms.Timeout, func(ctx context.Context) (preview policy.Preview, err error) {
		if e.previewChange != nil {
			return e.previewChange(ctx, call)
		}
		if e.Preview != nil {
			preview.Text, err = e.Preview(ctx, call)
		}
		return preview, err
	})
	if err != nil {
		return policy.Preview{}, errors.New(protocol.Cut(c.clean(err.Error()), maxPreviewBytes))
	}
	text := c.clean(preview.Text)
	if preview.Text = protocol.Cut(text, maxPreviewBytes); len(preview.Text) < len(text) {
		rest := text[len(preview.Text):]
		preview.Text += fmt.Sprintf("\n[%d more bytes are not shown, in which %d lines are removed and %d are added.]",
			len(rest), strings.Count(rest, "\n-"), strings.Count(rest, "\n+"))
	}
	return preview, nil
}

// runGuarded runs code that is not ours, which may panic, exit its goroutine or
// ignore ctx. If it is cancelled or times out, the error's class is ActionUnknown.
func runGuarded[T any](ctx context.Context, logger *slog.Logger, call Invocation, timeout time.Duration, f func(context.Context) (T, error)) (T, error) {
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
			out.err = copyError(out.err)
		}
	}()

	var out outcome
	select {
	case out = <-done:
	case <-limited.Done():
		select {
		case out = <-done:
		case <-time.After(cancelGrace):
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

// growStack gives a new goroutine the stack that decoding arguments or sending a request takes. Growing it now copies one frame, not dozens.
//
//go:noinline
func growStack() {
	var frame [12 << 10]byte
	runtime.KeepAlive(&frame)
}

var errNoReturn = errors.New("the function did not return")

// copyError copies an error, because its methods may panic too, as those of a nil pointer do.
func copyError(err error) error {
	var classed *classedError
	if errors.As(err, &classed) {
		return &classedError{class: classed.class, text: err.Error()}
	}
	return errors.New(err.Error())
}
