package check

import (
	"go/ast"
	"go/token"
)

// expansion measures what constants and types come to once the names in them
// are written out. A few lines can double a string or a struct sixty times.
// Names are matched by spelling alone and the largest wins, which errs upwards.
type expansion struct {
	*Package
	constants, types map[string]*definition
	// spelled is the text that all uses of constants come to.
	spelled int
}

type definition struct {
	pending []ast.Expr
	size    int
	isAlias bool
}

func (p *Package) checkExpansion() {
	x := expansion{Package: p, constants: map[string]*definition{}, types: map[string]*definition{}}
	for _, file := range p.Files {
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok {
				x.declare(decl, false)
			}
		}
	}
	for _, d := range p.declarations() {
		x.constant(d.name.Name)
		x.named(d.name.Name)
	}
	for _, file := range p.Files {
		ast.PreorderStack(file, nil, func(n ast.Node, stack []ast.Node) bool {
			switch n := n.(type) {
			case *ast.DeclStmt:
				x.declare(n.Decl.(*ast.GenDecl), true)
			case *ast.BinaryExpr:
				if _, isPart := stack[len(stack)-1].(*ast.BinaryExpr); !isPart {
					x.text(n)
				}
			case *ast.StructType, *ast.FuncType, *ast.InterfaceType:
				x.parts(n.(ast.Expr), true)
			}
			return true
		})
	}
}

// declare records definitions. Local ones can use only what came before, so they are measured at once.
func (x *expansion) declare(decl *ast.GenDecl, local bool) {
	define := func(table map[string]*definition, name string, e ast.Expr) *definition {
		if table[name] == nil {
			table[name] = &definition{size: 1}
		}
		table[name].pending = append(table[name].pending, e)
		return table[name]
	}
	var values []ast.Expr // a constant with none repeats the one before
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			d := define(x.types, spec.Name.Name, spec.Type)
			d.isAlias = d.isAlias || spec.Assign.IsValid()
			if local {
				x.named(spec.Name.Name)
			}
		case *ast.ValueSpec:
			if len(spec.Values) > 0 {
				values = spec.Values
			}
			for i := 0; decl.Tok == token.CONST && i < min(len(spec.Names), len(values)); i++ {
				define(x.constants, spec.Names[i].Name, values[i])
				if local {
					x.constant(spec.Names[i].Name)
				}
			}
		}
	}
}

// measure returns a definition's size. One that is met again while it is being measured counts as it stands.
func (d *definition) measure(size func(ast.Expr) int) int {
	if d == nil {
		return 1
	}
	pending := d.pending
	d.pending = nil
	for _, e := range pending {
		d.size = max(d.size, size(e))
	}
	return d.size
}

func (x *expansion) constant(name string) int { return x.constants[name].measure(x.text) }

func (x *expansion) named(name string) int {
	return x.types[name].measure(func(e ast.Expr) int { return x.parts(e, true) })
}

// text returns an upper bound on the length of a constant expression's value.
func (x *expansion) text(e ast.Expr) int {
	// A repeated constant's expression is evaluated again each time, at about this cost a node.
	const nodeCost = 16
	size := 0
	for n := range ast.Preorder(e) {
		switch n := n.(type) {
		case *ast.Ident:
			size += x.constant(n.Name)
		case *ast.BasicLit:
			size += len(n.Value)
		}
		x.spelled += nodeCost
	}
	if x.spelled += size; x.spelled > maxConstantBytes {
		x.exceed(e.Pos(), "constant expressions come to more than %d bytes; build long text at run time, with strings.Repeat or a strings.Builder", maxConstantBytes)
	}
	return size
}

// parts counts a type's parts. A name is written out where go/types would look inside it.
func (x *expansion) parts(e ast.Expr, inside bool) int {
	size := 1
	switch e := e.(type) {
	case *ast.Ident:
		if d := x.types[e.Name]; d != nil && (inside || d.isAlias) {
			size += x.named(e.Name)
		}
	case *ast.ParenExpr:
		size += x.parts(e.X, inside)
	case *ast.StarExpr:
		size += x.parts(e.X, false)
	case *ast.Ellipsis:
		size += x.parts(e.Elt, false)
	case *ast.ArrayType:
		size += x.parts(e.Elt, inside && e.Len != nil)
	case *ast.MapType:
		size += x.parts(e.Key, false) + x.parts(e.Value, false)
	case *ast.FuncType:
		size += x.fields(e.Params, false) + x.fields(e.Results, false)
	case *ast.StructType:
		size += x.fields(e.Fields, inside)
	case *ast.InterfaceType:
		// Weighed so, no interface has more than maxMethods, however it embeds others.
		size += x.fields(e.Methods, true) + len(e.Methods.List)*maxParts/maxMethods
	}
	if size > maxParts {
		x.exceed(e.Pos(), "this type has more than %d parts when written out; split it, or hold some of them in slices or by pointer", maxParts)
	}
	return size
}

func (x *expansion) fields(list *ast.FieldList, inside bool) (size int) {
	if list == nil {
		return 0
	}
	for _, field := range list.List {
		t := field.Type
		if pointer, ok := t.(*ast.StarExpr); ok && len(field.Names) == 0 {
			t = pointer.X // selectors search through an embedded pointer
		}
		size += max(1, len(field.Names)) * x.parts(t, inside)
	}
	return size
}
