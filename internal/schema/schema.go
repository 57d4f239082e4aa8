// Package schema checks JSON against JSON Schemas that come from users and
// tools. It never follows a reference out of the schema, to a file or a URL.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

const (
	location    = "skein:schema"
	maxProblems = 8
)

var compiled = sync.OnceValue(func() *lru.Cache[string, *Schema] {
	cache, _ := lru.New[string, *Schema](256) // fails only for a size below 1
	return cache
})

// Schema is a compiled schema, safe for concurrent use.
type Schema struct {
	schema *jsonschema.Schema
}

// Compile parses a schema. Recent ones are cached.
func Compile(text string) (*Schema, error) {
	if s, ok := compiled().Get(text); ok {
		return s, nil
	}
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", 1+strings.Count(text[:min(int(syntax.Offset), len(text))], "\n"), err)
	}
	if err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(compilePattern)
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	parsed, err := compiler.Compile(location)
	if err != nil {
		var invalid *jsonschema.SchemaValidationError
		if errors.As(err, &invalid) {
			err = problems(invalid.Err)
		}
		return nil, fmt.Errorf("not a JSON Schema: %w", err)
	}
	s := &Schema{schema: parsed}
	compiled().Add(text, s)
	return s, nil
}

// Check returns an error that says where document departs from the schema. A
// repeated key is an error, since readers would disagree on its value.
func (s *Schema) Check(document string) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(document))
	if err != nil {
		return fmt.Errorf("not valid JSON: %w", err)
	}
	if !jsontext.Value(document).IsValid() {
		return errors.New("not valid JSON: it repeats a key or is not Unicode")
	}
	if err := s.schema.Validate(value); err != nil {
		return problems(err)
	}
	return nil
}

var fenced = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?s)^```[A-Za-z]*\\s*\n(.*)```$")
})

// Output returns the compact JSON of an answer that satisfies the schema.
func Output(schemaText, answer string) (jsontext.Value, error) {
	s, err := Compile(schemaText)
	if err != nil {
		return nil, err
	}
	answer = strings.TrimSpace(answer)
	if match := fenced().FindStringSubmatch(answer); match != nil {
		answer = match[1]
	}
	if err := s.Check(answer); err != nil {
		return nil, err
	}
	output := jsontext.Value(answer)
	return output, output.Compact()
}

// problems lists a validation error's causes in a fixed order. The validator
// walks maps, and a run that is replayed must read the same text again.
func problems(err error) error {
	var invalid *jsonschema.ValidationError
	if !errors.As(err, &invalid) {
		return err
	}
	var found []string
	for _, leaf := range leaves(invalid, nil) {
		if extra, ok := leaf.ErrorKind.(*kind.AdditionalProperties); ok {
			slices.Sort(extra.Properties)
		}
		found = append(found, strings.TrimPrefix(leaf.Error(), "at '': "))
	}
	slices.Sort(found)
	found = slices.Compact(found)
	return errors.New(strings.Join(found[:min(len(found), maxProblems)], "; "))
}

func leaves(e *jsonschema.ValidationError, found []*jsonschema.ValidationError) []*jsonschema.ValidationError {
	if len(e.Causes) == 0 {
		return append(found, e)
	}
	for _, cause := range e.Causes {
		found = leaves(cause, found)
	}
	return found
}
