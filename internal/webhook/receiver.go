package webhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/outbound"
	"github.com/skein/skein/internal/secret"
	"github.com/skein/skein/protocol"
)

// sendTimeout bounds one attempt.
const sendTimeout = 15 * time.Second

// Receiver is one [[notify]]: an address that is told when threads settle.
type Receiver struct {
	URL string `toml:"url"`
	// Name keeps the notifications that are due when URL changes. By default the URL identifies the receiver.
	Name string `toml:"name"`
	// SecretEnv or SecretFile names the secret that notifications are signed with.
	SecretEnv  string `toml:"secret_env"`
	SecretFile string `toml:"secret_file"`
	// On lists statuses, and Agents names. By default all count.
	On     []host.Status `toml:"on"`
	Agents []string      `toml:"agents"`
}

// Secret returns where the secret is.
func (r Receiver) Secret() secret.Source {
	return secret.Source{Variable: r.SecretEnv, File: r.SecretFile}
}

// Validate checks all but the agents and the secret's value. It does not show the URL, which may hold a key.
func (r Receiver) Validate() error {
	for _, status := range r.On {
		if !status.Final() && status != host.StatusWaiting && status != host.StatusSuspended {
			return fmt.Errorf(`notify: on has %q; use "waiting", "suspended", "completed", "failed" or "stopped"`, status)
		}
	}
	if r.host() == "" {
		return errors.New(`notify: url is not an http or https address; write one like "https://example.com/skein"`)
	}
	if r.Secret().String() == "" {
		return errors.New("notify: set secret_env or secret_file, so that the receiver can tell who sent a notification")
	}
	return nil
}

// host returns "" for an address that is not valid.
func (r Receiver) host() string {
	parsed, err := url.Parse(r.URL)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return ""
	}
	return parsed.Host
}

// wants leaves out children, since a parent shows what its children wait for.
func (r Receiver) wants(thread protocol.Thread) bool {
	return thread.Parent == "" && thread.Evaluation == nil &&
		(r.On == nil || slices.Contains(r.On, thread.Status)) && (r.Agents == nil || slices.Contains(r.Agents, thread.Agent))
}

// notificationID is the same for a result that is stored twice, or restored.
func notificationID(thread protocol.Thread) string {
	return "msg_" + events.Hash(fmt.Appendln(nil, thread.ID, thread.CreatedAt.UnixMicro(), thread.Seq))
}

// send makes one attempt. With an error it returns how long the receiver asks to be left alone, if it does.
func (r Receiver) send(ctx context.Context, client *http.Client, thread protocol.Thread) (retryAfter time.Duration, _ error) {
	key, err := r.Secret().Current()
	if err != nil {
		return 0, err
	}
	body := protocol.Marshal(protocol.Notification{Type: thread.Status, Timestamp: thread.UpdatedAt, Thread: thread})
	id, timestamp := notificationID(thread), strconv.FormatInt(time.Now().Unix(), 10)
	header := http.Header{headerID: {id}, headerTimestamp: {timestamp}, headerSignature: {signStandard(key, id, timestamp, body)}}
	response, err := outbound.Post{URL: r.URL, Body: body, Header: header}.Send(ctx, client)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // so that the connection is kept; only the status counts
	if response.StatusCode/100 == 2 {
		return 0, nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // without one, the usual pause holds
	return time.Duration(seconds) * time.Second, fmt.Errorf("the receiver answered %d", response.StatusCode)
}
