package actions

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/protocol"
)

// members is a JSON object whose values are left as they were written.
type members map[string]jsontext.Value

// shape is what a schema says of an object's members.
type shape struct {
	properties map[string][]jsontext.Value // the forms that each may take
	required   []string
}

// plainObject returns a valid schema in the form that model providers accept:
// an object with properties, and no choice or reference at the top. The form
// may admit more than the original, against which calls are still checked.
func plainObject(text string) (string, error) {
	var root members
	if protocol.Unmarshal([]byte(text), &root) != nil || !admitsObject(root["type"]) {
		return "", errors.New(`the schema must describe an object, as in {"type": "object"}`)
	}
	plain := maps.Clone(root)
	for _, keyword := range []string{"oneOf", "anyOf", "allOf", "$ref", "not", "enum", "const", "if", "then", "else"} {
		delete(plain, keyword)
	}
	if len(plain) == len(root) && string(root["type"]) == `"object"` && root["properties"] != nil {
		return text, nil
	}
	found := shapeOf(root, root, map[string]shape{})
	properties := members{}
	for name, forms := range found.properties {
		if properties[name] = forms[0]; len(forms) > 1 {
			properties[name] = protocol.Marshal(map[string][]jsontext.Value{"anyOf": forms})
		}
	}
	plain["type"], plain["properties"] = jsontext.Value(`"object"`), protocol.Marshal(properties)
	if len(found.required) > 0 {
		plain["required"] = protocol.Marshal(found.required)
	}
	return string(protocol.Marshal(plain)), nil
}

func admitsObject(types jsontext.Value) bool {
	return types == nil || strings.Contains(string(types), `"object"`)
}

// shapeOf gathers the members of a schema and its branches. Each reference is followed once, into seen.
func shapeOf(node, root members, seen map[string]shape) shape {
	found := shape{properties: map[string][]jsontext.Value{}, required: as[[]string](node["required"])}
	for name, form := range as[members](node["properties"]) {
		found.properties[name] = []jsontext.Value{form}
	}
	var parts []shape
	if pointer, local := strings.CutPrefix(as[string](node["$ref"]), "#"); local {
		if _, ok := seen[pointer]; !ok {
			seen[pointer] = shape{}
			target := root
			for token := range jsontext.Pointer(pointer).Tokens() {
				target = as[members](target[token])
			}
			seen[pointer] = shapeOf(target, root, seen)
		}
		parts = append(parts, seen[pointer])
	}
	for _, branch := range branches(node, "allOf") {
		parts = append(parts, shapeOf(branch, root, seen))
	}
	for _, keyword := range []string{"oneOf", "anyOf"} {
		var choice shape
		for i, branch := range branches(node, keyword) {
			option := shapeOf(branch, root, seen)
			if choice.addProperties(option); i == 0 {
				choice.required = slices.Clone(option.required)
			}
			choice.required = slices.DeleteFunc(choice.required, func(name string) bool { return !slices.Contains(option.required, name) })
		}
		parts = append(parts, choice)
	}
	for _, part := range parts {
		found.addProperties(part)
		found.required = append(found.required, part.required...)
	}
	slices.Sort(found.required)
	found.required = slices.Compact(found.required)
	return found
}

func (s *shape) addProperties(other shape) {
	if s.properties == nil {
		s.properties = map[string][]jsontext.Value{}
	}
	for name, forms := range other.properties {
		for _, form := range forms {
			if !slices.ContainsFunc(s.properties[name], func(known jsontext.Value) bool { return slices.Equal(known, form) }) {
				s.properties[name] = append(s.properties[name], form)
			}
		}
	}
}

func branches(node members, keyword string) []members {
	var found []members
	for _, branch := range as[[]jsontext.Value](node[keyword]) {
		found = append(found, as[members](branch))
	}
	return found
}

// as decodes a part of a valid schema. One that is missing, or is the schema true, says nothing of members.
func as[T any](part jsontext.Value) T {
	var value T
	_ = protocol.Unmarshal(part, &value)
	return value
}
