package schema

import (
	"strings"
	"testing"
)

func TestConvert(t *testing.T) {
	s, err := Compile(`{"type":"object","properties":{"n":{"type":"integer"},"x":{"type":"number"},"b":{"type":"boolean"},"s":{"type":"string"},
		"list":{"type":"array","items":{"type":"integer"}},"o":{"$ref":"#"},"e":{"enum":[1,2]},"u":{"anyOf":[{"type":"integer"},{"type":"null"}]}}}`)
	if err != nil {
		t.Fatal(err)
	}
	for document, want := range map[string]string{
		`{"n":"2","s":"3"}`:                   `{"n":2,"s":"3"}`,
		`{"n":"9007199254740993","x":"1.10"}`: `{"n":9007199254740993,"x":1.10}`,
		`{"n":"2.0","b":"False","s":1.10}`:    `{"b":false,"n":2,"s":"1.10"}`,
		`{"list":"[\"1\", 2]","s":"<&>"}`:     `{"list":[1,2],"s":"<&>"}`,
		`{"o":"{\"n\":\"1\"}"}`:               `{"o":{"n":1}}`,
		`"{\"n\":1}"`:                         `{"n":1}`,
		`{"e":"2","u":"3","n":null}`:          `{"e":2,"u":3}`,

		`{"n":"2.5"}`: "", `{"n":"007"}`: "", `{"n":"2 apples"}`: "", `{"n":""}`: "", `{"n":true}`: "",
		`{"b":"yes"}`: "", `{"b":1}`: "", `{"s":["a"]}`: "", `{"n":"1","n":"2"}`: "", `{"e":"3"}`: "",
	} {
		if got, ok := s.Convert(document); got != want || ok != (want != "") {
			t.Errorf("%s: got %s, want %s", document, got, want)
		}
	}
}

func TestOlderSchemas(t *testing.T) {
	for _, test := range []struct{ schema, fits, breaks string }{
		{`{"properties":{"a":{"type":"string","required":true},"b":{"required":false}}}`, `{"a":"x"}`, `{"b":1}`},
		{`{"properties":{"o":{"required":true,"properties":{"a":{"required":true}}}}}`, `{"o":{"a":1}}`, `{"o":{}}`},
		{`{"properties":{"required":{"minimum":0,"exclusiveMinimum":true}}}`, `{"required":1}`, `{"required":0}`},
		{`{"$schema":"http://json-schema.org/draft-04/schema#","properties":{"a":{"maximum":5,"exclusiveMaximum":false}}}`, `{"a":5}`, `{"a":6}`},
		{`{"$schema":"http://json-schema.org/draft-03/schema#","properties":{"a":{"type":"any","divisibleBy":2}}}`, `{"a":4}`, `{"a":3}`},
		{`{"properties":{"a":{"items":[{"type":"string"}],"additionalItems":false}}}`, `{"a":["x"]}`, `{"a":["x",1]}`},
		{`{"required":null,"properties":{"a":{"type":"string","nullable":true,"description":null}}}`, `{"a":null}`, `{"a":1}`},
	} {
		s, text, err := CompileUpgraded(test.schema)
		if err != nil {
			t.Errorf("%s: %v", test.schema, err)
		} else if s.Check(test.fits) != nil || s.Check(test.breaks) == nil || strings.Contains(text, "draft-0") {
			t.Errorf("%s became %s", test.schema, text)
		}
	}
	const current = `{"type": "object", "properties": {"z": {"default": {"required": true}}, "a": {}}}`
	if _, text, err := CompileUpgraded(current); err != nil || text != current {
		t.Errorf("a current schema became %s: %v", text, err)
	}
}
