package models_test

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/internal/testsupport/standin"
)

const sheepSchema = `{"type":"object","properties":{"why":{"type":"string"},"sheep":{"type":"integer","minimum":0}},"required":["why","sheep"]}`

var formatPaths = map[standin.API]string{
	standin.OpenAI: "response_format.json_schema", standin.Responses: "text.format", standin.Anthropic: "output_config.format",
}

func hostedName(c *models.Config) {
	if c.Name = "gpt-6.2-sol"; c.Provider == models.ProviderAnthropic {
		c.Name = "claude-sonnet-5-5"
	}
}

func structured(schema string, more ...host.Message) models.Request {
	return models.Request{
		Messages: append([]host.Message{host.System("Answer in " + schema), host.User("Count")}, more...), OutputSchema: schema, Actions: surface(1),
	}
}

func TestHostedModelsGetTheSchemaAndTheirTools(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		r := start(t, api, standin.InOrder(standin.Reply{Calls: []standin.Call{{Name: "repl", Arguments: `{"code":"FINAL(3)"}`}}}), hostedName)
		request := structured(sheepSchema)
		request.CodeSteps = true
		replied := r.complete(request)
		equal(t, "properties, in their order", r.sent(formatPaths[api]+".schema.properties"),
			`{"why":{"type":"string"},"sheep":{"description":"(minimum: 0)","type":"integer"}}`)
		equal(t, "tools", r.last().Tools, []string{"repl", "tool_0000"})
		equal(t, "a code step", replied.Text, "```repl\nFINAL(3)\n```")
		equal(t, "calls", len(replied.Calls), 0)

		r.complete(structured(`{"type":"object"}`))
		equal(t, "an open object is not closed", r.sent(formatPaths[api]+".schema.additionalProperties"), "")

		r.complete(models.Request{OutputSchema: sheepSchema})
		equal(t, "a request that is not for the answer", r.sent(formatPaths[api]), "")
	})
}

func TestLocalServersGetTheSchemaOnlyWhenNoCallIsDue(t *testing.T) {
	r := start(t, standin.OpenAI, standin.InOrder(fine))
	noTools, prose := structured(sheepSchema), host.Message{Role: host.RoleAssistant, Text: "Three."}
	noTools.Actions = host.Surface{}
	for name, c := range map[string]struct {
		request models.Request
		format  bool
	}{
		"with tools":   {structured(sheepSchema), false},
		"a nudge":      {structured(sheepSchema, prose, host.User("Make the call.")), false},
		"no tools":     {noTools, true},
		"a correction": {structured(sheepSchema, prose, host.User("That breaks the schema.")), true},
	} {
		r.complete(c.request)
		equal(t, name, []bool{r.sent("response_format.json_schema.schema") == sheepSchema, len(r.last().Tools) == 0}, []bool{c.format, c.format})
	}
}

func TestARejectedFormatIsLearned(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		r := start(t, api, func(request standin.Request) standin.Reply {
			if bytes.Contains(request.Body, []byte("json_schema")) {
				return standin.Error(http.StatusBadRequest, "invalid_request_error", "This type is unavailable now")
			}
			return fine
		}, hostedName)
		for range 2 {
			equal(t, "text", r.complete(structured(sheepSchema)).Text, "Fine.")
		}
		equal(t, "requests", len(r.Requests()), 3)
	})
}

func TestSchemasSuitAGrammar(t *testing.T) {
	r := start(t, standin.OpenAI, standin.InOrder(fine))
	r.complete(models.Request{Actions: host.NewSurface("s", []host.Action{{Name: "f", Parameters: `{"type":"object","properties":{` +
		`"z":{"description":"Text.","maxLength":100000},"a":{"items":{"pattern":"^\\d+$"},"maxItems":5},"b":{"pattern":"^[a-z]+$"}}}`}})})
	equal(t, "properties", r.sent("tools.0.function.parameters.properties"),
		`{"z":{"description":"Text. (maxLength: 100000)"},"a":{"items":{"description":"(pattern: ^\\d+$)"},"maxItems":5},"b":{"pattern":"^[a-z]+$"}}`)
}
