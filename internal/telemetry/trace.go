package telemetry

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// threadTrace makes one thread's spans: invoke_agent for a run, and under it chat and execute_tool.
type threadTrace struct {
	*spans
	thread          string
	provider, model string
	// above holds the parent of the thread's runs, if they have one. Otherwise spawner may link them to another trace.
	above   context.Context
	spawner []trace.Link
	// run is nil between runs.
	run   trace.Span
	calls []tracedCall
}

// tracedCall is one call of the latest batch.
type tracedCall struct{ id, child string }

func (s *spans) follow(state *projections.State) *threadTrace {
	t := &threadTrace{spans: s, thread: state.ID}
	t.provider, t.model = s.Model(state.Settings.Model)
	t.above = propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": state.Created.Traceparent})
	if state.Created.Parent == "" || state.Forked != nil {
		return t
	}
	call := s.spanID(t.thread, 0)
	if goal := trace.SpanContextFromContext(t.above); goal.IsValid() {
		t.above = trace.ContextWithSpanContext(t.above, goal.WithSpanID(call))
	} else {
		t.spawner = []trace.Link{{SpanContext: trace.NewSpanContext(trace.SpanContextConfig{TraceID: s.traceID(state.Created.Parent), SpanID: call})}}
	}
	return t
}

// record takes an event that the thread's clock has seen.
func (t *threadTrace) record(state *projections.State, clock *projections.Clock, e events.Event) {
	if started, ok := e.Body.(*events.RunStarted); ok {
		t.startRun(state, e.Seq, started, e.Time)
	}
	if t.run == nil {
		return
	}
	switch body := e.Body.(type) {
	case *events.RunEnded:
		t.run.SetAttributes(attribute.String("skein.status", string(body.Status)))
		end(t.run, e.Time, string(body.Reason))
		t.run = nil
	case *events.ModelReplied:
		if !clock.Asked.IsZero() && body.Error != host.ModelStaleSurface {
			t.chat(clock.Asked, e, body)
		}
	case *events.ActionsRequested:
		t.calls = t.calls[:0]
		for _, call := range body.Calls {
			t.calls = append(t.calls, tracedCall{id: protocol.Cut(call.ID, protocol.PreviewBytes)})
		}
	case *events.ActionStarted:
		if body.Index < len(t.calls) {
			t.calls[body.Index].child = body.Child
		}
	case *events.ActionFinished:
		if began, started := clock.Started(body.Index); started && body.Index < len(t.calls) {
			t.executeTool(began, e, body)
		}
	}
}

// startRun may be called again for one run, on any node. Only the span that ends is exported.
func (t *threadTrace) startRun(state *projections.State, seq int, run *events.RunStarted, at time.Time) {
	t.run = t.start(t.above, t.spanID(t.thread, seq), "invoke_agent", state.Settings.Agent, at, trace.WithLinks(t.spawner...), trace.WithAttributes(
		attribute.String("gen_ai.agent.name", state.Settings.Agent), attribute.String("gen_ai.agent.version", strconv.Itoa(run.Version)),
		attribute.String("gen_ai.provider.name", t.provider), attribute.String("skein.cause", string(run.Cause)),
	))
}

func (t *threadTrace) chat(asked time.Time, e events.Event, reply *events.ModelReplied) {
	usage := reply.Usage
	span := t.start(t.inRun(), t.spanID(t.thread, e.Seq), "chat", t.model, asked, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("gen_ai.provider.name", t.provider), attribute.String("gen_ai.request.model", t.model),
		attribute.Int("gen_ai.usage.input_tokens", usage.InputTokens), attribute.Int("gen_ai.usage.output_tokens", usage.OutputTokens),
		attribute.Int("gen_ai.usage.cache_read.input_tokens", usage.CachedTokens),
	))
	if !usage.Unpriced {
		span.SetAttributes(attribute.Float64("skein.usd", usage.USD))
	}
	if reply.Error == "" {
		span.SetAttributes(attribute.String("gen_ai.response.model", cmp.Or(reply.Model, t.model)),
			attribute.StringSlice("gen_ai.response.finish_reasons", []string{finishReason(reply)}))
	}
	end(span, e.Time, string(reply.Error))
}

// finishReason says a Finish in the conventions' words.
func finishReason(reply *events.ModelReplied) string {
	switch {
	case reply.Finish == host.FinishLength:
		return "length"
	case reply.Finish == host.FinishRefusal:
		return "content_filter"
	case len(reply.Calls) > 0:
		return "tool_call"
	}
	return "stop"
}

func (t *threadTrace) executeTool(began time.Time, e events.Event, result *events.ActionFinished) {
	call, id := t.calls[result.Index], t.spanID(t.thread, e.Seq)
	if call.child != "" {
		id = t.spanID(call.child, 0)
	}
	end(t.start(t.inRun(), id, "execute_tool", result.Action, began, trace.WithAttributes(
		attribute.String("gen_ai.tool.name", result.Action), attribute.String("gen_ai.tool.call.id", call.id), attribute.String("gen_ai.tool.type", "function"),
	)), e.Time, string(result.Error))
}

func (t *threadTrace) inRun() context.Context {
	return trace.ContextWithSpan(context.Background(), t.run)
}

func (t *threadTrace) start(parent context.Context, id trace.SpanID, operation, subject string, at time.Time, options ...trace.SpanStartOption) trace.Span {
	parent = context.WithValue(parent, chosenIDs{}, chosenIDs{t.traceID(t.thread), id})
	_, span := t.tracer.Start(parent, strings.TrimSpace(operation+" "+subject), append(options, trace.WithTimestamp(at),
		trace.WithAttributes(attribute.String("gen_ai.operation.name", operation), attribute.String("gen_ai.conversation.id", t.thread)))...)
	return span
}

// end names a failure by its class alone, since a detail may quote the thread.
func end(span trace.Span, at time.Time, failure string) {
	if failure != "" {
		span.SetAttributes(attribute.String("error.type", failure))
		span.SetStatus(codes.Error, failure)
	}
	span.End(trace.WithTimestamp(at))
}
