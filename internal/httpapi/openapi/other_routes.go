package openapi

import (
	"net/http"

	"github.com/skein/skein/internal/httpapi"
)

// addOtherRoutes describes the routes that are not rows of the service's table.
func addOtherRoutes(d *document, receipt *schema) {
	text, object := &schema{Type: "string"}, &schema{Type: "object"}
	input := &schema{Type: "object", Required: []string{"threadId", "runId", "messages"}, Properties: map[string]*schema{
		"threadId": text, "runId": text, "messages": {Type: "array", Items: object}, "resume": {Type: "array", Items: object},
	}}
	d.add(http.MethodPost, httpapi.PathAGUI, &operation{
		OperationID: "runAGUI", Summary: "Run an agent over the AG-UI protocol. Approvals and questions are its interrupts.",
		Parameters:  []parameter{{Name: "name", In: "path", Required: true, Schema: text}},
		RequestBody: &message{Description: "The protocol's RunAgentInput.", Required: true, Content: content(jsonType, input)},
		Responses:   map[string]*message{"200": {Description: "The protocol's events.", Content: eventContent(object)}},
	})
	noKey := []map[string][]string{}
	d.add(http.MethodPost, httpapi.PathHooks, &operation{
		OperationID: "receiveWebhook", Summary: "Turn a signed webhook into a goal or an event.", Security: noKey,
		Description: "In place of a key, the request has the signature that the `[[webhook]]` of this name asks for.",
		Parameters:  []parameter{{Name: "name", In: "path", Required: true, Schema: text}},
		RequestBody: &message{Description: "The sender's payload.", Required: true, Content: content(jsonType, object)},
		Responses:   map[string]*message{"200": {Description: "OK", Content: content(jsonType, receipt)}},
	})
	d.add(http.MethodGet, httpapi.Prefix+"openapi.json", &operation{
		OperationID: "getOpenAPI", Summary: "Read this document.", Security: noKey,
		Responses: map[string]*message{"200": {Description: "OK", Content: content(jsonType, object)}},
	})
}
