package standin

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	namePattern     = pattern(`^[A-Za-z0-9_-]{1,64}$`)
	idPattern       = pattern(`^[A-Za-z0-9_-]{1,40}$`)
	propertyPattern = pattern(`^[A-Za-z0-9_.-]{1,64}$`)
)

func pattern(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

func checkHeader(api API, header http.Header) error {
	if !strings.HasPrefix(header.Get("Content-Type"), "application/json") {
		return errors.New("the content type must be application/json")
	}
	if api == Anthropic && header.Get("Anthropic-Version") == "" {
		return errors.New("the header anthropic-version is required")
	}
	return nil
}

// checkConversation applies the rules that all the APIs share.
func checkConversation(r Request) error {
	if r.Model == "" {
		return errors.New("model is required")
	}
	if !slices.ContainsFunc(r.Messages, func(m Message) bool { return m.Role == "user" }) {
		return errors.New("messages must hold a user message")
	}
	ids := map[string]bool{}
	var open []string
	for i, m := range r.Messages {
		if m.Role == "tool" {
			at := slices.Index(open, m.CallID)
			if at < 0 {
				return fmt.Errorf("message %d: the result %q answers no open call of the message before", i, m.CallID)
			}
			open = slices.Delete(open, at, at+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, call := range m.Calls {
			switch arguments := jsontext.Value(call.Arguments); {
			case !idPattern().MatchString(call.ID):
				return fmt.Errorf("message %d: the call id %q does not match %s", i, call.ID, idPattern())
			case ids[call.ID]:
				return fmt.Errorf("message %d: the call id %q is used twice", i, call.ID)
			case !namePattern().MatchString(call.Name):
				return fmt.Errorf("message %d: the call's name %q does not match %s", i, call.Name, namePattern())
			case !arguments.IsValid(jsontext.AllowDuplicateNames(true)) || arguments.Kind() != '{':
				return fmt.Errorf("message %d: the arguments of %q are not a JSON object", i, call.ID)
			}
			ids[call.ID], open = true, append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the call %q has no result directly after it", open[0])
	}
	return nil
}

type wireSchema struct {
	Type       jsontext.Value            `json:"type"`
	Properties map[string]jsontext.Value `json:"properties"`
	Items      jsontext.Value            `json:"items"`
	Rest       map[string]jsontext.Value `json:",embed"` //nolint:staticcheck // the linter knows an older name of this option
}

// addTool checks a tool and adds it to r. Names holds those so far.
func (r *Request) addTool(names map[string]bool, name string, schema wireSchema) error {
	switch {
	case !namePattern().MatchString(name):
		return fmt.Errorf("the tool name %q does not match %s", name, namePattern())
	case names[name]:
		return fmt.Errorf("the tool name %q is used twice", name)
	case string(schema.Type) != `"object"`:
		return fmt.Errorf("tool %s: the schema must have the type object", name)
	case r.API != Anthropic && schema.Properties == nil:
		return fmt.Errorf("tool %s: the object schema has no properties", name)
	}
	for _, keyword := range []string{"oneOf", "anyOf", "allOf", "enum", "not"} {
		if schema.Rest[keyword] != nil {
			return fmt.Errorf("tool %s: the schema may not have %s at the top level", name, keyword)
		}
	}
	for property := range schema.Properties {
		if r.API == Anthropic && !propertyPattern().MatchString(property) {
			return fmt.Errorf("tool %s: the property %q does not match %s", name, property, propertyPattern())
		}
	}
	if err := schema.checkArrays(); err != nil {
		return fmt.Errorf("tool %s: %w", name, err)
	}
	names[name], r.Tools = true, append(r.Tools, name)
	return nil
}

func (s wireSchema) checkArrays() error {
	if string(s.Type) == `"array"` && (s.Items == nil || s.Items.Kind() == '[') {
		return errors.New("an array's schema must have one schema as its items")
	}
	children := []jsontext.Value{s.Items}
	for _, property := range s.Properties {
		children = append(children, property)
	}
	for _, raw := range children {
		var child wireSchema
		if raw.Kind() != '{' {
			continue
		}
		if err := json.Unmarshal(raw, &child); err != nil {
			return err
		}
		if err := child.checkArrays(); err != nil {
			return err
		}
	}
	return nil
}

// checkFields rejects a top-level field that is not among the known, which are separated by spaces.
func checkFields(rest map[string]jsontext.Value, known string) error {
	for field := range rest {
		if !slices.Contains(strings.Fields(known), field) {
			return fmt.Errorf("the field %q is not known", field)
		}
	}
	return nil
}
