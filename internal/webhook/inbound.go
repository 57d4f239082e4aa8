package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/secret"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

const (
	// MaxBodyBytes bounds the body of a webhook that a node receives.
	MaxBodyBytes = 1 << 20
	// Label is on each thread that a webhook starts. Its value is the webhook's name.
	Label = "webhook"

	maxNameLength = 64
)

// Config is one [[webhook]]: a sender whose requests become goals or events.
type Config struct {
	// Name ends the path, as in /v1/hooks/NAME.
	Name string `toml:"name"`
	// Signature is "github", "standard", "slack" or "stripe".
	Signature string `toml:"signature"`
	// SecretEnv or SecretFile names the secret that the sender signs with.
	SecretEnv  string `toml:"secret_env"`
	SecretFile string `toml:"secret_file"`
	// Types holds names and globs of the types of delivery that count. By default all do.
	Types []string `toml:"types"`

	// Goal starts a thread of Agent. The payload follows it, marked as untrusted.
	Goal  string `toml:"goal"`
	Agent string `toml:"agent"`
	// Event, in place of Goal, sends an event of that name. Thread is the path in the payload of the thread's id.
	Event  string `toml:"event"`
	Thread string `toml:"thread"`
}

// Secret returns where the secret is.
func (c Config) Secret() secret.Source {
	return secret.Source{Variable: c.SecretEnv, File: c.SecretFile}
}

// Validate checks all but the agent and the secret's value.
func (c Config) Validate() error {
	if err := c.problem(); err != nil {
		return fmt.Errorf("webhook %q: %w", c.Name, err)
	}
	return nil
}

func (c Config) problem() error {
	for _, pattern := range c.Types {
		if protocol.CheckPattern(pattern) != nil {
			return fmt.Errorf(`types: %q is neither a name nor a glob such as "issues.*"`, pattern)
		}
	}
	switch {
	case protocol.CheckID(c.Name) != nil || len(c.Name) > maxNameLength:
		return fmt.Errorf(`name must be 1 to %d letters, digits, "_" and "-"`, maxNameLength)
	case !slices.Contains([]string{GitHub, Standard, Slack, Stripe}, c.Signature):
		return fmt.Errorf(`signature %q is unknown; use "github", "standard", "slack" or "stripe"`, c.Signature)
	case c.Secret().String() == "":
		return errors.New("set secret_env or secret_file; without a secret anyone could send it")
	case (strings.TrimSpace(c.Goal) == "") == (c.Event == ""):
		return errors.New("set either goal, to start a thread, or event, to tell one")
	case c.Event == "" && c.Thread != "":
		return errors.New("thread goes with event; a goal starts a thread of its own")
	case c.Event == "":
		return nil
	case c.Agent != "":
		return errors.New("agent goes with goal; remove it")
	case c.Thread == "":
		return errors.New(`event needs thread: where the payload has the thread's id, such as "data.object.metadata.thread"`)
	}
	return protocol.CheckEventName(c.Event)
}

// Delivery is what a signed request asks for. It has a Goal, an Event or neither. Each is the same for a repeat, and so counts once.
type Delivery struct {
	Goal  *protocol.Goal
	Event *protocol.Signal
	// Receipt is the reply, once that is on disk.
	Receipt protocol.WebhookReceipt
}

// Receive checks a request's signature before it reads anything in it.
func (c Config) Receive(header http.Header, body []byte, now time.Time) (Delivery, error) {
	key, err := c.Secret().Current()
	if err != nil { // the sender is not told where the secret is kept
		return Delivery{}, protocol.ErrUnavailable.Errorf("the node cannot read the secret of the webhook %s; check its secret_env or secret_file", c.Name)
	}
	if err := verify(c.Signature, key, header, body, now); err != nil {
		return Delivery{}, protocol.ErrUnauthorized.Errorf("webhook %s: %v", c.Name, err)
	}
	payload := payloadOf(header, body)
	id, kind := c.identify(header, payload)
	id = "hook-" + c.Name + "-" + events.Hash([]byte(cmp.Or(id, payload)))[:20]
	switch general, _, _ := strings.Cut(kind, "."); {
	case c.Signature == Slack && kind == "url_verification":
		return Delivery{Receipt: protocol.WebhookReceipt{Challenge: gjson.Get(payload, "challenge").String()}}, nil
	case c.Signature == GitHub && kind == "ping", c.Types != nil && !protocol.Matches(kind, c.Types...) && !protocol.Matches(general, c.Types...):
		return Delivery{Receipt: protocol.WebhookReceipt{Ignored: true}}, nil
	case c.Event != "":
		thread := gjson.Get(payload, c.Thread).String()
		if protocol.CheckID(thread) != nil {
			return Delivery{}, protocol.ErrInvalid.Errorf("webhook %s: the payload has no thread's id at %s; correct thread, or leave this type of delivery out of types", c.Name, c.Thread)
		}
		event := protocol.Signal{ID: thread, Signal: protocol.SignalEvent, Name: c.Event, Text: payload, Key: id}
		return Delivery{Event: &event, Receipt: protocol.WebhookReceipt{ID: thread}}, nil
	}
	if c.Signature == GitHub && kind != "" { // its payloads do not say what they are
		payload = "Event: " + kind + "\n" + payload
	}
	goal := protocol.Goal{ID: id, Text: c.Goal + "\n\n" + projections.Untrusted(payload), Agent: c.Agent, Labels: map[string]string{Label: c.Name}}
	return Delivery{Goal: &goal, Receipt: protocol.WebhookReceipt{ID: id}}, nil
}

// identify returns the sender's id for a delivery, and its type. Either may be empty.
func (c Config) identify(header http.Header, payload string) (id, kind string) {
	field := func(path string) string { return gjson.Get(payload, path).String() }
	switch c.Signature {
	case GitHub:
		return header.Get("X-GitHub-Delivery"), strings.Trim(header.Get("X-GitHub-Event")+"."+field("action"), ".")
	case Slack:
		return field("event_id"), cmp.Or(field("event.type"), field("type"), field("command"))
	case Stripe:
		return field("id"), field("type")
	}
	return standardHeader(header, headerID), field("type")
}

// payloadOf returns a body as valid text. GitHub and Slack may send a form, which becomes JSON.
func payloadOf(header http.Header, body []byte) string {
	text := string(body)
	if strings.HasPrefix(header.Get("Content-Type"), "application/x-www-form-urlencoded") && strings.Contains(text, "=") && !gjson.Valid(text) {
		if form, err := url.ParseQuery(text); err == nil {
			fields := map[string]string{}
			for name, values := range form {
				fields[name] = strings.Join(values, ",")
			}
			text = cmp.Or(fields["payload"], string(protocol.Marshal(fields)))
		}
	}
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}
