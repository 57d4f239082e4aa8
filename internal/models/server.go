package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skein/skein/host"
)

// service is what a provider's own service is called in settings.
type service struct {
	keyEnv, urlEnv string
	ownURL         string
	defaultName    string
	// suffixes are the paths that people paste after a base_url by mistake.
	suffixes []string
}

var services = map[string]service{
	ProviderOpenAI: {
		keyEnv: "OPENAI_API_KEY", urlEnv: "OPENAI_BASE_URL", ownURL: openAIURL,
		defaultName: "gpt-6.2-sol", suffixes: []string{chatPath, responsesPath},
	},
	ProviderAnthropic: {
		keyEnv: "ANTHROPIC_API_KEY", urlEnv: "ANTHROPIC_BASE_URL", ownURL: anthropicURL,
		defaultName: "claude-sonnet-5-5", suffixes: []string{"/messages", "/v1"},
	},
}

// api is one wire format.
type api struct {
	// path follows the base_url.
	path    string
	tools   toolCache[jsontext.Value]
	encode  func(*server, Request, quirks) body
	collect func(Request) collector
}

// server is a model behind HTTP.
type server struct {
	*model
	service
	// usual is the provider's wire format, and responses the one for the quirk useResponses.
	usual, responses *api
	// query is Azure's "?api-version=…", or "".
	query  string
	key    apiKey
	client *http.Client

	learned atomic.Uint32 // quirks
	// rejectedFormats holds the output schemas that the server has refused to enforce.
	rejectedFormats *lru.Cache[string, struct{}]
}

// connect finds the model's server and key, and adds its secrets to the list.
func (m *model) connect(secrets *secretList) {
	service, known := services[m.Provider]
	if !known {
		m.unusable = fmt.Errorf(`%w; set OPENAI_API_KEY or ANTHROPIC_API_KEY, or name a server in skein.toml: `+
			`%s with base_url = "http://127.0.0.1:11434/v1" and name = "qwen3"`, ErrNoModel, m.table)
		return
	}
	s := &server{model: m, service: service, usual: chatAPI(), responses: responsesAPI(), client: newClient(m.MaxConcurrent)}
	if m.Provider == ProviderAnthropic {
		s.usual = messagesAPI()
	}
	s.rejectedFormats, _ = lru.New[string, struct{}](cachedToolLists) // fails only for a size of zero
	s.key.secrets = secrets
	m.Name = cmp.Or(m.Name, s.defaultName)
	m.unusable = s.locate()
	m.ask, m.closeIdle = s.ask, s.client.CloseIdleConnections
	secrets.addHeaders(m.Headers)
}

// locate settles the address, the API and the key. The provider's usual
// variable is read only for the server that the environment itself points to.
func (s *server) locate() error {
	usual := cmp.Or(env(s.urlEnv), s.ownURL)
	if s.BaseURL == "" {
		if err := checkURL(s.urlEnv, usual); err != nil {
			return err
		}
	}
	address, query, hasQuery := strings.Cut(cmp.Or(s.BaseURL, usual), "?")
	if s.BaseURL = s.trim(address); hasQuery {
		s.query = "?" + query
	}
	pasted := strings.HasSuffix(strings.TrimRight(address, "/"), responsesPath)
	if s.Provider == ProviderOpenAI && s.API == "" && (pasted || s.isOpenAI()) {
		s.API = APIResponses
	}
	s.key.File, s.key.Variable = s.APIKeyFile, s.APIKeyEnv
	named := s.APIKeyFile != "" || s.APIKeyEnv != ""
	if usual, _, _ = strings.Cut(usual, "?"); !named && s.BaseURL == s.trim(usual) {
		s.key.Variable = s.keyEnv
	}
	if err := s.key.load(named || s.key.Variable != "" && s.BaseURL == s.ownURL); err != nil {
		if s.key.File != "" {
			s.loadKey = func() error { return s.key.load(true) }
		}
		return &Error{Class: host.ModelAuth, Detail: fmt.Sprintf("%s needs a key, but %v", s.table, err)}
	}
	return nil
}

func (s *server) trim(address string) string {
	for _, suffix := range s.suffixes {
		address = strings.TrimSuffix(strings.TrimRight(address, "/"), suffix)
	}
	return strings.TrimRight(address, "/")
}

// isOpenAI reports whether the server is OpenAI's own, in any region.
func (s *server) isOpenAI() bool { return strings.HasSuffix("."+hostOf(s.BaseURL), ".api.openai.com") }

