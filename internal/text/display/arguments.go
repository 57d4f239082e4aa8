package display

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// Argument is one member of a call's arguments.
type Argument struct {
	Name, Value string
	// JSON says that Value is indented JSON, and not a string as it reads.
	JSON bool
}

// Arguments returns a call's arguments by name, with each string as it reads. What is not an object comes whole, with no name.
func Arguments(arguments []byte) []Argument {
	whole := []Argument{{Value: Indented(string(arguments)), JSON: true}}
	decoder := jsontext.NewDecoder(bytes.NewReader(arguments))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return whole
	}
	var members []Argument
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return whole
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return whole
		}
		// A string keeps its quotes where it would otherwise look like a number, or like nothing.
		if text, err := jsontext.AppendUnquote(nil, value); err == nil && len(bytes.TrimSpace(text)) > 0 && !jsontext.Value(text).IsValid() {
			members = append(members, Argument{Name: name, Value: string(text)})
		} else {
			members = append(members, Argument{Name: name, Value: Indented(string(value)), JSON: true})
		}
	}
	return members
}

// Indented returns JSON on several lines, and any other text as it is.
func Indented(json string) string {
	value := jsontext.Value(json)
	if value.Indent(jsontext.WithIndent("  ")) != nil {
		return json
	}
	return string(value)
}
