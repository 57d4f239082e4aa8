package schema

import (
	"maps"
	"slices"
	"strings"
)

// CompileUpgraded compiles a tool's schema, which may be written in the style
// of drafts 3 to 7 or of OpenAPI 3.0. It also returns the schema in the current
// draft, which is what model providers accept.
func CompileUpgraded(text string) (*Schema, string, error) {
	document, _ := decode(text)
	root, isObject := document.(map[string]any)
	if isObject {
		before := encode(root)
		upgrade(root)
		if _, err := Compile(text); err != nil || encode(root) != before {
			delete(root, "$schema")
			upgraded := encode(root)
			if s, err := Compile(upgraded); err == nil {
				return s, upgraded, nil
			}
		}
	}
	s, err := Compile(text)
	return s, text, err
}

// upgrade rewrites one schema, and those inside it, in place.
func upgrade(node map[string]any) {
	// Some generators write null for a keyword that they have no value for.
	maps.DeleteFunc(node, func(keyword string, value any) bool {
		return value == nil && keyword != "const" && keyword != "default"
	})
	upgradeRequired(node)
	upgradeType(node)
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if set, isFlag := node[exclusive].(bool); isFlag {
			if delete(node, exclusive); set {
				rename(node, bound, exclusive)
			}
		}
	}
	if _, isTuple := node["items"].([]any); isTuple {
		rename(node, "items", "prefixItems")
		rename(node, "additionalItems", "items")
	}
	rename(node, "divisibleBy", "multipleOf")
	if id, _ := node["$id"].(string); strings.HasPrefix(id, "#/") { // draft 7's generators label each part with its path
		delete(node, "$id")
	}
	for keyword, value := range node {
		for _, inner := range subschemas(keyword, value) {
			if inner, isObject := inner.(map[string]any); isObject {
				upgrade(inner)
			}
		}
	}
}

// upgradeRequired moves each property's "required": true into its parent's list.
func upgradeRequired(node map[string]any) {
	required, _ := node["required"].([]any)
	properties, _ := node["properties"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if property, _ := properties[name].(map[string]any); property["required"] == true && !slices.Contains(required, any(name)) {
			required = append(required, name)
		}
	}
	if required != nil {
		node["required"] = required
	} else if _, isFlag := node["required"].(bool); isFlag {
		delete(node, "required")
	}
}

func upgradeType(node map[string]any) {
	switch name, _ := node["type"].(string); {
	case name == "any":
		delete(node, "type")
	case name != "" && name != "null" && node["nullable"] == true:
		node["type"] = []any{name, "null"}
		delete(node, "nullable")
	}
}

func rename(node map[string]any, from, to string) {
	if value, present := node[from]; present {
		node[to] = value
		delete(node, from)
	}
}

// subschemas returns the schemas in a keyword's value. Other values, such as examples, are data and stay as they are.
func subschemas(keyword string, value any) []any {
	switch keyword {
	case "properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas":
		byName, _ := value.(map[string]any)
		return slices.Collect(maps.Values(byName))
	case "allOf", "anyOf", "oneOf", "prefixItems":
		list, _ := value.([]any)
		return list
	case "items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else":
		return []any{value}
	}
	return nil
}
