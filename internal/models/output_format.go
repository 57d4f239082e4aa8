package models

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/skein/skein/host"
)

// outputFormat is a schema that the server is asked to enforce on the reply.
// The zero value asks for nothing. The kernel checks the answer either way.
type outputFormat struct {
	schema jsontext.Value
	// strict says that the schema is in the subset that OpenAI guarantees.
	strict bool
	// exclusive says that the server cannot call tools while it enforces a schema.
	exclusive bool
}

// outputFormat decides whether to ask for structured output in this request.
//
// Only a request whose instructions quote the schema can be for the answer: a
// loop may also ask the model for a plan or a critique. OpenAI's and Anthropic's
// models can still call tools under a schema. llama.cpp, vLLM and Ollama
// constrain the whole reply, so they get the schema only when the model has
// nothing to call, or is correcting an answer.
func (s *server) outputFormat(r Request) outputFormat {
	if r.OutputSchema == "" || s.rejectedFormats.Contains(r.OutputSchema) || s.Extra["response_format"] != nil {
		return outputFormat{}
	}
	raw := jsontext.Value(r.OutputSchema)
	if system, _ := instructions(r.Messages); !strings.Contains(system, r.OutputSchema) || raw.Kind() != '{' {
		return outputFormat{}
	}
	exclusive := !s.profile().toolsWithFormat && !s.isOpenAI() && !s.isAzure()
	if exclusive && (r.Actions.Len() > 0 || r.CodeSteps) && !isCorrection(r) {
		return outputFormat{}
	}
	raw = normalize(raw)
	closed, closable, allRequired := closeObjects(raw)
	switch {
	case s.Provider == ProviderAnthropic && !closable:
		return outputFormat{}
	case s.Provider == ProviderAnthropic:
		return outputFormat{schema: closed, exclusive: exclusive}
	case exclusive:
		return outputFormat{schema: simplifyForGrammar(raw), exclusive: true}
	case string(parseSchema(raw)["type"]) != `"object"`:
		return outputFormat{} // OpenAI takes nothing else at the top level
	case closable && allRequired:
		return outputFormat{schema: closed, strict: true}
	}
	return outputFormat{schema: raw}
}

// isCorrection reports whether the request ends with an answer that broke the schema, and a complaint about that.
func isCorrection(r Request) bool {
	n := len(r.Messages)
	if n < 2 {
		return false
	}
	answer, complaint := &r.Messages[n-2], &r.Messages[n-1]
	return answer.Role == host.RoleAssistant && len(answer.Calls) == 0 && !strings.Contains(answer.Text, codeFence) &&
		strings.Contains(complaint.Text, "schema") && host.CheckOutput(r.OutputSchema, answer.Text) != ""
}

// closeObjects returns the schema in the subset that hosted models enforce: no
// object has other properties than those listed, and bounds are only described.
// It is not closable if that would rule out data that the schema asks for.
func closeObjects(raw jsontext.Value) (closed jsontext.Value, closable, allRequired bool) {
	closable, allRequired = true, true
	closed = rewriteSchema(raw, func(s schema) {
		s.describeInstead("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
			"minLength", "maxLength", "minItems", "maxItems", "uniqueItems")
		delete(s, "$schema")
		if s["properties"] == nil && !strings.Contains(string(s["type"]), `"object"`) {
			closable = closable && s["allOf"] == nil && len(s) > 0
			return
		}
		properties, required := parseSchema(s["properties"]), parseOpaque[[]string](string(s["required"]))
		others := s["additionalProperties"]
		closable = closable && len(properties) > 0 && (others == nil || others.Kind() == 'f') && s["patternProperties"] == nil &&
			s["anyOf"] == nil && s["oneOf"] == nil && s["allOf"] == nil &&
			!slices.ContainsFunc(required, func(name string) bool { return properties[name] == nil })
		for name := range properties {
			allRequired = allRequired && slices.Contains(required, name)
		}
		s["additionalProperties"] = jsontext.Value("false")
	})
	return closed, closable, allRequired
}

// openAI returns the fields that both of OpenAI's APIs describe a format with.
func (f outputFormat) openAI() map[string]any {
	return map[string]any{"name": "answer", "schema": f.schema, "strict": f.strict}
}

// A model whose text must be JSON cannot write a fenced code step. It is offered
// a tool in its place, and a call of that tool is turned back into the fence.

const codeFence = "```repl"

var codeStepTool = host.Action{
	Name:        "repl",
	Description: "Runs a code step. Call this wherever you would write a " + codeFence + " block.",
	Parameters:  `{"type":"object","properties":{"code":{"type":"string"}},"required":["code"]}`,
}

func (r Request) offersCodeStepTool() bool {
	return r.CodeSteps && r.format.schema != nil && !r.format.exclusive && !r.Actions.Has(codeStepTool.Name)
}

// withFormatTools returns the request with the tools that go with its format.
func (r Request) withFormatTools() Request {
	switch {
	case r.format.exclusive:
		r.Actions = host.Surface{}
	case r.offersCodeStepTool():
		actions := append(r.Actions.List(), codeStepTool)
		slices.SortFunc(actions, func(a, b host.Action) int { return strings.Compare(a.Name, b.Name) })
		r.Actions = host.NewSurface(toolListKey(r.Actions)+" +"+codeStepTool.Name, actions)
	}
	return r
}

func (r Request) restoreCodeSteps(reply Reply) Reply {
	if r.offersCodeStepTool() {
		reply.Calls = slices.DeleteFunc(reply.Calls, func(call host.Call) bool {
			if call.Name == codeStepTool.Name {
				reply.Text = trimLeft(reply.Text + "\n" + codeFence + "\n" + gjson.Get(call.Arguments, "code").Str + "\n```")
			}
			return call.Name == codeStepTool.Name
		})
	}
	return reply
}
