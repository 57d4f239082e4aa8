package schema

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// maxConversionRounds bounds how often a quoted object may hold quoted values in its turn.
const maxConversionRounds = 4

// Convert repairs a document whose only faults are values of the wrong type
// that convert without loss: "2" for 2, 17 for "17", an object written as a
// string, or null for an optional member. It reports whether the result fits.
func (s *Schema) Convert(document string) (string, bool) {
	root, ok := decode(document)
	for round := 0; ok && round <= maxConversionRounds; round++ {
		invalid, failed := errors.AsType[*jsonschema.ValidationError](s.schema.Validate(root))
		if !failed {
			return encode(root), true
		}
		// Each branch of a choice may fault the same value, which must be converted only once.
		converted := map[string]bool{}
		for _, fault := range leaves(invalid, nil) {
			if at := strings.Join(fault.InstanceLocation, "\x00"); !converted[at] {
				root, converted[at] = convertAt(root, fault.InstanceLocation, wantedTypes(fault.ErrorKind))
			}
		}
	}
	return "", false
}

func wantedTypes(fault jsonschema.ErrorKind) []string {
	var allowed []any
	switch fault := fault.(type) {
	case *kind.Type:
		return fault.Want
	case *kind.Enum:
		allowed = fault.Want
	case *kind.Const:
		allowed = []any{fault.Want}
	}
	types := make([]string, len(allowed))
	for i, value := range allowed {
		types[i] = typeOf(value)
	}
	return types
}

// convertAt converts the value at path, and reports whether it did.
func convertAt(node any, path, types []string) (_ any, done bool) {
	if len(path) == 0 {
		return convert(node, types)
	}
	switch node := node.(type) {
	case map[string]any:
		member, present := node[path[0]]
		if present && member == nil && len(path) == 1 && len(types) > 0 {
			delete(node, path[0])
			return node, true
		}
		if present {
			node[path[0]], done = convertAt(member, path[1:], types)
		}
	case []any:
		if i, err := strconv.Atoi(path[0]); err == nil && i < len(node) {
			node[i], done = convertAt(node[i], path[1:], types)
		}
	}
	return node, done
}

func convert(value any, types []string) (any, bool) {
	switch value := value.(type) {
	case json.Number, bool:
		if slices.Contains(types, "string") {
			return encode(value), true
		}
	case string:
		if value == "True" || value == "False" {
			value = strings.ToLower(value)
		}
		inner, ok := decode(value)
		if number, isNumber := inner.(json.Number); isNumber && slices.Contains(types, "integer") {
			if whole, fraction, _ := strings.Cut(string(number), "."); strings.Trim(fraction, "0") == "" {
				return json.Number(whole), true
			}
		}
		if ok && typeOf(inner) != "string" && slices.Contains(types, typeOf(inner)) {
			return inner, true
		}
	}
	return value, false
}

func typeOf(value any) string {
	switch value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case json.Number:
		return "number"
	case bool:
		return "boolean"
	}
	return "null"
}

// decode keeps each number's digits.
func decode(text string) (any, bool) {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	return value, err == nil && jsontext.Value(text).IsValid()
}

func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSuffix(text.String(), "\n")
}
