package natsconf

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	secrets "github.com/skein/skein/internal/secret"
	"github.com/skein/skein/protocol"
)

// External is the node's way into the user's own NATS.
type External struct {
	// URL may list several servers, with commas between them.
	URL string
	// CredsFile holds a user's JWT and seed. The sample files take User and Password instead.
	CredsFile      string
	User, Password string
	// PasswordFile, if set, is read at each attempt to connect, in place of Password.
	PasswordFile string
	// TLS gives the authorities to trust and, if the servers ask for one, a certificate.
	TLS *TLS
}

// Connect joins the node's account on the user's own NATS, and checks that skein
// can run there. The connection reconnects until it is closed. Only a system
// account could check that the servers fsync, so that is left to their files.
func Connect(ctx context.Context, external External, opts ...nats.Option) (*nats.Conn, error) {
	if external.URL == "" {
		return nil, errors.New("nats.url is not set")
	}
	c := Context{URL: external.URL, Creds: external.CredsFile, User: external.User, Password: external.Password}
	if external.TLS != nil {
		c.CA, c.Cert, c.Key = external.TLS.CAFile, external.TLS.CertFile, external.TLS.KeyFile
	}
	if external.PasswordFile != "" {
		c.User, c.Password = "", ""
		opts = append(opts, nats.UserInfoHandler(func() (string, string) {
			password, _ := secrets.Source{File: external.PasswordFile}.Read() // after an error, the last one
			return external.User, password
		}))
	}
	nc, err := c.Connect(nodeOptions(opts...)...)
	if err != nil {
		return nil, fmt.Errorf("%w; check the url and the credentials under [nats]", err)
	}
	if err = checkServer(ctx, nc); err == nil {
		err = guard(nc)
	}
	if err != nil {
		nc.Close()
		return nil, fmt.Errorf("NATS at %s: %w", withoutCredentials(external.URL), err)
	}
	return nc, nil
}

func checkServer(ctx context.Context, nc *nats.Conn) error {
	const sample = "as natsconf/samples/skein.conf does"
	if nc.MaxPayload() < protocol.MaxMessageBytes {
		return fmt.Errorf("max_payload is %d bytes; set it to %d on every server, %s", nc.MaxPayload(), protocol.MaxMessageBytes, sample)
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	// A cluster that is electing a leader leaves requests unanswered, or says that it is unavailable.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for {
		try, cancel := context.WithTimeout(ctx, time.Second)
		info, err := js.AccountInfo(try)
		cancel()
		switch {
		case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
			return errors.New("JetStream is off for this user; turn it on for the servers and for the node's account, " + sample)
		case err == nil && info.API.Level < 2:
			return fmt.Errorf("nats-server %s has no atomic batches; upgrade to 2.12 or later", nc.ConnectedServerVersion())
		case err == nil:
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("JetStream does not answer (%w); check that a majority of the servers is up", err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// withoutCredentials makes a list of URLs fit for an error message.
func withoutCredentials(urls string) string {
	return regexp.MustCompile(`(^|,)(\s*\w+://)?[^,]*@`).ReplaceAllString(urls, "$1$2")
}
