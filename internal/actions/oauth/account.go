// Package oauth logs in to a remote MCP server, and keeps the tokens fresh in a file that the
// login command and a running node share. It knows nothing of MCP sessions or of actions.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/oauth2"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/secret"
	"github.com/skein/skein/protocol"
)

const (
	requestTimeout = 30 * time.Second
	pollPause      = 50 * time.Millisecond
)

// Config is the oauth table of an [[mcp]]. A server that registers clients by itself needs none of it.
type Config struct {
	// ClientID is that of a client that you have registered, or the URL of its metadata document.
	ClientID string `toml:"client_id"`
	// ClientSecretEnv or ClientSecretFile names that client's secret, if it has one.
	ClientSecretEnv  string `toml:"client_secret_env"`
	ClientSecretFile string `toml:"client_secret_file"`
	// CallbackPort fixes the redirect URL as http://localhost:PORT/callback. By default any free port is used.
	CallbackPort int `toml:"callback_port"`
	// Scopes are asked for in place of those that the server suggests.
	Scopes []string `toml:"scopes"`
}

// ClientSecret returns where the client's secret is.
func (c Config) ClientSecret() secret.Source {
	return secret.Source{Variable: c.ClientSecretEnv, File: c.ClientSecretFile}
}

// Validate checks that the keys fit together.
func (c Config) Validate() error {
	switch {
	case c.ClientID == "" && c.ClientSecret().String() != "":
		return errors.New("oauth: a client's secret needs its client_id")
	case c.CallbackPort < 0 || c.CallbackPort > 65535:
		return errors.New("oauth: callback_port must be between 1 and 65535")
	}
	return nil
}

// Account is this machine's login to one server. It is safe for concurrent use, also by several processes.
type Account struct {
	name, url string
	config    Config
	path      string
	client    *http.Client
}

// NewAccount returns the account of a server, which is stored under dataDir. The
// file is named after the URL too, so a token never goes to a server that it was not issued for.
func NewAccount(dataDir, name, url string, config Config, transport http.RoundTripper) *Account {
	return &Account{
		name: name, url: url, config: config,
		path:   filepath.Join(dataDir, "oauth", name+"-"+events.Hash([]byte(url))[:16]+".json"),
		client: &http.Client{Transport: transport, Timeout: requestTimeout},
	}
}

// record is what an account's file holds.
type record struct {
	AccessToken  string    `json:"access_token,omitzero"`
	RefreshToken string    `json:"refresh_token,omitzero"`
	Expiry       time.Time `json:"expiry,omitzero"`

	TokenURL  string           `json:"token_url,omitzero"`
	AuthStyle oauth2.AuthStyle `json:"auth_style,omitzero"`
	Resource  string           `json:"resource,omitzero"`
	ClientID  string           `json:"client_id,omitzero"`
	// ClientSecret is stored only if the authorisation server issued it during the login.
	ClientSecret string `json:"client_secret,omitzero"`
	// Scopes are those of the last login, and those that the server has demanded since.
	Scopes []string `json:"scopes,omitzero"`
}

// read returns an empty record if nobody has logged in. A damaged file counts as none, so that a login replaces it.
func (a *Account) read() (r record, _ error) {
	data, err := os.ReadFile(a.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, fmt.Errorf("cannot read its login; run `skein mcp login` as the user that runs the node: %w", err)
	}
	if len(data) > 0 && protocol.Unmarshal(data, &r) != nil {
		r = record{}
	}
	a.remember(r)
	return r, nil
}

func (a *Account) remember(r record) {
	secret.Remember(a.path, r.AccessToken, r.RefreshToken, r.ClientSecret)
}

// update changes the record under a lock, since a refresh token may be good for one use only.
func (a *Account) update(ctx context.Context, change func(*record) error) (record, error) {
	if err := os.MkdirAll(filepath.Dir(a.path), 0o700); err != nil {
		return record{}, err
	}
	lock := flock.New(a.path + ".lock")
	if _, err := lock.TryLockContext(ctx, pollPause); err != nil {
		return record{}, err
	}
	defer lock.Close()
	r, err := a.read()
	if err != nil {
		return r, err
	}
	before := string(protocol.Marshal(r))
	if err := change(&r); err != nil || string(protocol.Marshal(r)) == before {
		return r, err
	}
	a.remember(r)
	return r, renameio.WriteFile(a.path, protocol.Marshal(r), 0o600, renameio.WithTempDir(filepath.Dir(a.path)))
}

// Logout forgets the login. It does not tell the server.
func (a *Account) Logout(ctx context.Context) error {
	_, err := a.update(ctx, func(r *record) error {
		*r = record{}
		return nil
	})
	return err
}
