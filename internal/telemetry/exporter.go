package telemetry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

const (
	// flushTime bounds how long a collector that is down delays a node's stop.
	flushTime = 3 * time.Second
	// conventions is the last version of the common conventions that holds those for GenAI.
	conventions = "https://opentelemetry.io/schemas/1.41.0"
)

// spans sends spans to the collector.
type spans struct {
	Config
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// newSpans returns nil unless the environment asks for spans. The SDK reads the other variables itself.
func newSpans(ctx context.Context, config Config) (*spans, error) {
	variable := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	if variable("ENDPOINT") == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return nil, nil
	}
	exporter, err := newExporter(ctx, variable("PROTOCOL"))
	if err != nil {
		return nil, fmt.Errorf("cannot export spans: %w; check the OTEL_EXPORTER_OTLP_ variables", err)
	}
	service, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "skein"), attribute.String("service.version", config.Binary)), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("cannot export spans: %w; check OTEL_RESOURCE_ATTRIBUTES", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(logged{exporter, config.Logger}), sdk.WithResource(service), sdk.WithIDGenerator(chosenIDs{}))
	return &spans{config, provider, provider.Tracer("github.com/skein/skein", trace.WithSchemaURL(conventions))}, nil
}

func newExporter(ctx context.Context, protocol string) (sdk.SpanExporter, error) {
	switch strings.ToLower(strings.TrimSpace(protocol)) {
	case "", "http/protobuf", "http/json":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	}
	return nil, fmt.Errorf("the protocol %q is not grpc, http/protobuf or http/json", protocol)
}

func (s *spans) close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTime)
	defer cancel()
	if err := s.provider.Shutdown(ctx); err != nil {
		s.Logger.Warn("the last spans were not exported", "error", err)
	}
}

// logged sends failures to the node's log. The SDK's own handler belongs to the whole process.
type logged struct {
	sdk.SpanExporter
	logger *slog.Logger
}

func (l logged) ExportSpans(ctx context.Context, batch []sdk.ReadOnlySpan) error {
	if err := l.SpanExporter.ExportSpans(ctx, batch); err != nil {
		l.logger.Warn("spans were dropped; check the endpoint, and that OTEL_EXPORTER_OTLP_PROTOCOL is the one that it takes", "spans", len(batch), "error", err)
	}
	return nil
}

// Ids come from the log, not from chance, so that whichever node carries a
// thread on, or runs its child, names the same trace and the same parent.

func (s *spans) traceID(thread string) trace.TraceID {
	sum := sha256.Sum256([]byte(s.Data + " " + thread))
	return trace.TraceID(sum[:16])
}

// spanID names the span of one of a thread's events, or with seq 0 the call that spawned the thread.
func (s *spans) spanID(thread string, seq int) trace.SpanID {
	sum := sha256.Sum256(fmt.Append(nil, s.Data, " ", thread, " ", seq))
	return trace.SpanID(sum[:8])
}

// chosenIDs is passed in the context that a span is started with, so that the SDK uses these ids.
type chosenIDs struct {
	trace trace.TraceID
	span  trace.SpanID
}

func (chosenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	ids, _ := ctx.Value(chosenIDs{}).(chosenIDs)
	return ids.trace, ids.span
}

func (c chosenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, span := c.NewIDs(ctx)
	return span
}
