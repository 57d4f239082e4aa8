package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/skein/skein/internal/dialect/check"
)

// facts are what must be known of the whole package before any of it is lowered.
type facts struct {
	// escapes holds the variables that a pointer or a closure may outlive or alias.
	escapes map[*types.Var]bool
	// changes holds the variables that are stored into after their declaration.
	changes map[*types.Var]bool
	bodies  map[*types.Func]*ast.FuncDecl
	// jumps holds the bodies that have a goto, in which any statement may run twice.
	jumps map[*ast.BlockStmt]bool
	inits []*types.Func
}

func gather(pkg *check.Package) facts {
	f := facts{
		escapes: map[*types.Var]bool{}, changes: map[*types.Var]bool{},
		bodies: map[*types.Func]*ast.FuncDecl{}, jumps: map[*ast.BlockStmt]bool{},
	}
	note := func(set map[*types.Var]bool, all ...ast.Expr) {
		for _, e := range all {
			set[owner(pkg, e)] = true
		}
	}
	for _, file := range pkg.Files {
		ast.PreorderStack(file, nil, func(n ast.Node, stack []ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				function := pkg.Info.Defs[n.Name].(*types.Func)
				if f.bodies[function] = n; n.Recv == nil && n.Name.Name == "init" {
					f.inits = append(f.inits, function)
				}
			case *ast.Ident:
				if v, ok := pkg.Info.Uses[n].(*types.Var); ok {
					if closure, ok := enclosing(stack).(*ast.FuncLit); ok && (v.Pos() < closure.Pos() || v.Pos() >= closure.End()) {
						f.escapes[v] = true
					}
				}
			case *ast.BranchStmt:
				if n.Tok == token.GOTO {
					f.jumps[bodyOf(enclosing(stack))] = true
				}
			case *ast.AssignStmt:
				note(f.changes, n.Lhs...)
			case *ast.IncDecStmt:
				note(f.changes, n.X)
			case *ast.RangeStmt:
				note(f.changes, n.Key, n.Value)
			case *ast.UnaryExpr:
				if n.Op == token.AND {
					note(f.escapes, n.X)
				}
			case *ast.SliceExpr:
				if check.Is[*types.Array](pkg.TypeOf(n.X)) {
					note(f.escapes, n.X)
				}
			case *ast.SelectorExpr:
				if s := pkg.Info.Selections[n]; s != nil && s.Kind() == types.MethodVal && wantsPointer(s) && !check.Is[*types.Pointer](s.Recv()) {
					note(f.escapes, n.X)
				}
			}
			return true
		})
	}
	return f
}

func wantsPointer(method *types.Selection) bool {
	return check.Is[*types.Pointer](method.Obj().(*types.Func).Signature().Recv().Type())
}

func enclosing(stack []ast.Node) ast.Node {
	for _, n := range slices.Backward(stack) {
		if bodyOf(n) != nil {
			return n
		}
	}
	return nil
}

func bodyOf(function ast.Node) *ast.BlockStmt {
	switch function := function.(type) {
	case *ast.FuncDecl:
		return function.Body
	case *ast.FuncLit:
		return function.Body
	}
	return nil
}

// owner returns the variable in whose own memory e lies, or nil.
func owner(pkg *check.Package, e ast.Expr) *types.Var {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		v, _ := pkg.Info.Uses[e].(*types.Var)
		return v
	case *ast.SelectorExpr:
		if s := pkg.Info.Selections[e]; s != nil && !s.Indirect() {
			return owner(pkg, e.X)
		}
	case *ast.IndexExpr:
		if check.Is[*types.Array](pkg.TypeOf(e.X)) {
			return owner(pkg, e.X)
		}
	}
	return nil
}
