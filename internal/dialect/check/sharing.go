package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/skein/skein/internal/dialect/library"
)

// sharing proves that nothing changes a package variable, which all runs of a
// version share. It follows each use outwards until what is left is a plain
// copy or a known way of reading. A local variable or parameter that is given
// part of a package variable is held to the same rule.
type sharing struct {
	*Package
	parents map[ast.Node]ast.Node
	uses    map[*types.Var][]*ast.Ident
	// origins gives, for each variable under the rule, the package variable that it may be part of.
	origins map[*types.Var]*types.Var
	queue   []*types.Var
	// sentinels are variables that hold an error with nothing in it to change.
	sentinels map[types.Object]bool
}

func (p *Package) refuseSharing() {
	s := sharing{
		Package: p, parents: map[ast.Node]ast.Node{}, uses: map[*types.Var][]*ast.Ident{},
		origins: map[*types.Var]*types.Var{}, sentinels: map[types.Object]bool{},
	}
	p.inspect(func(n, parent ast.Node) {
		s.parents[n] = parent
		if name, ok := n.(*ast.Ident); ok {
			if v, ok := p.Info.Uses[name].(*types.Var); ok {
				s.uses[v] = append(s.uses[v], name)
			}
		}
	})
	for _, initializer := range p.Info.InitOrder {
		s.sentinels[initializer.Lhs[0]] = s.isSentinel(initializer.Rhs)
	}
	for _, d := range p.declarations() {
		if v, ok := p.Info.Defs[d.name].(*types.Var); ok {
			s.hold(v, v)
		}
	}
	for i := 0; i < len(s.queue); i++ {
		origin := s.origins[s.queue[i]]
		for _, use := range s.uses[s.queue[i]] {
			if s.onlyReads(use, origin) {
				continue
			}
			advice := "make it a local variable or a function's result, or work on a copy"
			if Is[*types.Signature](origin.Type()) {
				advice = "declare it with func"
			}
			p.refuse(use.Pos(), "this could change the package variable %s, which all threads share; %s", origin.Name(), advice)
		}
	}
}

func (s *sharing) isSentinel(e ast.Expr) bool {
	if isPlain(s.TypeOf(e)) {
		return true
	}
	if callee := s.ImportedCallee(e); callee == "errors.New" || callee == "fmt.Errorf" {
		return !slices.ContainsFunc(ast.Unparen(e).(*ast.CallExpr).Args, func(arg ast.Expr) bool { return !s.isSentinel(arg) })
	}
	v, ok := s.Info.Uses[Named(e)].(*types.Var)
	return ok && !v.IsField() && (s.sentinels[v] || library.IsImported(v))
}

// hold puts a variable under the rule, and reports whether that is enough to keep origin safe.
func (s *sharing) hold(v, origin *types.Var) bool {
	if s.origins[v] == nil {
		s.origins[v] = origin
		s.queue = append(s.queue, v)
	}
	// A named result leaves its function with no use to see.
	return v.Kind() != types.ResultVar
}

func (s *sharing) holdName(e ast.Expr, origin *types.Var) bool {
	name, ok := e.(*ast.Ident)
	if e == nil || ok && name.Name == "_" {
		return true
	}
	v, ok := s.Info.ObjectOf(name).(*types.Var)
	return ok && (isPlain(v.Type()) || s.hold(v, origin))
}

// widen returns the expression around e that is still part of the same value or points into it, or nil.
func (s *sharing) widen(e ast.Expr) ast.Expr {
	switch parent := s.parents[e].(type) {
	case *ast.ParenExpr, *ast.StarExpr:
		return parent.(ast.Expr)
	case *ast.IndexExpr:
		if parent.X == e {
			return parent
		}
	case *ast.SliceExpr:
		if parent.X == e {
			return parent
		}
	case *ast.TypeAssertExpr:
		if parent.Type != nil {
			return parent
		}
	case *ast.UnaryExpr:
		if parent.Op == token.AND {
			return parent
		}
	case *ast.SelectorExpr:
		if s.Info.Selections[parent].Kind() == types.FieldVal {
			return parent
		}
	}
	return nil
}

