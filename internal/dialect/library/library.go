// Package library is the part of Go's standard library, and of package host,
// that interpreted source may use: its types for the checker and its values for
// the interpreter. Nothing in it may reach a file, the network, a process, the
// environment, the clock or randomness.
package library

//go:generate go run ./gen

import (
	"embed"
	"encoding/binary"
	"go/token"
	"go/types"
	"path"
	"reflect"
	"slices"
	_ "time/tzdata" // for time.LoadLocation, since a worker can read no file

	"golang.org/x/tools/go/gcexportdata"
)

//go:embed export
var exportData embed.FS

// Importer gives go/types the exposed packages, with no toolchain. It serves one check.
type Importer struct {
	files    *token.FileSet
	packages map[string]*types.Package
}

// NewImporter returns an Importer that has read nothing yet.
func NewImporter() *Importer {
	return &Importer{files: token.NewFileSet(), packages: map[string]*types.Package{}}
}

// Import returns a package that holds only the names that are exposed.
func (i *Importer) Import(importPath string) (*types.Package, error) {
	if !slices.Contains(Paths(), importPath) {
		return nil, Unavailable(importPath)
	}
	data, err := exportData.Open("export/" + path.Base(importPath) + ".bin")
	if err != nil {
		return nil, err
	}
	defer data.Close()
	whole, err := gcexportdata.Read(data, i.files, i.packages, importPath)
	if err != nil {
		return nil, err
	}
	visible := types.NewPackage(importPath, whole.Name())
	for _, name := range whole.Scope().Names() {
		object := whole.Scope().Lookup(name)
		if _, isConstant := object.(*types.Const); isConstant || Symbol(Name(object)) != nil || Generic(Name(object)) != nil {
			visible.Scope().Insert(object)
		}
	}
	visible.MarkComplete()
	return visible, nil
}

// Name returns the name that Symbol and Generic know an imported object by:
// "strings.Join", or "strings.Builder.Len" for a method.
func Name(object types.Object) string {
	if function, ok := object.(*types.Func); ok && function.Signature().Recv() != nil {
		receiver := function.Signature().Recv().Type()
		if pointer, ok := receiver.(*types.Pointer); ok {
			receiver = pointer.Elem()
		}
		if named, ok := receiver.(*types.Named); ok {
			return Name(named.Obj()) + "." + object.Name()
		}
	}
	if object.Pkg() == nil {
		return object.Name()
	}
	return object.Pkg().Name() + "." + object.Name()
}

// IsSequence reports whether name is a function that returns a finite iterator
// with no effects, over which a loop may range after collecting it.
func IsSequence(name string) bool {
	return slices.Contains([]string{"strings.SplitSeq", "strings.SplitAfterSeq", "strings.FieldsSeq", "strings.Lines", "slices.Chunk"}, name)
}

// IsMapSequence reports whether name is a function that returns an iterator over a map.
func IsMapSequence(name string) bool {
	return name == "maps.Keys" || name == "maps.Values" || name == "maps.All"
}

// IsSliceSequence reports whether name is a function that returns an iterator over a slice's elements.
func IsSliceSequence(name string) bool {
	return name == "slices.Values" || name == "slices.All" || name == "slices.Backward"
}

// GoType returns the run-time type of a named type from outside the source.
// It returns nil for one that is represented by its structure alone.
func GoType(named *types.Named) reflect.Type {
	if !IsImported(named.Obj()) {
		return nil
	}
	switch name := Name(named.Obj()); name {
	case "error":
		return reflect.TypeFor[error]()
	case "binary.bigEndian":
		return reflect.TypeOf(binary.BigEndian)
	case "binary.littleEndian":
		return reflect.TypeOf(binary.LittleEndian)
	case "fmt.Stringer", "json.Token", "sort.Interface", "heap.Interface":
		// These must be able to hold a box.
		return nil
	default:
		if pointer := Symbol(name); pointer != nil {
			return reflect.TypeOf(pointer).Elem()
		}
		return nil
	}
}

// IsAvailable reports whether values of a named type can exist at run time.
func IsAvailable(named *types.Named) bool {
	name := Name(named.Obj())
	return !IsImported(named.Obj()) || name == "iter.Seq" || name == "iter.Seq2" || Symbol(name) != nil || GoType(named) != nil
}

// SourcePath is the import path that source is checked under.
const SourcePath = "source"

// IsImported reports whether an object comes from outside the source.
func IsImported(object types.Object) bool {
	return object.Pkg() == nil || object.Pkg().Path() != SourcePath
}
