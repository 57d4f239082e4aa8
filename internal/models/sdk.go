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

func (s *server) postChat(ctx context.Context, do doer) error {
	client := openai.Client{Options: []openaioption.RequestOption{
		openaioption.WithBaseURL(s.BaseURL + "/"), openaioption.WithHTTPClient(do), openaioption.WithMaxRetries(0),
	}}
	if s.key != "" {
		client.Options = append(client.Options, openaioption.WithAPIKey(s.key))
	}
	return client.Post(ctx, "chat/completions", nil, new(*http.Response))
}

func (s *server) postMessages(ctx context.Context, do doer) error {
	client := anthropic.Client{Options: []anthropicoption.RequestOption{
		anthropicoption.WithBaseURL(s.BaseURL + "/"), anthropicoption.WithHTTPClient(do), anthropicoption.WithMaxRetries(0),
		anthropicoption.WithoutOpenTelemetry(),
	}}
	if s.key != "" {
		client.Options = append(client.Options, anthropicoption.WithAPIKey(s.key))
	}
	return client.Post(ctx, "v1/messages", nil, new(*http.Response))
}
