package scoring

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/protocol"
)

// maxReplyBytes bounds what is read of an HTTP service's reply.
const maxReplyBytes = 1 << 20

func (s Scorers) askSubject(ctx context.Context, subject string, answer Answer) (Result, error) {
	var reply *nats.Msg
	var err error
	request := protocol.Marshal(answer)
	for range retry.Attempts(ctx) {
		reply, err = s.Conn.RequestWithContext(ctx, subject, request)
		if !errors.Is(err, nats.ErrNoResponders) || time.Now().After(s.ReconnectedBy) {
			break
		}
	}
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return Result{}, fmt.Errorf("no scorer listens on %s", subject)
	case err != nil:
		return Result{}, fmt.Errorf("no reply came from the scorer on %s: %w", subject, err)
	case reply.Header.Get(micro.ErrorHeader) != "" || reply.Header.Get(micro.ErrorCodeHeader) != "":
		return Result{}, fmt.Errorf("the scorer on %s failed: %.200q", subject, reply.Header.Get(micro.ErrorHeader))
	}
	return parseResult(reply.Data)
}

// askURL keeps the URL out of its errors, since they are logged with the thread and a URL may hold a key.
func askURL(ctx context.Context, config *Config, answer Answer) (Result, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, config.URL, bytes.NewReader(protocol.Marshal(answer)))
	if err != nil {
		return Result{}, errors.New("the scorer's url is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	if source := config.Token(); source.String() != "" {
		token, err := source.Current()
		if err != nil {
			return Result{}, fmt.Errorf("the scorer's token: %w", err)
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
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
