package models

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/skein/skein/protocol"
)

// rewriteSchema applies change to a schema and then to each schema inside it.
// Properties keep their order, which is the order that a model writes them in.
// A schema that is not changed is returned as it was written.
func rewriteSchema(raw jsontext.Value, change func(schema)) jsontext.Value {
	s := parseSchema(raw)
	if s == nil {
		return raw
	}
	before := maps.Clone(s)
	change(s)
	for keyword, value := range s {
		switch keyword {
		case "items", "additionalProperties", "not":
			s[keyword] = rewriteSchema(value, change)
		case "properties", "patternProperties", "$defs", "definitions", "allOf", "anyOf", "oneOf", "prefixItems":
			s[keyword] = rewriteEach(value, change)
		}
	}
	if maps.EqualFunc(s, before, slices.Equal) {
		return raw
	}
	return protocol.Marshal(s)
}

// rewriteEach rewrites the schemas in an object or a list.
func rewriteEach(raw jsontext.Value, change func(schema)) jsontext.Value {
	var members []string
	changed := false
	gjson.ParseBytes(raw).ForEach(func(key, child gjson.Result) bool {
		member := string(rewriteSchema(jsontext.Value(child.Raw), change))
		if changed = changed || member != child.Raw; key.Type == gjson.String {
			member = key.Raw + ":" + member
		}
		members = append(members, member)
		return true
	})
	switch {
	case !changed:
		return raw
	case raw.Kind() == '[':
		return jsontext.Value("[" + strings.Join(members, ",") + "]")
	}
	return jsontext.Value("{" + strings.Join(members, ",") + "}")
}

// normalize rewrites the forms that providers refuse: an array that does not
// say what its items are, and the forms of drafts before 2020-12.
func normalize(raw jsontext.Value) jsontext.Value {
	return rewriteSchema(raw, func(s schema) {
		if s["items"].Kind() == '[' {
			s["prefixItems"], s["items"] = s["items"], jsontext.Value("{}")
		}
		if s["items"].Kind() == 't' || s["items"] == nil && strings.Contains(string(s["type"]), `"array"`) {
			s["items"] = jsontext.Value("{}")
		}
		for _, keyword := range []string{"required", "exclusiveMinimum", "exclusiveMaximum"} {
			if kind := s[keyword].Kind(); kind == 't' || kind == 'f' || kind == 'n' {
				delete(s, keyword)
			}
		}
	})
}

// simplifyForGrammar rewrites what llama.cpp cannot compile into a grammar. It
// expands a bound into that many rules, and knows only part of the syntax of
// patterns. One such keyword leaves every tool's calls unconstrained.
func simplifyForGrammar(raw jsontext.Value) jsontext.Value {
	const largestBound = 256
	return rewriteSchema(raw, func(s schema) {
		for _, keyword := range []string{"minLength", "maxLength", "minItems", "maxItems"} {
			if gjson.ParseBytes(s[keyword]).Float() > largestBound {
				s.describeInstead(keyword)
			}
		}
		if pattern := argumentText(s["pattern"]); pattern != "" &&
			regexp.MustCompile(`^[^^]|[^$]$|\\[^.]|\(\?|[*+?}]\?|\d{3}[,}]`).MatchString(pattern) {
			s.describeInstead("pattern")
		}
	})
}

// describeInstead moves keywords into the description, where the model still sees them.
func (s schema) describeInstead(keywords ...string) {
	for _, keyword := range keywords {
		if value, set := s[keyword]; set {
			s["description"] = protocol.Marshal(trimLeft(argumentText(s["description"]) + " (" + keyword + ": " + argumentText(value) + ")"))
			delete(s, keyword)
		}
	}
}
