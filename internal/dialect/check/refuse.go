package check

import (
	"go/ast"
	"go/build/constraint"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"github.com/skein/skein/internal/dialect/library"
)

func (p *Package) inspect(visit func(n, parent ast.Node)) {
	for _, file := range p.Files {
		ast.PreorderStack(file, []ast.Node{nil}, func(n ast.Node, stack []ast.Node) bool {
			visit(n, stack[len(stack)-1])
			return true
		})
	}
}

// refuseSyntax runs before go/types. It erases the generic declarations and channel types that it refuses,
// which could make go/types expand types without bound, so that the rest of the source can still be checked.
func (p *Package) refuseSyntax() {
	const channels = "channels are not supported; use a slice"
	p.erased = map[string]bool{}
	generic := func(name *ast.Ident, parameters ast.Node) {
		p.refuse(parameters.Pos(), "type parameters are not supported; declare it for each type that needs it")
		p.erased[name.Name], name.Name = true, "_"
	}
	p.inspect(func(n, _ ast.Node) {
		switch n := n.(type) {
		case *ast.GoStmt:
			p.refuse(n.Pos(), "go is not supported, since a run must repeat exactly; call the function directly")
		case *ast.DeferStmt:
			p.refuse(n.Pos(), "defer is not supported; make the call before each return")
		case *ast.ChanType:
			p.refuse(n.Pos(), channels)
			n.Value = erasedType(n.Value)
		case *ast.SendStmt, *ast.SelectStmt:
			p.refuse(n.Pos(), channels)
		case *ast.TypeSpec:
			if n.TypeParams != nil {
				generic(n.Name, n.TypeParams)
				n.TypeParams, n.Type = nil, erasedType(n.Type)
			}
		case *ast.InterfaceType:
			for _, member := range n.Methods.List {
				switch member.Type.(type) {
				case *ast.BinaryExpr, *ast.UnaryExpr:
					p.refuse(member.Pos(), "constraints are not supported; list methods instead")
					member.Type = erasedType(member.Type)
				}
			}
		case *ast.FuncDecl:
			switch parameters := typeParameters(n); {
			case parameters != nil:
				generic(n.Name, parameters)
				n.Recv, n.Type = nil, &ast.FuncType{Func: n.Pos(), Params: &ast.FieldList{}}
			case n.Body == nil:
				p.refuse(n.Pos(), "%s has no body; give it one", n.Name.Name)
				n.Type.Results = nil
			default:
				return
			}
			n.Body = &ast.BlockStmt{Lbrace: n.Name.Pos(), Rbrace: n.Name.Pos()}
		}
	})
}

func erasedType(e ast.Expr) ast.Expr { return &ast.BadExpr{From: e.Pos(), To: e.End()} }

// typeParameters returns those of a function or of its receiver, or nil.
func typeParameters(function *ast.FuncDecl) ast.Node {
	if function.Type.TypeParams != nil {
		return function.Type.TypeParams
	}
	if function.Recv != nil {
		for n := range ast.Preorder(function.Recv) {
			switch n.(type) {
			case *ast.IndexExpr, *ast.IndexListExpr:
				return n
			}
		}
	}
	return nil
}

func (p *Package) refuseLayout() {
	for _, file := range p.Files {
		if file.Name.Name != "orchestrator" {
			p.refuse(file.Name.Pos(), "the package is named %s; write package orchestrator", file.Name.Name)
			file.Name.Name = "orchestrator" // or go/types would skip the file
		}
		for _, group := range file.Comments {
			for _, comment := range group.List {
				if comment.Pos() < file.Package && constraint.IsGoBuild(comment.Text) {
					p.refuse(comment.Pos(), "build constraints are not supported, since every file is used; remove the line or the file")
				}
			}
		}
	}
}

// refuseTyped also runs on source with type errors, where an expression may have no type.
func (p *Package) refuseTyped() {
	judged, decoded := map[types.Type]bool{}, map[types.Type]bool{}
	p.inspect(func(n, parent ast.Node) {
		if e, ok := n.(ast.Expr); ok && p.Info.Types[e].Type != nil && !p.Info.Types[e].IsBuiltin() {
			if name := Named(e); p.Info.Instances[name].Type == nil {
				p.refuseType(e.Pos(), p.Info.Types[e].Type, judged)
			}
		}
		switch n := n.(type) {
		case *ast.Ident:
			p.refuseName(n)
		case *ast.TypeSpec:
			p.refuseDefinition(n)
		case *ast.StructType:
			if fields, ok := p.TypeOf(n).(*types.Struct); ok {
				p.refuseFields(fields)
			}
		case *ast.StarExpr:
			p.refuseSharedTarget(n)
		case *ast.RangeStmt:
			p.refuseRange(n)
		case *ast.CallExpr:
			if callee := p.ImportedCallee(n); len(n.Args) > 0 && (callee == "json.Unmarshal" || callee == "json.Decoder.Decode") {
				target := n.Args[len(n.Args)-1]
				p.refuseDecoding(target.Pos(), p.TypeOf(target), decoded)
			}
		}
		if e, ok := n.(ast.Expr); ok {
			p.refuseImportedUse(e, parent)
		}
	})
}