func (s *server) isAzure() bool {
	return s.query != "" || strings.HasSuffix(hostOf(s.BaseURL), ".azure.com")
}

// addHeaders adds the key, if there is one, the headers that the provider requires, and those in the settings.
func (s *server) addHeaders(header http.Header) {
	header.Set("User-Agent", "skein")
	key := s.key.current()
	if s.Provider == ProviderAnthropic {
		header.Set("Anthropic-Version", "2023-06-01")
	}
	switch {
	case key == "":
	case s.Provider == ProviderAnthropic:
		header.Set("X-Api-Key", key)
	case s.isAzure():
		header.Set("Api-Key", key)
		fallthrough
	default:
		header.Set("Authorization", "Bearer "+key)
	}
	for name, value := range s.Headers {
		header.Set(name, value)
	}
}

func (s *server) api(q quirks) *api {
	if q&useResponses != 0 {
		return s.responses
	}
	return s.usual
}

// ask makes one try. If the server rejects the request because of a quirk, the
// request is sent again in the form that the server wants.
func (s *server) ask(ctx context.Context, r Request) (Reply, error) {
	q := quirks(s.learned.Load()) | s.profile().quirks
	// ruledOut holds the quirks that are not to be tried.
	var ruledOut quirks
	if s.API == APIResponses {
		q |= useResponses
	} else if s.API == APIChat || s.Provider != ProviderOpenAI {
		ruledOut = useResponses
	}
	r.format = s.outputFormat(r)
	formatRejected := false
	for {
		reply, err := s.exchange(ctx, r.withFormatTools(), q)
		if err == nil {
			s.learned.Or(uint32(q &^ forgetReasoning))
			if formatRejected {
				s.rejectedFormats.Add(r.OutputSchema, struct{}{})
			}
			reply.Opaque = s.tagOpaque(reply.Opaque, q&forgetReasoning != 0)
			for i := range reply.Calls {
				reply.Calls[i].Opaque = s.tagOpaque(reply.Calls[i].Opaque, false)
			}
			return r.restoreCodeSteps(reply), nil
		}
		failure, classed := errors.AsType[*Error](err)
		switch {
		case !classed || reply.size() > 0:
			return reply, err
		case failure.status == http.StatusNotFound && q&useResponses != 0 && s.API == "":
			// A proxy passed on OpenAI's advice to use the Responses API, but does not serve it.
			q, ruledOut = q&^useResponses, useResponses
			continue
		case r.rejectsFiles(failure) && (q|ruledOut).suggestedBy(failure.Detail) == 0:
			if r, err = r.afterRejection(failure); err != nil {
				return reply, err
			}
			continue
		case failure.Class != host.ModelInvalid:
			return reply, err
		}
		if quirk := (q | ruledOut).suggestedBy(failure.Detail); quirk != 0 {
			q |= quirk
		} else if r.format.schema != nil {
			r.format, formatRejected = outputFormat{}, true
		} else {
			return reply, err
		}
	}
}

// outputLimit returns the limit to send on a reply's tokens, or 0 for none. It
// is usual, unless the thread's budget cannot pay for that many.
func (s *server) outputLimit(r Request, usual int) int {
	const least, assumed = 16, 4096 // OpenAI's smallest limit; what any model can write
	if r.MaxOutputTokens > 0 && r.MaxOutputTokens < cmp.Or(usual, s.profile().outputTokens, assumed) {
		return max(r.MaxOutputTokens, least)
	}
	return usual
}

// body is a request before it is encoded.
type body struct {
	// fields holds JSON's values, the messages among them.
	fields map[string]any
	// tools are encoded once, and their bytes shared by all requests.
	tools jsontext.Value
}

// samplingFields are the fields of Extra that the quirk noSampling leaves out.
var samplingFields = []string{"temperature", "top_p", "top_k"}

// buffers releases each part as it is read, so a call that waits for its reply holds no copy of the context.
func (b body) buffers(extra map[string]any, q quirks) (net.Buffers, error) {
	for name, value := range extra {
		own, isObject := b.fields[name].(map[string]any)
		if more, ok := value.(map[string]any); ok && isObject && name != "thinking" {
			maps.Copy(own, more) // so that text.verbosity, say, does not remove text.format
		} else if q&noSampling == 0 || !slices.Contains(samplingFields, name) {
			b.fields[name] = value
		}
	}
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
