package actions

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/internal/schema"
	"github.com/skein/skein/protocol"
)

// form is an MCP server's request for input from a person, an elicitation. It is put as a question, and answered in text.
type form struct {
	Message string `json:"message"`
	// Schema is that of an object with plain values.
	Schema string `json:"schema"`
}

type formField struct {
	Type        jsontext.Value `json:"type"`
	Title       string         `json:"title"`
	Description string         `json:"description"`
	Default     jsontext.Value `json:"default"`
	// A choice is a list of values, or of fields with a Const and a Title. Items has it if several may be chosen.
	Enum  []jsontext.Value `json:"enum"`
	OneOf []formField      `json:"oneOf"`
	AnyOf []formField      `json:"anyOf"`
	Const jsontext.Value   `json:"const"`
	Items *formField       `json:"items"`
}

// accepts says what may be written for the field.
func (f formField) accepts() string {
	if f.Items != nil {
		return "a list of " + f.Items.accepts()
	}
	var choices []string
	for _, value := range f.Enum {
		choices = append(choices, string(value))
	}
	for _, choice := range slices.Concat(f.OneOf, f.AnyOf) {
		choices = append(choices, strings.TrimSuffix(string(choice.Const)+" for "+choice.Title, " for "))
	}
	return cmp.Or(strings.Join(choices, " or "), as[string](f.Type), "text")
}

func (s *mcpServer) formOf(request *mcp.ElicitParams) form {
	f := form{Message: s.catalog.clean(strings.TrimSpace(request.Message + " " + request.URL)), Schema: anyObject}
	if request.RequestedSchema != nil {
		f.Schema = s.catalog.clean(string(protocol.Marshal(request.RequestedSchema)))
	}
	return f
}

func (f form) fields() map[string]formField {
	return as[map[string]formField](as[members](jsontext.Value(f.Schema))["properties"])
}

// question names the tool, so that its words cannot pass for the agent's.
func (f form) question(action, problem string) string {
	var text strings.Builder
	if problem != "" {
		fmt.Fprintf(&text, "That answer does not fit: %s\n", protocol.Cut(problem, 1000))
	}
	fmt.Fprintf(&text, "The tool %s asks: %s\n", action, f.Message)
	fields, required := f.fields(), as[[]string](as[members](jsontext.Value(f.Schema))["required"])
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := fields[name]
		terms := field.accepts()
		if len(field.Default) > 0 { // it is sent in the user's name, so they must see it
			terms += "; by default " + string(field.Default)
		} else if slices.Contains(required, name) {
			terms += "; required"
		}
		text.WriteString(strings.TrimSuffix(fmt.Sprintf("- %s (%s): %s", name, terms, cmp.Or(field.Description, field.Title)), ": ") + "\n")
	}
	how := []string{`Answer "yes" or "no".`, `Answer with the value, or "decline".`, `Answer with a JSON object, or "decline".`}
	return text.String() + how[min(len(fields), len(how)-1)]
}

// parse reads a user's answer.
func (f form) parse(text string) (*mcp.ElicitResult, error) {
	text = strings.TrimSpace(text)
	word, fields := strings.ToLower(strings.TrimRight(text, ".!")), f.fields()
	yes, no := slices.Contains([]string{"y", "yes", "true"}, word), slices.Contains([]string{"n", "no", "false"}, word)
	switch {
	case word == "decline" || len(fields) == 0 && no:
		return &mcp.ElicitResult{Action: "decline"}, nil
	case len(fields) == 0 && yes:
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{}}, nil
	case len(fields) == 0:
		return nil, errors.New("it is neither yes nor no")
	case len(fields) == 1 && as[members](jsontext.Value(text)) == nil:
		for name, field := range fields {
			value := protocol.Marshal(text)
			if (yes || no) && as[string](field.Type) == "boolean" {
				value = protocol.Marshal(yes)
			}
			text = string(protocol.Marshal(members{name: value}))
		}
	}
	if given := as[members](jsontext.Value(text)); given != nil {
		for name, field := range fields {
			if given[name] == nil && len(field.Default) > 0 {
				given[name] = field.Default
			}
		}
		text = string(protocol.Marshal(given))
	}
	compiled, _, err := schema.CompileUpgraded(f.Schema)
	if err != nil {
		return nil, fmt.Errorf("the tool's form cannot be read, so it can only be declined: %w", err)
	}
	if converted, ok := compiled.Convert(text); ok {
		text = converted
	}
	answer := &mcp.ElicitResult{Action: "accept"}
	return answer, cmp.Or(compiled.Check(text), protocol.Unmarshal([]byte(text), &answer.Content))
}
