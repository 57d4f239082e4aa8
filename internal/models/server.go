package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/skein/skein/host"
)

// api is one wire format.
type api struct {
	keyEnv, urlEnv string
	ownURL         string
	defaultName    string
	// suffixes are what people paste after a base_url by mistake.
	suffixes []string

	// path follows the base_url.
	path string
	// authorize adds the key, which may be empty, and any other header that the API requires.
	authorize func(header http.Header, key string)
	tools     func([]host.Action) jsontext.Value
	encode    func(*server, Request, habits) body
	collect   func(text func(string)) collector
}

// server is a model behind HTTP.
type server struct {
	*model
	api     api
	key     string
	client  *http.Client
	tools   surfaceCache[jsontext.Value]
	learned atomic.Uint32 // habits
}

// connect finds the model's server and key, and returns its secrets.
func (m *model) connect() (secrets []string) {
	s := &server{model: m}
	switch m.Provider {
	case ProviderOpenAI:
		s.api = chatAPI()
	case ProviderAnthropic:
		s.api = messagesAPI()
	default:
		m.unusable = fmt.Errorf(`%w; set OPENAI_API_KEY or ANTHROPIC_API_KEY, or name a server in skein.toml: `+
			`%s with base_url = "http://127.0.0.1:11434/v1" and name = "qwen3"`, ErrNoModel, m.table)
		return nil
	}
	m.Name = cmp.Or(m.Name, s.api.defaultName)
	m.unusable = s.locate()
	m.ask = s.ask
	s.client = newClient(m.MaxConcurrent)
	m.hangUp = s.client.CloseIdleConnections
	s.tools.make = s.api.tools

	for name, value := range m.Headers {
		if regexp.MustCompile(`(?i)auth|key|token|secret|cookie`).MatchString(name) {
			secrets = append(secrets, strings.TrimPrefix(value, "Bearer "))
		}
	}
	return append(secrets, s.key)
}

// locate settles the address and the key. The provider's usual variable is
// read only for the server that the environment itself points to.
func (s *server) locate() error {
	usual := cmp.Or(env(s.api.urlEnv), s.api.ownURL)
	if s.BaseURL == "" {
		if err := checkURL(s.api.urlEnv, usual); err != nil {
			return err
		}
	}
	s.BaseURL = s.trim(cmp.Or(s.BaseURL, usual))
	variable := s.APIKeyEnv
	if variable == "" && s.BaseURL == s.trim(usual) {
		variable = s.api.keyEnv
	}
	s.key = env(variable)
	switch {
	case s.key == "" && (s.APIKeyEnv != "" || variable != "" && s.BaseURL == s.api.ownURL):
		return &Error{Class: host.ModelAuth, Detail: fmt.Sprintf(
			"%s needs a key, but %s is not set; set it where the node runs, or name another variable in api_key_env", s.table, variable)}
	case !httpguts.ValidHeaderFieldValue(s.key):
		return &Error{Class: host.ModelAuth, Detail: variable + " holds a line break or a control character; set it to the key alone"}
	}
	return nil
}

func (s *server) trim(address string) string {
	for _, suffix := range s.api.suffixes {
		address = strings.TrimSuffix(strings.TrimRight(address, "/"), suffix)
	}
	return strings.TrimRight(address, "/")
}

// ask makes one try. If the server turns the request down for a habit of its
// own, the request is put again in the form that it wants.
func (s *server) ask(ctx context.Context, r Request) (Reply, error) {
	h := habits(s.learned.Load())
	for {
		reply, err := s.exchange(ctx, r, h)
		if err == nil {
			s.learned.Or(uint32(h &^ forgetReasoning))
			reply.Opaque = s.seal(reply.Opaque, h&forgetReasoning != 0)
			for i := range reply.Calls {
				reply.Calls[i].Opaque = s.seal(reply.Calls[i].Opaque, false)
			}
			return reply, nil
		}
		failure, classed := errors.AsType[*Error](err)
		if !classed || failure.Class != host.ModelInvalid || reply.size() > 0 {
			return reply, err
		}
		habit := h.suggestedBy(failure.Detail)
		if habit == 0 {
			return reply, err
		}
		h |= habit
	}
}

// body is a request before it is encoded.
type body struct {
	// fields holds JSON's values, the messages among them.
	fields map[string]any
	// tools are encoded once, and their bytes shared by all requests.
	tools jsontext.Value
}

// buffers lets go of each part as it is read, so a call that waits for its reply holds no copy of the context.
func (b body) buffers(extra map[string]any) (net.Buffers, error) {
	maps.Copy(b.fields, extra)
	data, err := json.Marshal(b.fields, lenient, json.Deterministic(true))
	if err != nil {
		return nil, &Error{Class: host.ModelInvalid, Detail: "the request cannot be written as JSON: " + err.Error()}
	}
	if b.tools == nil {
		return net.Buffers{data}, nil
	}
	data[0] = ','
	return net.Buffers{[]byte(`{"tools":`), b.tools, data}, nil
}
