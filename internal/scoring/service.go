package scoring

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/internal/outbound"
	"github.com/skein/skein/protocol"
)

// maxReplyBytes bounds what is read of an HTTP service's reply.
const maxReplyBytes = 1 << 20

func (s Scorers) askSubject(ctx context.Context, subject string, answer Answer) (Result, error) {
	request := &nats.Msg{Subject: subject, Data: protocol.Marshal(answer)}
	reply, err := outbound.Request(ctx, s.Conn, request, func() bool { return time.Now().Before(s.ReconnectedBy) })
	switch refusal, refused := errors.AsType[*outbound.ServiceError](err); {
	case refused:
		return Result{}, fmt.Errorf("the scorer on %s failed: %.200q", subject, refusal.Text)
	case errors.Is(err, nats.ErrNoResponders):
		return Result{}, fmt.Errorf("no scorer listens on %s", subject)
	case err != nil:
		return Result{}, fmt.Errorf("no reply came from the scorer on %s: %w", subject, err)
	}
	return parseResult(reply.Data)
}

var httpClient = sync.OnceValue(func() *http.Client {
	return outbound.NewClient(&http.Transport{IdleConnTimeout: time.Minute, ForceAttemptHTTP2: true})
})

func askURL(ctx context.Context, config *Config, answer Answer) (Result, error) {
	response, err := outbound.Post{URL: config.URL, Body: protocol.Marshal(answer), Token: config.Token()}.Send(ctx, httpClient())
	if err != nil {
		return Result{}, fmt.Errorf("the scorer cannot be reached: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return Result{}, fmt.Errorf("the scorer replied with the HTTP status %d", response.StatusCode)
	}
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return Result{}, fmt.Errorf("the scorer's reply broke off: %w", err)
	}
	return parseResult(reply)
}
