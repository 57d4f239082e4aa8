package openapi

import (
	"bytes"
	"flag"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "write the document again")

func TestDocumentIsCurrent(t *testing.T) {
	const path = "../openapi.json"
	generated, err := Generate("../../..")
	if err == nil && *update {
		err = os.WriteFile(path, generated, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if committed, err := os.ReadFile(path); err != nil || !bytes.Equal(committed, generated) {
		t.Errorf("internal/httpapi/openapi.json is out of date (%v); run go test ./internal/httpapi/openapi -update", err)
	}
}
