package standin

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// outputFormat is a request for structured output, in any of the APIs.
type outputFormat struct {
	Type   string         `json:"type"`
	Name   string         `json:"name"`
	Schema jsontext.Value `json:"schema"`
	Strict bool           `json:"strict"`
}

func (f *outputFormat) checkOpenAI() error {
	switch {
	case f == nil:
		return nil
	case !namePattern().MatchString(f.Name):
		return errors.New("the format needs a name")
	case !f.Strict:
		return nil
	}
	return checkClosed(gjson.ParseBytes(f.Schema), true)
}

func (f *outputFormat) checkAnthropic() error {
	switch {
	case f == nil:
		return nil
	case f.Type != "json_schema" || f.Name != "" || f.Strict:
		return errors.New("output_config.format takes only the type json_schema and a schema")
	}
	return checkClosed(gjson.ParseBytes(f.Schema), false)
}

// checkClosed applies the rules for a schema that a hosted service enforces.
func checkClosed(schema gjson.Result, allRequired bool) error {
	if schema.Get("type").Str == "object" && schema.Get("additionalProperties").Type != gjson.False {
		return errors.New("in the format's schema, additionalProperties must be false")
	}
	if !allRequired && (schema.Get("minimum").Exists() || schema.Get("maxLength").Exists()) {
		return errors.New("in the format's schema, bounds are not supported")
	}
	for name, property := range schema.Get("properties").Map() {
		if allRequired && !slices.ContainsFunc(schema.Get("required").Array(), func(r gjson.Result) bool { return r.Str == name }) {
			return fmt.Errorf("in the format's schema, %q must be required", name)
		}
		if err := checkClosed(property, allRequired); err != nil {
			return err
		}
	}
	if items := schema.Get("items"); items.Exists() {
		return checkClosed(items, allRequired)
	}
	return nil
}
