package models

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// schema is one level of a JSON Schema. Its values stay as their author wrote them.
type schema map[string]jsontext.Value

// offer returns an action's parameters in a form that providers accept, and
// its description. One tool that a provider dislikes would fail every request.
// The form may allow more than the original, which still checks each call;
// what it leaves out is added to the description.
func offer(action host.Action, allowedName func(string) bool) (parameters jsontext.Value, description string) {
	raw := jsontext.Value(action.Parameters)
	if !raw.IsValid() || protocol.CheckDepth(action.Name, raw) != nil || raw.Kind() != '{' {
		return jsontext.Value(`{"type":"object","properties":{}}`), action.Description
	}
	root := parseSchema(raw)
	dropped := schema{}
	for _, keyword := range []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const", "if", "then", "else"} {
		if value, set := root[keyword]; set {
			dropped[keyword] = value
		}
	}
	f := flattener{root: root, properties: map[string][]jsontext.Value{}, seen: map[string]bool{}}
	f.gather(root, true)
	properties, unnamed := schema{}, schema{}
	for name, forms := range f.properties {
		form := forms[0]
		if len(forms) > 1 {
			form = protocol.Marshal(map[string][]jsontext.Value{"anyOf": forms})
		}
		if allowedName(name) {
			properties[name] = form
		} else {
			unnamed[name] = form
		}
	}
	if len(unnamed) > 0 {
		dropped["properties"] = protocol.Marshal(unnamed)
		delete(root, "additionalProperties")
	}
	if len(dropped) == 0 && string(root["type"]) == `"object"` && root["properties"].Kind() == '{' {
		return normalize(raw), action.Description
	}

	maps.DeleteFunc(root, func(keyword string, _ jsontext.Value) bool { return dropped[keyword] != nil || keyword == "required" })
	root["type"], root["properties"] = jsontext.Value(`"object"`), protocol.Marshal(properties)
	required := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(f.required))), func(name string) bool { return properties[name] == nil })
	if len(required) > 0 {
		root["required"] = protocol.Marshal(required)
	}
	description = action.Description
	if len(dropped) > 0 {
		description = strings.TrimSpace(description + "\n\nThe arguments must also fit this JSON Schema: " + string(protocol.Marshal(dropped)))
	}
	return normalize(protocol.Marshal(root)), description
}

// parseSchema returns nil for what is not an object.
func parseSchema(raw jsontext.Value) schema { return parseOpaque[schema](string(raw)) }

// flattener finds the properties of an object and of all its alternatives.
type flattener struct {
	root       schema
	properties map[string][]jsontext.Value
	required   []string
	seen       map[string]bool
}

func (f *flattener) gather(s schema, always bool) {
	for name, form := range parseSchema(s["properties"]) {
		if !slices.ContainsFunc(f.properties[name], func(other jsontext.Value) bool { return slices.Equal(other, form) }) {
			f.properties[name] = append(f.properties[name], form)
		}
	}
	if always {
		f.required = append(f.required, parseOpaque[[]string](string(s["required"]))...)
	}
	if pointer, local := strings.CutPrefix(argumentText(s["$ref"]), "#"); local && !f.seen[pointer] {
		f.seen[pointer] = true
		target := f.root
		for token := range jsontext.Pointer(pointer).Tokens() {
			target = parseSchema(target[token])
		}
		f.gather(target, always)
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		for _, branch := range parseOpaque[[]jsontext.Value](string(s[keyword])) {
			f.gather(parseSchema(branch), always && keyword == "allOf")
		}
	}
}
