package models

import (
	"context"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
)

// The SDKs address, version and authorise a request. Their clients are built
// without NewClient, which would send keys from the environment to any server.
// Their parameter types are not used: they encode slowly and have no place for
// other servers' fields.

// doer adds the body to the SDK's request and sends it.
type doer func(*http.Request) (*http.Response, error)

func (d doer) Do(request *http.Request) (*http.Response, error) { return d(request) }

// poster makes one request. A client is built once: it is large, and would double the stack of each call that waits.
type poster func(context.Context, doer) error

func chatPoster(baseURL, key string) poster {
	client := &openai.Client{Options: []openaioption.RequestOption{openaioption.WithBaseURL(baseURL + "/"), openaioption.WithMaxRetries(0)}}
	if key != "" {
		client.Options = append(client.Options, openaioption.WithAPIKey(key))
	}
	return func(ctx context.Context, do doer) error {
		return client.Post(ctx, "chat/completions", nil, new(*http.Response), openaioption.WithHTTPClient(do))
	}
}

func messagesPoster(baseURL, key string) poster {
	client := &anthropic.Client{Options: []anthropicoption.RequestOption{
		anthropicoption.WithBaseURL(baseURL + "/"), anthropicoption.WithMaxRetries(0), anthropicoption.WithoutOpenTelemetry(),
	}}
	if key != "" {
		client.Options = append(client.Options, anthropicoption.WithAPIKey(key))
	}
	return func(ctx context.Context, do doer) error {
		return client.Post(ctx, "v1/messages", nil, new(*http.Response), anthropicoption.WithHTTPClient(do))
	}
}
