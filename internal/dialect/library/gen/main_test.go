package main

import (
	"bytes"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/internal/dialect/library"
)

const advice = "run: go generate ./internal/dialect/library"

// Declarations are compared, not bytes, which differ between releases of Go.
func TestGeneratedFilesAreCurrent(t *testing.T) {
	loaded, err := load()
	if err != nil {
		t.Fatal(err)
	}
	want, err := symbols(loaded)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile("../symbols.go"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("symbols.go is stale (%v); %s", err, advice)
	}
	importer := library.NewImporter()
	for _, current := range loaded {
		embedded, err := importer.Import(current.Path())
		if err != nil {
			t.Fatalf("%v; %s", err, advice)
		}
		have, want := declarations(embedded), declarations(current)
		for _, line := range have {
			if !slices.Contains(want, line) {
				t.Errorf("no longer so: %s; %s", line, advice)
			}
		}
		// A later Go may add to a standard package, and source need not see it.
		if current.Path() == hostPath && len(have) != len(want) {
			t.Errorf("package host has %d declarations and its export data %d; %s", len(want), len(have), advice)
		}
	}
}

func declarations(pkg *types.Package) []string {
	var lines []string
	for _, name := range names(pkg) {
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			lines = append(lines, fmt.Sprint(object, object.Val().ExactString()))
		case *types.TypeName:
			lines = append(lines, members(object)...)
		case nil:
		default:
			lines = append(lines, name+" "+shape(object.Type()))
		}
	}
	return lines
}

func members(object *types.TypeName) []string {
	var lines []string
	// The private fields of a standard type may change in any release.
	if _, isStruct := object.Type().Underlying().(*types.Struct); !isStruct || object.Pkg().Path() == hostPath {
		lines = append(lines, object.Name()+" "+strings.ReplaceAll(object.Type().Underlying().String(), "interface{}", "any"))
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, object.Name()+"."+method.Obj().Name()+" "+shape(method.Type()))
		}
	}
	return lines
}

// shape spells a type without the names of parameters.
func shape(t types.Type) string {
	signature, ok := t.(*types.Signature)
	if !ok {
		return t.String()
	}
	var parts []any
	for _, tuple := range []*types.Tuple{signature.Params(), signature.Results()} {
		for v := range tuple.Variables() {
			parts = append(parts, v.Type())
		}
		parts = append(parts, ";")
	}
	return fmt.Sprint(parts, signature.Variadic())
}
