package actions

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/outbound"
	"github.com/skein/skein/internal/retry"
	"github.com/skein/skein/internal/secret"
	"github.com/skein/skein/protocol"
)

// A server may close an idle connection just as a request goes out on it, and Go then sends the request again. So
// a write gets a connection of its own, on which it is sent once. Calls that are safe to repeat share theirs.
var (
	singleUseClient = sync.OnceValue(func() *http.Client { return outbound.NewClient(&http.Transport{DisableKeepAlives: true}) })
	pooledClient    = sync.OnceValue(func() *http.Client {
		return outbound.NewClient(&http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, ForceAttemptHTTP2: true})
	})
)

// BearerToken returns where an HTTP service's token is, if it has one.
func (s Service) BearerToken() secret.Source {
	return secret.Source{Variable: s.BearerTokenEnv, File: s.BearerTokenFile}
}

// callURL makes one call of an HTTP service. Its errors leave out the URL, which may hold a key.
func (s Service) callURL(ctx context.Context, call Invocation) (Output, error) {
	response, err := s.post(ctx, call)
	// An approved call keeps trying until its time-out, so that the approval is not wasted on a restart of the service.
	for errors.Is(err, errNoConnection) && call.Approved != nil && retry.Sleep(ctx, awaitPause) == nil {
		response, err = s.post(ctx, call)
	}
	if errors.Is(err, errNoConnection) {
		return Output{}, Errorf(host.ActionFailed, "the service %s is down, so nothing was done: %v", s.Name, err)
	} else if err != nil {
		return Output{}, err
	}
	defer response.Body.Close()
	body, err := readReply(ctx, call, response)
	status := response.StatusCode
	switch {
	case err != nil:
		return Output{}, Errorf(host.ActionUnknown, "the reply of the service %s broke off: %v", s.Name, err)
	case status/100 == 2:
		return serviceOutput(body, response.Header.Get), nil
	case status/100 == 3:
		return Output{}, Errorf(host.ActionFailed, "the service %s answered %d; redirects are not followed, so correct its url", s.Name, status)
	}
	class := host.ActionFailed
	if status == http.StatusBadGateway || status == http.StatusGatewayTimeout { // a proxy does not know what the service did
		class = host.ActionUnknown
	}
	text := strings.TrimSpace(http.StatusText(status) + " (code " + strconv.Itoa(status) + ")\n" + string(body))
	return Output{ownError: !slices.Contains(unavailableCodes, strconv.Itoa(status))}, Errorf(class, "%s", text)
}

// errNoConnection is in the error of a request that cannot have reached the service.
var errNoConnection = errors.New("no connection")

func (s Service) post(ctx context.Context, call Invocation) (*http.Response, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	post := outbound.Post{URL: s.URL, Body: []byte(call.Arguments), Header: callHeader(call), Token: s.BearerToken()}
	post.Header.Set("Idempotency-Key", call.Key)
	client := pooledClient()
	if call.Effect != host.EffectRead && call.Effect != host.EffectIdempotent {
		client, post.Once = singleUseClient(), true
	}
	response, err := post.Send(ctx, client)
	switch {
	case err == nil:
		return response, nil
	case errors.Is(err, outbound.ErrSettings):
		return nil, Errorf(host.ActionFailed, "the service %s cannot be called: %v", s.Name, err)
	case connected.Load():
		return nil, Errorf(host.ActionUnknown, "no reply came from the service %s: %v", s.Name, err)
	}
	return nil, fmt.Errorf("%w: %w", errNoConnection, err)
}

// readReply counts a long reply against the node's memory before it reads the rest.
func readReply(ctx context.Context, call Invocation, response *http.Response) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, protocol.MaxShownBytes))
	if err != nil || len(body) < protocol.MaxShownBytes {
		return body, err
	}
	size := int64(protocol.MaxOutputBytes)
	if response.ContentLength >= 0 {
		size = min(size, response.ContentLength)
	}
	if err := call.memory.reserve(ctx, int(size)); err != nil {
		return nil, err
	}
	// One byte more shows that the output was cut.
	return io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(body), response.Body), protocol.MaxOutputBytes+1))
}
