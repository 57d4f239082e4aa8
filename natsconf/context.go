package natsconf

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/internal/text/plaintext"
	"github.com/skein/skein/protocol"
)

// Context says where NATS is and who connects, in the nats command's context format.
type Context struct {
	Description string `json:"description,omitzero"`
	// URL may list several servers, with commas between them.
	URL      string `json:"url"`
	User     string `json:"user,omitzero"`
	Password string `json:"password,omitzero"`
	Token    string `json:"token,omitzero"`
	// Creds is a file with a user's JWT and seed.
	Creds string `json:"creds,omitzero"`
	// Cert and Key are the files of a client certificate.
	Cert string `json:"cert,omitzero"`
	Key  string `json:"key,omitzero"`
	// CA is a file of the authorities to trust. By default they are the system's.
	CA string `json:"ca,omitzero"`
}

// ContextPath is where a node with that data folder keeps a role's context.
func ContextPath(dir string, role Role) string { return filepath.Join(dir, string(role)+".json") }

// ReadContext reads a context file. Paths in it are relative to the file.
func ReadContext(path string) (Context, error) {
	text, err := plaintext.ReadFile(path, protocol.MaxGoalBytes)
	if err != nil {
		return Context{}, fmt.Errorf("cannot read the context file: %w", err)
	}
	var c Context
	// The decoder's error is left out because it may quote the password.
	if protocol.Unmarshal([]byte(text), &c) != nil || c.URL == "" {
		return Context{}, fmt.Errorf(`%s is not a context file (a JSON object in UTF-8 with "url", "user" and "password"); `+
			"copy one, such as client.json, from a node's data folder", path)
	}
	for _, file := range []*string{&c.Creds, &c.Cert, &c.Key, &c.CA} {
		if *file != "" && !filepath.IsAbs(*file) {
			*file = filepath.Join(filepath.Dir(path), *file)
		}
	}
	return c, nil
}

// Connect opens a connection. The options come last, so they win.
func (c Context) Connect(opts ...nats.Option) (*nats.Conn, error) {
	own := []nats.Option{nats.UserInfo(c.User, c.Password), nats.Token(c.Token)}
	if c.Creds != "" {
		own = append(own, nats.UserCredentials(c.Creds))
	}
	if c.CA != "" {
		own = append(own, nats.RootCAs(c.CA))
	}
	if c.Cert != "" {
		own = append(own, nats.ClientCert(c.Cert, cmp.Or(c.Key, c.Cert)))
	}
	nc, err := nats.Connect(c.URL, append(own, opts...)...)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS at %s: %w", withoutCredentials(c.URL), err)
	}
	return nc, nil
}
