package client

import (
	"context"

	"github.com/skein/skein/protocol"
)

// The messages about keys and tokens, whose fields package protocol describes.
type (
	// KeyRequest asks for a new key.
	KeyRequest = protocol.KeyRequest
	// Key describes a key.
	Key = protocol.Key
	// CreatedKey holds a new key, which cannot be read again.
	CreatedKey = protocol.CreatedKey
	// TokenRequest asks for a token.
	TokenRequest = protocol.TokenRequest
	// Token is a short-lived key for one end user.
	Token = protocol.Token
)

// CreateKey makes a named key for the HTTP API and the console. It needs an admin.
func (c *Client) CreateKey(ctx context.Context, request KeyRequest) (CreatedKey, error) {
	return ask[CreatedKey](ctx, c, protocol.SubjectKeyCreate, once, request)
}

// Keys returns the keys in use, sorted by name. It needs an admin.
func (c *Client) Keys(ctx context.Context) ([]Key, error) {
	list, err := ask[protocol.Keys](ctx, c, protocol.SubjectKeys, quick, nothing{})
	return list.Keys, err
}

// RevokeKey ends a key, and the tokens that were made with it, on every node within a second. It needs an admin.
func (c *Client) RevokeKey(ctx context.Context, name string) (Key, error) {
	return ask[Key](ctx, c, protocol.SubjectKeyRevoke, once, protocol.KeyName{Name: name})
}

// CreateToken makes a short-lived key with which one end user reaches their own threads over HTTP.
func (c *Client) CreateToken(ctx context.Context, request TokenRequest) (Token, error) {
	return ask[Token](ctx, c, protocol.SubjectToken, quick, request)
}