func (p *Package) refuseName(name *ast.Ident) {
	if method, ok := p.Info.Defs[name].(*types.Func); ok && method.Signature().Recv() != nil {
		p.refuseMethod(method)
	}
	switch object := p.Info.Uses[name].(type) {
	case *types.Builtin:
		switch object.Name() {
		case "recover":
			p.refuse(name.Pos(), "recover is not supported; return an error instead of panicking")
		case "print", "println":
			p.refuse(name.Pos(), "%s is not supported; use fmt.Println", object.Name())
		}
	case *types.Func:
		if instance := p.Info.Instances[name].Type; instance != nil &&
			(library.IsMapSequence(library.Name(object)) || library.Name(object) == "maps.DeleteFunc") {
			p.refuseUnordered(name.Pos(), instance.(*types.Signature).Params().At(0).Type())
		}
	}
}

// refuseMethod refuses the methods that the standard library would look for and not find at run time.
func (p *Package) refuseMethod(method *types.Func) {
	sought := map[string]string{
		"MarshalJSON": "func() ([]uint8, error)", "UnmarshalJSON": "func([]uint8) error",
		"MarshalText": "func() ([]uint8, error)", "UnmarshalText": "func([]uint8) error",
		"Read": "func([]uint8) (int, error)", "Write": "func([]uint8) (int, error)",
		"GoString": "func() string", "Unwrap": "func() []error", "As": "func(interface {}) bool",
	}
	if signature, ok := sought[method.Name()]; ok && signature == TypeName(method.Type()) {
		p.refuse(method.Pos(), "the standard library cannot call this %s method here; give it another name and call it yourself", method.Name())
	}
}

func (p *Package) refuseType(pos token.Pos, t types.Type, judged map[types.Type]bool) {
	if judged[t] {
		return
	}
	judged[t] = true
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		if t.Info()&types.IsComplex != 0 {
			p.refuse(pos, "complex numbers are not supported; use two floats")
		}
	case *types.Array:
		if size := sizes().Sizeof(t); size < 0 || size > maxValueBytes || t.Len() > maxValueBytes {
			p.refuse(pos, "this array is larger than %d bytes; use a slice", maxValueBytes)
		}
	case *types.Named:
		if !library.IsAvailable(t) {
			p.refuse(pos, "the type %s is not available here; do without it", TypeName(t))
		}
	}
	for _, part := range Parts(t) {
		p.refuseType(pos, part, judged)
	}
}

func (p *Package) refuseDefinition(spec *ast.TypeSpec) {
	defined, ok := p.Info.Defs[spec.Name].Type().(*types.Named)
	if !ok || spec.Assign.IsValid() {
		return
	}
	if fields, ok := defined.Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			if library.IsImported(field) && !field.Exported() {
				p.refuse(spec.Type.Pos(), "a type cannot be defined as %s, which has private fields; put it in a field of a struct", types.ExprString(spec.Type))
				return
			}
		}
	}
	if reaches(defined.Underlying(), defined, map[types.Type]bool{}) {
		p.refuse(spec.Pos(), "%s contains itself with no struct in between; wrap it in a struct", spec.Name.Name)
	}
}

// reaches reports whether from is made of target, not counting the fields of structs.
func reaches(from, target types.Type, seen map[types.Type]bool) bool {
	if from = types.Unalias(from); from == target {
		return true
	}
	if seen[from] || Is[*types.Struct](from) {
		return false
	}
	seen[from] = true
	return slices.ContainsFunc(Parts(from.Underlying()), func(part types.Type) bool { return reaches(part, target, seen) })
}

