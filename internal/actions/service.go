package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/outbound"
	"github.com/skein/skein/protocol"
)

// HeaderTerminate is "true" on a service's reply to hint that the reply is the thread's answer.
const HeaderTerminate = "Skein-Terminate"

// unavailableCodes are those by which a service says that it, or what it depends on, is down.
var unavailableCodes = []string{"502", "503", "504"}

func (c *Catalog) serviceAction(service Service) Definition {
	return Definition{
		Action:  host.Action{Name: service.Name, Description: service.Description, Parameters: service.Parameters},
		service: true,
		Run: func(ctx context.Context, call Invocation) (Output, error) {
			if service.URL != "" {
				return service.callURL(ctx, call)
			}
			reply, err := c.request(ctx, service.Subject, call, []byte(call.Arguments))
			if err != nil {
				return Output{ownError: reply != nil && !slices.Contains(unavailableCodes, reply.Header.Get(micro.ErrorCodeHeader))}, err
			}
			return serviceOutput(reply.Data, reply.Header.Get), nil
		},
	}
}

// serviceOutput reads a service's reply, whose body is text, or an image or a PDF.
func serviceOutput(body []byte, header func(name string) string) Output {
	output := Output{Terminate: header(HeaderTerminate) == "true", Pending: header(protocol.HeaderPending) == "true"}
	if protocol.DetectMediaType(body) == "" {
		output.Text = string(body)
	} else {
		output.Attachments = []protocol.Attachment{{Data: body}}
	}
	return output
}

// callHeader returns what a service or a hook is told of a call, over NATS and HTTP alike.
func callHeader(call Invocation) map[string][]string {
	header := map[string][]string{
		protocol.HeaderIdempotencyKey: {call.Key},
		protocol.HeaderThread:         {call.Thread},
		protocol.HeaderLabels:         {asciiJSON(protocol.Marshal(call.Labels))},
	}
	if call.Owner != "" {
		header[protocol.HeaderOwner] = []string{call.Owner}
	}
	return header
}

// request sends one request to a service or a hook. A reply with micro's error headers is returned with an error.
func (c *Catalog) request(ctx context.Context, subject string, call Invocation, body []byte) (*nats.Msg, error) {
	// While the connection is down the client would keep the request, and send it after the call has been given up.
	if c.config.Conn == nil || !c.config.Conn.IsConnected() {
		return nil, Errorf(host.ActionFailed, "the node is not connected to NATS, so nothing was sent to %s", subject)
	}
	request := &nats.Msg{Subject: subject, Data: body, Header: callHeader(call)}
	// An approved call keeps trying until its time-out, so that the approval is not wasted on a restart of the service.
	reply, err := outbound.Request(ctx, c.config.Conn, request, func() bool { return call.Approved != nil || time.Now().Before(c.config.ReconnectedBy) })
	refusal, refused := errors.AsType[*outbound.ServiceError](err)
	switch {
	case refused:
		return reply, Errorf(host.ActionFailed, "%s", strings.TrimSpace(fmt.Sprintf("%v\n%s", refusal, reply.Data)))
	case errors.Is(err, nats.ErrNoResponders):
		return nil, Errorf(host.ActionFailed, "no service listens on %s, so nothing was done; it must be started first", subject)
	case errors.Is(err, nats.ErrMaxPayload):
		return nil, Errorf(host.ActionFailed, "%d bytes is more than NATS carries, so nothing was sent to %s", len(body), subject)
	case err != nil:
		return nil, Errorf(host.ActionUnknown, "no reply came from %s: %v", subject, err)
	}
	return reply, nil
}

// asciiJSON escapes what is not ASCII, since NATS clients differ in how they decode a header.
func asciiJSON(data []byte) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(string(data))) {
		if unit < 0x7f {
			out = append(out, byte(unit))
		} else {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return string(out)
}
