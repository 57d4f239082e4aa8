package httpapi

import (
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/skein/skein/internal/service"
)

// Prefix starts the path of every route.
const Prefix = "/v1/"

// Route serves one row of the service's table. Each {name} in its path is that field of the request. The other
// fields come from the query in a GET or a DELETE, and otherwise from the body.
type Route struct {
	Method, Path string
	// ID is the operationId, from which generated clients name their methods.
	ID string
	*service.Operation
	// Waits, if set, is the operation that ?wait=true asks for instead.
	Waits *service.Operation
	// KeyField, if set, is the field of the request that an Idempotency-Key header stands for.
	KeyField string
	// Streams says that the reply is server-sent events.
	Streams bool
}

// named lists the routes whose paths are not made from their subjects.
func named() []Route {
	const get, post = http.MethodGet, http.MethodPost
	return []Route{
		{Method: post, Path: "/v1/threads", ID: "createThread", Operation: service.Submit.Operation, Waits: service.Run.Operation, KeyField: "id"},
		{Method: get, Path: "/v1/threads", ID: "listThreads", Operation: service.Threads.Operation},
		{Method: get, Path: "/v1/threads/{id}", ID: "getThread", Operation: service.Thread.Operation, Waits: service.Wait.Operation},
		{Method: get, Path: "/v1/threads/{id}/messages", ID: "listMessages", Operation: service.Messages.Operation},
		{Method: get, Path: "/v1/threads/{id}/stream", ID: "streamThread", Operation: service.Stream.Operation, Streams: true},
		{Method: get, Path: "/v1/threads/{id}/events", ID: "listEvents", Operation: service.Events.Operation},
		{Method: get, Path: "/v1/threads/{id}/attachments/{hash}", ID: "getAttachment", Operation: service.Attachment.Operation},
		{Method: post, Path: "/v1/threads/{id}/signals", ID: "signalThread", Operation: service.Signal.Operation, KeyField: "key"},
		{Method: post, Path: "/v1/threads/{id}/scores", ID: "scoreThread", Operation: service.Score.Operation},
		{Method: post, Path: "/v1/threads/{id}/forks", ID: "forkThread", Operation: service.Fork.Operation, KeyField: "new_id"},
		{Method: get, Path: "/v1/approvals", ID: "listApprovals", Operation: service.Approvals.Operation},
		{Method: post, Path: "/v1/approvals/{id}", ID: "decideApproval", Operation: service.Decide.Operation, KeyField: "key"},
		{Method: post, Path: "/v1/completions", ID: "completeCall", Operation: service.Complete.Operation},
		{Method: post, Path: "/v1/tokens", ID: "createToken", Operation: service.Token.Operation},
		{Method: post, Path: "/v1/keys", ID: "createKey", Operation: service.CreateKey.Operation},
		{Method: get, Path: "/v1/keys", ID: "listKeys", Operation: service.Keys.Operation},
		{Method: http.MethodDelete, Path: "/v1/keys/{name}", ID: "revokeKey", Operation: service.RevokeKey.Operation},
		{Method: get, Path: "/v1/schedules", ID: "listSchedules", Operation: service.Schedules.Operation},
		{Method: get, Path: "/v1/blobs/{hash}", ID: "getBlob", Operation: service.Blob.Operation},
		{Method: get, Path: "/v1/memory", ID: "searchMemory", Operation: service.Search.Operation},
		{Method: get, Path: "/v1/stats", ID: "getStats", Operation: service.Stats.Operation},
		{Method: get, Path: "/v1/status", ID: "getStatus", Operation: service.Status.Operation},
		{Method: get, Path: "/v1/versions", ID: "listVersions", Operation: service.Versions.Operation},
	}
}

// Routes returns a route for every row of the service's table. A row that has no named one is a POST to its
// subject, so skein.admin.memory.add is POST /v1/admin/memory/add, with the id adminMemoryAdd.
func Routes() []Route {
	routes := named()
	for _, operation := range service.Operations() {
		if slices.ContainsFunc(routes, func(r Route) bool { return r.Operation == operation || r.Waits == operation }) {
			continue
		}
		words := strings.Split(strings.TrimPrefix(strings.TrimPrefix(operation.Subject, "skein."), "api."), ".")
		route := Route{Method: http.MethodPost, Path: Prefix + strings.Join(words, "/"), ID: words[0], Operation: operation}
		for _, word := range words[1:] {
			route.ID += strings.ToUpper(word[:1]) + word[1:]
		}
		routes = append(routes, route)
	}
	return routes
}

var wildcard = regexp.MustCompile(`\{(\w+)\}`)

// PathFields returns the fields of the request that are in the path.
func (r Route) PathFields() (names []string) {
	for _, match := range wildcard.FindAllStringSubmatch(r.Path, -1) {
		names = append(names, match[1])
	}
	return names
}

// HasBody reports whether the request's fields come from the body.
func (r Route) HasBody() bool { return r.Method == http.MethodPost }

// Field is one member of a struct's JSON.
type Field struct {
	reflect.StructField
	// JSON is its name there.
	JSON string
	// Of is the struct that declares it.
	Of reflect.Type
	// Optional says that it is left out when it is empty.
	Optional bool
}

// Fields returns the members of a struct's JSON, with those of the structs that it embeds.
func Fields(t reflect.Type) (fields []Field) {
	for field := range t.Fields() {
		switch name, options, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			fields = append(fields, Fields(field.Type)...)
		case field.IsExported() && name != "-":
			fields = append(fields, Field{StructField: field, JSON: name, Of: t, Optional: strings.Contains(options, "omit")})
		}
	}
	return fields
}

// Parameter is a field of a request that a query may set.
type Parameter struct {
	Field
	// parent names the member that holds the field, such as a StatsRequest's filter, or is empty.
	parent string
}

// Parameters returns what a route's query may set. The fields of a nested object stand beside the others.
func (r Route) Parameters() (parameters []Parameter) {
	if r.HasBody() {
		return nil
	}
	for _, field := range Fields(r.Request) {
		switch {
		case slices.Contains(r.PathFields(), field.JSON):
		case field.Type.Kind() == reflect.Struct && !field.Type.Implements(textType):
			for _, inner := range Fields(field.Type) {
				parameters = append(parameters, Parameter{Field: inner, parent: field.JSON})
			}
		default:
			parameters = append(parameters, Parameter{Field: field})
		}
	}
	return parameters
}
