// Package openapi generates the HTTP API's OpenAPI document from the routes, the Go types of their requests and
// replies, and those types' comments. It reads the source, so it is no part of the binary, which embeds its output.
package openapi

import (
	"cmp"
	"fmt"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/internal/httpapi"
	"github.com/skein/skein/protocol"
)

type document struct {
	OpenAPI    string                           `json:"openapi"`
	Info       map[string]string                `json:"info"`
	Security   []map[string][]string            `json:"security"`
	Paths      map[string]map[string]*operation `json:"paths"`
	Components components                       `json:"components"`
}

type components struct {
	SecuritySchemes map[string]map[string]string `json:"securitySchemes"`
	Responses       map[string]*message          `json:"responses"`
	Schemas         map[string]*schema           `json:"schemas"`
}

type operation struct {
	OperationID string                `json:"operationId"`
	Summary     string                `json:"summary"`
	Description string                `json:"description,omitzero"`
	Tags        []string              `json:"tags"`
	Security    []map[string][]string `json:"security,omitzero"`
	Parameters  []parameter           `json:"parameters,omitempty"`
	RequestBody *message              `json:"requestBody,omitzero"`
	Responses   map[string]*message   `json:"responses"`
}

type parameter struct {
	Name        string  `json:"name"`
	In          string  `json:"in"`
	Description string  `json:"description,omitzero"`
	Required    bool    `json:"required,omitzero"`
	Schema      *schema `json:"schema"`
}

// message is a request's body or a response.
type message struct {
	Ref         string                        `json:"$ref,omitzero"`
	Description string                        `json:"description,omitzero"`
	Required    bool                          `json:"required,omitzero"`
	Content     map[string]map[string]*schema `json:"content,omitempty"`
}

const (
	jsonType   = "application/json"
	eventsType = "text/event-stream"
)

func content(mediaType string, of *schema) map[string]map[string]*schema {
	return map[string]map[string]*schema{mediaType: {"schema": of}}
}

// eventContent describes each of a reply's server-sent events.
func eventContent(data *schema) map[string]map[string]*schema {
	return content(eventsType, &schema{Type: "object", Required: []string{"data"}, Properties: map[string]*schema{
		"id": {Type: "string"}, "event": {Type: "string"}, "data": {Type: "string", ContentMediaType: jsonType, ContentSchema: data},
	}})
}

// Generate returns the document. Root is the folder of the module's source.
func Generate(root string) ([]byte, error) {
	source, err := readSource(filepath.Join(root, "protocol"), filepath.Join(root, "host"))
	if err != nil {
		return nil, err
	}
	s := &schemas{source: source, components: map[string]*schema{}, types: map[string]reflect.Type{}, inReplies: true}
	d := &document{
		OpenAPI: "3.1.0",
		Info: map[string]string{
			"title": "skein", "version": "1",
			"description": "The HTTP API of skein, a runtime for LLM agents. Requests and replies have the same JSON as on NATS.",
		},
		Security: []map[string][]string{{"key": {}}},
		Paths:    map[string]map[string]*operation{},
		Components: components{
			SecuritySchemes: map[string]map[string]string{"key": {"type": "http", "scheme": "bearer", "description": "A key from `skein keys create`, or a token from POST /v1/tokens."}},
			Responses:       map[string]*message{"Error": s.errorResponse()},
			Schemas:         s.components,
		},
	}
	for _, route := range httpapi.Routes() {
		s.of(route.Reply)
	}
	receipt := s.of(reflect.TypeFor[protocol.WebhookReceipt]())
	s.inReplies = false
	for _, route := range httpapi.Routes() {
		d.add(route.Method, route.Path, s.operation(route))
	}
	addOtherRoutes(d, receipt)
	text := jsontext.Value(protocol.Marshal(d))
	err = text.Indent(jsontext.WithIndent("  "))
	return append(text, '\n'), err
}

