package openapi

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
)

// source holds what reflection cannot see of Go types: their comments and their constants.
// A type is named as "protocol.Goal", and a field as "protocol.Goal.Text".
type source struct {
	comments  map[string]string
	constants map[string][]constant
	// literals holds the value of each constant that is a plain string or number, by its bare name.
	literals map[string]string
}

type constant struct{ value, comment string }

func sourceName(t reflect.Type) string { return path.Base(t.PkgPath()) + "." + t.Name() }

func readSource(folders ...string) (source, error) {
	s := source{comments: map[string]string{}, constants: map[string][]constant{}, literals: map[string]string{}}
	for _, folder := range folders {
		names, err := filepath.Glob(filepath.Join(folder, "*.go"))
		if err != nil {
			return s, err
		}
		for _, name := range names {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
			if err != nil {
				return s, err
			}
			for _, declaration := range file.Decls {
				if general, ok := declaration.(*ast.GenDecl); ok && !strings.HasSuffix(name, "_test.go") {
					s.add(file.Name.Name+".", general)
				}
			}
		}
	}
	return s, nil
}

func (s source) add(prefix string, declaration *ast.GenDecl) {
	for _, spec := range declaration.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			name := prefix + spec.Name.Name
			s.comments[name] = oneLine(declaration.Doc)
			if structure, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range structure.Fields.List {
					for _, fieldName := range field.Names {
						s.comments[name+"."+fieldName.Name] = oneLine(field.Doc)
					}
				}
			}
		case *ast.ValueSpec:
			if declaration.Tok != token.CONST || len(spec.Values) != 1 {
				continue
			}
			literal, plain := spec.Values[0].(*ast.BasicLit)
			if !plain {
				continue
			}
			s.literals[spec.Names[0].Name] = literal.Value
			if typeName, named := spec.Type.(*ast.Ident); named && literal.Kind == token.STRING {
				value, _ := strconv.Unquote(literal.Value) // the parser has checked it
				comment := strings.Replace(oneLine(spec.Doc), spec.Names[0].Name, "`"+value+"`", 1)
				s.constants[prefix+typeName.Name] = append(s.constants[prefix+typeName.Name], constant{value, comment})
			}
		}
	}
}

func oneLine(comment *ast.CommentGroup) string {
	return strings.Join(strings.Fields(comment.Text()), " ")
}