func (s *sharing) onlyReads(use *ast.Ident, origin *types.Var) bool {
	var e ast.Expr = use
	for wider := s.widen(e); wider != nil; wider = s.widen(e) {
		e = wider
	}
	v, parent := s.Info.Uses[use].(*types.Var), s.parents[e]
	if isTarget(e, parent) {
		return e == use && v.Kind() != types.PackageVar
	}
	if e == use && s.sentinels[v] && types.IsInterface(v.Type()) {
		return true
	}
	if selector, ok := parent.(*ast.SelectorExpr); ok {
		return s.methodReads(s.Info.Selections[selector].Obj().(*types.Func), origin)
	}
	if isPlain(s.TypeOf(e)) {
		return true
	}
	switch parent := parent.(type) {
	case *ast.BinaryExpr:
		return true
	case *ast.RangeStmt:
		return s.holdName(parent.Key, origin) && s.holdName(parent.Value, origin)
	case *ast.AssignStmt:
		return s.holdName(parent.Lhs[indexOf(parent.Rhs, e)], origin)
	case *ast.ValueSpec:
		return s.holdName(parent.Names[indexOf(parent.Values, e)], origin)
	case *ast.CallExpr:
		return parent.Fun != e && s.callReads(parent, indexOf(parent.Args, e), origin)
	}
	return false
}

func indexOf(list []ast.Expr, e ast.Expr) int {
	i, _ := slices.BinarySearchFunc(list, e, func(a, b ast.Expr) int { return int(a.Pos() - b.Pos()) })
	return i
}

func (s *sharing) methodReads(method *types.Func, origin *types.Var) bool {
	receiver := method.Signature().Recv()
	switch name := library.Name(method); {
	case isPlain(receiver.Type()):
		return true
	case !library.IsImported(method):
		return !types.IsInterface(receiver.Type()) && s.hold(receiver, origin)
	case strings.HasPrefix(name, "regexp.Regexp."):
		// SubexpNames hands out the expression's own slice.
		return !slices.Contains([]string{"Longest", "UnmarshalText", "SubexpNames", "Copy"}, method.Name())
	case strings.HasPrefix(name, "time.Time."):
		return !Is[*types.Pointer](receiver.Type())
	default:
		return strings.HasPrefix(name, "strings.Replacer.")
	}
}

func (s *sharing) callReads(call *ast.CallExpr, i int, origin *types.Var) bool {
	// The elements of a flat table are plain, so whatever copies them shares nothing.
	table := s.TypeOf(call.Args[i]).Underlying()
	flat := (Is[*types.Slice](table) || Is[*types.Map](table)) && !slices.ContainsFunc(Parts(table), func(t types.Type) bool { return !isPlain(t) })
	switch s.Builtin(call) {
	case "len", "cap":
		return true
	case "append":
		return flat && i == 1 && call.Ellipsis.IsValid()
	case "copy":
		return flat && i == 1
	}
	callee := s.Callee(call)
	if callee == nil {
		return s.Info.Types[call.Fun].IsType() && isPlain(s.TypeOf(call))
	}
	if signature := callee.Signature(); !library.IsImported(callee) {
		selector, _ := ast.Unparen(call.Fun).(*ast.SelectorExpr)
		isStatic := selector == nil || s.Info.Selections[selector].Kind() == types.MethodVal && !types.IsInterface(signature.Recv().Type())
		isPacked := signature.Variadic() && i >= signature.Params().Len()-1 && !call.Ellipsis.IsValid()
		return isStatic && !isPacked && s.hold(signature.Params().At(i), origin)
	}
	switch name := library.Name(callee); name {
	case "json.Marshal", "json.MarshalIndent":
		return true
	case "fmt.Sprint", "fmt.Sprintf", "fmt.Sprintln", "fmt.Print", "fmt.Printf", "fmt.Println", "fmt.Fprint", "fmt.Fprintf", "fmt.Fprintln", "fmt.Errorf":
		// A table's own String method could change it.
		return flat && types.NewMethodSet(s.TypeOf(call.Args[i])).Len() == 0
	case "maps.Copy":
		return flat && i == 1
	case "slices.Concat":
		return flat
	default:
		return flat && slices.Contains(strings.Fields(readers), name)
	}
}

// readers neither change a slice or map that they are given nor return part of it.
const readers = `bytes.Contains bytes.Equal bytes.HasPrefix bytes.HasSuffix bytes.Index host.Surface.Only
	maps.Clone maps.Equal maps.Keys maps.Values slices.BinarySearch slices.BinarySearchFunc slices.Clone
	slices.Compare slices.Contains slices.ContainsFunc slices.Equal slices.EqualFunc slices.Index slices.IndexFunc
	slices.Max slices.MaxFunc slices.Min slices.MinFunc sort.SearchInts sort.SearchStrings strings.Join
	strings.NewReplacer`
