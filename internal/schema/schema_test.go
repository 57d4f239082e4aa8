package schema

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOutput(t *testing.T) {
	const person = `{"type":"object","required":["mail"],"additionalProperties":false,
		"properties":{"mail":{"type":"string","pattern":"^(?!\\.)\\p{L}+@"}}}`
	for answer, want := range map[string]string{
		`{ "mail": "zoë@x" }`:                  `{"mail":"zoë@x"}`,
		"```json\r\n{\"mail\":\"a@x\"}\r\n```": `{"mail":"a@x"}`,
		`{"mail":".a@x"}`:                      "does not match pattern",
		`{"mail":"a@x","mail":"b@x"}`:          "repeats a key",
		`{"mail":"a@x","z":1,"b":2,"k":3}`:     "additional properties 'b', 'k', 'z' not allowed",
		`{}`:                                   "missing property 'mail'",
		`Here it is: {"mail":"a@x"}`:           "not valid JSON",
	} {
		output, err := Output(person, answer)
		got := string(output)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", answer, got, want)
		}
	}
}

func TestSchemaCannotReadFiles(t *testing.T) {
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte(`{"type":"string"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Compile(`{"$ref":"file://` + file + `"}`); err == nil {
		t.Error("a reference to a file was followed")
	}
}

func TestBrokenJSONIsPlaced(t *testing.T) {
	if _, err := Compile("{\n\"type\": \"object\",\n}\n"); err == nil || !strings.Contains(err.Error(), "line 3") {
		t.Errorf("got %v", err)
	}
}