func (d *document) add(method, path string, o *operation) {
	if d.Paths[path] == nil {
		d.Paths[path] = map[string]*operation{}
	}
	o.Tags = []string{strings.TrimSuffix(strings.Split(path, "/")[2], ".json")}
	o.Responses["4XX"] = &message{Ref: "#/components/responses/Error"}
	o.Responses["503"] = o.Responses["4XX"]
	d.Paths[path][strings.ToLower(method)] = o
}

func (s *schemas) errorResponse() *message {
	response := &message{Description: "The request was refused. The status follows from the code:", Content: content(jsonType, s.of(reflect.TypeFor[protocol.ErrorReply]()))}
	for _, code := range s.constants[sourceName(reflect.TypeFor[protocol.Code]())] {
		response.Description += fmt.Sprintf("\n- `%s`: %d", code.value, httpapi.Status(protocol.Code(code.value)))
	}
	return response
}

func (s *schemas) operation(route httpapi.Route) *operation {
	text := &schema{Type: "string"}
	o := &operation{
		OperationID: route.ID, Summary: route.Summary,
		Description: fmt.Sprintf("For the roles %s. On NATS it is `%s`.", strings.ReplaceAll(strings.Trim(fmt.Sprint(route.Roles), "[]"), " ", ", "), route.Subject),
		Responses:   map[string]*message{"200": {Description: http.StatusText(http.StatusOK), Content: content(jsonType, s.of(route.Reply))}},
	}
	for _, name := range route.PathFields() {
		o.Parameters = append(o.Parameters, parameter{Name: name, In: "path", Required: true, Schema: text})
	}
	for _, field := range route.Parameters() {
		p := parameter{Name: field.JSON, In: "query", Description: s.comment(field.Of, field.Name), Required: !field.Optional, Schema: s.of(field.Type)}
		if field.Type.Kind() == reflect.Map {
			p.Description, p.Schema = cmp.Or(p.Description, "Each is KEY=VALUE."), &schema{Type: "array", Items: &schema{Type: "string", Pattern: "^[^=]+="}}
		}
		o.Parameters = append(o.Parameters, p)
	}
	if route.Waits != nil {
		o.Responses["202"] = &message{Description: "The thread has not settled within the timeout, and goes on.", Content: o.Responses["200"].Content}
		o.Parameters = append(o.Parameters,
			parameter{Name: "wait", In: "query", Description: route.Waits.Summary, Schema: &schema{Type: "boolean"}},
			parameter{Name: protocol.HeaderTimeout, In: "header", Description: "How long to wait. After that the status is 202.", Schema: s.of(reflect.TypeFor[protocol.Duration]())},
		)
	}
	if route.KeyField != "" {
		o.Parameters = append(o.Parameters, parameter{
			Name: httpapi.HeaderIdempotencyKey, In: "header", Schema: text,
			Description: "Makes the request safe to repeat, if the body has no `" + route.KeyField + "`.",
		})
	}
	fields := slices.DeleteFunc(httpapi.Fields(route.Request), func(f httpapi.Field) bool { return slices.Contains(route.PathFields(), f.JSON) })
	if route.HasBody() && len(fields) > 0 {
		o.RequestBody = &message{Required: true, Content: content(jsonType, s.component(route.Request, func(reflect.Type) *schema { return s.object(fields) }))}
	}
	if route.Streams {
		s.describeStream(o)
	}
	return o
}

func (s *schemas) describeStream(o *operation) {
	text := &schema{Type: "string"}
	o.Summary = "Follow a thread as server-sent events, until it settles."
	o.Parameters = append(o.Parameters,
		parameter{Name: httpapi.HeaderLastEventID, In: "header", Description: "Overrides `after`. A browser sends it when it reconnects.", Schema: text},
		parameter{Name: httpapi.QueryToken, In: "query", Description: "A token, in place of the Authorization header.", Schema: text},
	)
	o.Responses["200"] = &message{
		Description: "Server-sent events. Each one's `data` is a StreamEvent, and its `id` and `event` are that object's `id` and `type`.",
		Content:     eventContent(s.of(reflect.TypeFor[protocol.StreamEvent]())),
	}
	o.Responses["204"] = &message{Description: "The last event received was `settled`, and nothing has happened since."}
}
