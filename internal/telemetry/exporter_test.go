package telemetry

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
)

type grpcCollector struct {
	collector.UnimplementedTraceServiceServer
	names chan string
}

func (c grpcCollector) Export(_ context.Context, r *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	c.names <- r.ResourceSpans[0].ScopeSpans[0].Spans[0].Name
	return &collector.ExportTraceServiceResponse{}, nil
}

func TestTheProtocolIsObeyed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, received := grpc.NewServer(), grpcCollector{names: make(chan string, 1)}
	collector.RegisterTraceServiceServer(server, received)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String())

	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "udp")
	if _, err := newSpans(t.Context(), Config{}); !strings.Contains(fmt.Sprint(err), `"udp"`) {
		t.Errorf("an unknown protocol gives %v", err)
	}

	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
	s, err := newSpans(t.Context(), Config{Logger: slog.Default()})
	if err != nil {
		t.Fatal(err)
	}
	_, span := s.tracer.Start(context.WithValue(t.Context(), chosenIDs{}, chosenIDs{s.traceID("a"), s.spanID("a", 1)}), "chat")
	span.End()
	s.close()
	if len(received.names) != 1 || <-received.names != "chat" {
		t.Error("the span did not arrive over gRPC")
	}
}