func (p *Package) refuseFields(fields *types.Struct) {
	for i := range fields.NumFields() {
		field := fields.Field(i)
		base := types.Unalias(field.Type())
		if pointer, ok := base.(*types.Pointer); ok {
			base = types.Unalias(pointer.Elem())
		}
		named, ok := base.(*types.Named)
		if !ok {
			continue
		}
		if field.Embedded() && library.IsImported(named.Obj()) && named.NumMethods() > 0 {
			p.refuse(field.Pos(), "%s has methods and cannot be embedded; give the field a name", TypeName(named))
		}
		method, _, _ := types.LookupFieldOrMethod(named, true, nil, "IsZero")
		if method != nil && !library.IsImported(method) && strings.Contains(reflect.StructTag(fields.Tag(i)).Get("json"), ",omitzero") {
			p.refuse(field.Pos(), "omitzero cannot call the IsZero method of %s here; use a pointer and omitempty", TypeName(named))
		}
	}
}

// refuseDecoding refuses targets that JSON cannot fill in Go and would fill here.
func (p *Package) refuseDecoding(pos token.Pos, t types.Type, judged map[types.Type]bool) {
	if judged[t] {
		return
	}
	judged[t] = true
	switch under := t.Underlying().(type) {
	case *types.Interface:
		if !under.Empty() && TypeName(t) != "error" {
			p.refuse(pos, "JSON cannot be decoded into the interface %s; decode into json.RawMessage and choose the type yourself", TypeName(t))
		}
	case *types.Struct:
		for i := range under.NumFields() {
			switch field := under.Field(i); {
			case reflect.StructTag(under.Tag(i)).Get("json") == "-":
			case field.Embedded() && !field.Exported() && Is[*types.Pointer](field.Type()):
				p.refuse(pos, "JSON cannot be decoded through the embedded pointer to %s; embed it by value", field.Name())
			case field.Exported() || field.Embedded() && Is[*types.Struct](field.Type()):
				p.refuseDecoding(pos, field.Type(), judged)
			}
		}
	case interface{ Elem() types.Type }:
		p.refuseDecoding(pos, under.Elem(), judged)
	}
}

func (p *Package) refuseRange(loop *ast.RangeStmt) {
	ranged, callee := p.TypeOf(loop.X), p.ImportedCallee(loop.X)
	if Is[*types.Signature](ranged) && !library.IsSequence(callee) && !library.IsMapSequence(callee) && !library.IsSliceSequence(callee) {
		p.refuse(loop.X.Pos(), "ranging over this function is not supported; range over a slice, such as slices.Collect gives")
	}
	p.refuseUnordered(loop.X.Pos(), ranged)
}

func (p *Package) refuseUnordered(pos token.Pos, t types.Type) {
	if m, ok := t.Underlying().(*types.Map); ok && !isPlain(m.Key()) {
		p.refuse(pos, "keys of type %s have no order that a replay could repeat; keep the keys in a slice and range over that", TypeName(m.Key()))
	}
}

// refuseImportedUse keeps the variables of imported packages, which every run shares, as they are.
func (p *Package) refuseImportedUse(e ast.Expr, parent ast.Node) {
	isImported := func(e ast.Expr) bool {
		v, ok := p.Info.Uses[Named(e)].(*types.Var)
		_, isElement := ast.Unparen(e).(*ast.IndexExpr)
		return ok && !isElement && !v.IsField() && library.IsImported(v)
	}
	if selector, ok := parent.(*ast.SelectorExpr); ok && selector.Sel == e || !isImported(e) {
		return
	}
	address, _ := parent.(*ast.UnaryExpr)
	if isTarget(e, parent) || address != nil && address.Op == token.AND {
		p.refuse(e.Pos(), "%s itself cannot be replaced; change a copy or its elements", types.ExprString(e))
	}
	if TypeName(p.TypeOf(e)) == "*unicode.RangeTable" {
		if call, ok := parent.(*ast.CallExpr); !ok || !strings.HasPrefix(p.ImportedCallee(call), "unicode.") {
			p.refuse(e.Pos(), "%s may only be passed straight to unicode.Is or unicode.In", types.ExprString(e))
		}
	}
}

// refuseSharedTarget keeps what time.UTC, base64.StdEncoding and their kin point to, which every run shares, as it is.
func (p *Package) refuseSharedTarget(e *ast.StarExpr) {
	if name := TypeName(p.TypeOf(e)); p.Info.Types[e].IsValue() && (name == "time.Location" || name == "base64.Encoding") {
		p.refuse(e.Pos(), "a %s cannot be copied or replaced; keep the pointer to it", name)
	}
}

// isTarget reports whether parent is a statement that stores into e.
func isTarget(e ast.Expr, parent ast.Node) bool {
	switch parent := parent.(type) {
	case *ast.AssignStmt:
		// Positions tell the sides apart without a search, which a long list would make quadratic.
		return e.Pos() < parent.TokPos
	case *ast.IncDecStmt:
		return true
	case *ast.RangeStmt:
		return parent.Key == e || parent.Value == e
	}
	return false
}
