package lower

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/skein/skein/internal/dialect/check"
	"github.com/skein/skein/internal/dialect/library"
)

func (l *lowerer) call(e *ast.CallExpr) []value {
	if name := l.Builtin(e); name != "" {
		return l.builtin(name, e)
	}
	l.hoist(append([]ast.Expr{e.Fun}, e.Args...)...)
	signature := l.TypeOf(e.Fun).Underlying().(*types.Signature)
	selector, _ := ast.Unparen(e.Fun).(*ast.SelectorExpr)
	switch selection, function := l.Info.Selections[selector], l.Callee(e); {
	case selection != nil && selection.Kind() == types.MethodVal:
		receiver := l.receiver(l.operand(selector.X), selection, selector.Sel.Pos())
		return l.callMethod(selection, receiver, l.arguments(e, signature), selector.Sel.Pos())
	case selection == nil && function != nil:
		return l.callFunction(function, signature, l.arguments(e, signature), e.Lparen)
	}
	function, arguments := l.pin(l.operand(e.Fun)), l.arguments(e, signature)
	l.mark(e.Lparen)
	l.site = -1
	return l.emitCall(function.text, list(arguments), check.Parts(signature.Results()))
}

// spread returns a hoisted call's arguments, which may be the results of one call.
func (l *lowerer) spread(e *ast.CallExpr) []value {
	if len(e.Args) == 1 {
		if results, ok := l.Info.TypeOf(e.Args[0]).(*types.Tuple); ok {
			return l.operands(e.Args, results.Len())
		}
	}
	return l.operands(e.Args, len(e.Args))
}

// arguments returns one value for each parameter. At run time a variadic parameter is a slice like any other.
func (l *lowerer) arguments(e *ast.CallExpr, signature *types.Signature) []value {
	given, parameters := l.spread(e), check.Parts(signature.Params())
	if last := len(parameters) - 1; signature.Variadic() && !e.Ellipsis.IsValid() {
		packed := l.zero(parameters[last])
		if rest := given[last:]; len(rest) > 0 {
			for i := range rest {
				rest[i].text = fmt.Sprintf("%d: %s", i, l.assignable(rest[i], elementType(packed.typ)).text)
			}
			packed = l.compute(packed.typ, "%s{%s}", l.typeName(packed.typ), list(rest))
		}
		given = append(given[:last], packed)
	}
	for i := range given {
		given[i] = l.assignable(given[i], parameters[i])
	}
	return given
}

func (l *lowerer) emitCall(function, arguments string, results []types.Type) []value {
	text := function + "(" + arguments + ")"
	if len(results) == 1 && check.Is[*types.Signature](results[0]) {
		// Without brackets, yaegi replaces the target with a function that cannot be stored over.
		text = "(" + text + ")"
	}
	values := make([]value, len(results))
	for i, t := range results {
		values[i] = l.temporary(t)
	}
	l.assign(values, text)
	return values
}

// runtime calls a function of package rt.
func (l *lowerer) runtime(name string, results []types.Type, arguments ...value) []value {
	return l.emitCall(l.native("rt."+name, nil), list(arguments), results)
}

func (l *lowerer) withSite(arguments []value) string {
	l.site = -1
	return list(append([]value{{text: "site"}}, arguments...))
}

func (l *lowerer) callOwn(function *types.Func, arguments []value) []value {
	if results, ok := l.inline(function, arguments); ok {
		return results
	}
	return l.emitCall(l.function(function), l.withSite(arguments), check.Parts(function.Signature().Results()))
}

func (l *lowerer) callFunction(function *types.Func, signature *types.Signature, arguments []value, pos token.Pos) []value {
	if !library.IsImported(function) {
		return l.callOwn(function, arguments)
	}
	name := library.Name(function)
	if mayPanic(name) {
		l.mark(pos)
	}
	text := list(arguments)
	if signature.Variadic() && library.Generic(name) == nil {
		text += "..."
	}
	if slices.ContainsFunc(arguments, func(v value) bool { return check.Is[*types.Signature](v.typ) }) {
		l.site = -1 // it calls back
	}
	return l.emitCall(l.native(name, signature), text, check.Parts(signature.Results()))
}

// mayPanic errs towards yes. It is no only where leaving the mark out saves time in ordinary loops.
func mayPanic(name string) bool {
	pkg, member, _ := strings.Cut(name, ".")
	switch pkg {
	case "host", "math":
		return false
	case "strings":
		return strings.HasSuffix(member, "Func") || slices.Contains([]string{"Repeat", "NewReplacer", "Map", "Builder.Grow"}, member)
	}
	return !slices.Contains([]string{"fmt.Sprintf", "fmt.Sprint", "strconv.Itoa", "utf8.RuneStart", "unicode.IsSpace"}, name)
}

// receiver follows a method's path of embedded fields, and takes the address or the target that it needs.
func (l *lowerer) receiver(v value, method *types.Selection, pos token.Pos) value {
	path := method.Index()
	v = l.fields(v, path[:len(path)-1], pos)
	switch isPointer := check.Is[*types.Pointer](v.typ); {
	case wantsPointer(method) && !isPointer:
		return l.address(v)
	case !wantsPointer(method) && isPointer:
		return l.dereference(v, pos)
	case isPointer && library.IsImported(method.Obj()):
		l.mark(pos)
	}
	return v
}

func (l *lowerer) callMethod(method *types.Selection, receiver value, arguments []value, pos token.Pos) []value {
	function := method.Obj().(*types.Func)
	declared := function.Signature()
	arguments = append([]value{receiver}, arguments...)
	in, out := check.Parts(declared.Params()), check.Parts(declared.Results())
	isDynamic := types.IsInterface(receiver.typ)
	if l.trace && (isDynamic || strings.HasPrefix(library.Name(function), "host.Host.")) {
		l.emit("%s(%s, %s)", l.native(Observe, nil), receiver.text, l.constant(stringType, constant.MakeString(l.line(pos))).text)
	}
	if !isDynamic {
		return l.callFunction(function, check.Signature(append([]types.Type{receiver.typ}, in...), out, declared.Variadic()), arguments, pos)
	}
	l.mark(pos)
	signature := check.Signature(append([]types.Type{types.NewPointer(siteType), anyType}, in...), out, false)
	return l.emitCall(l.native(Invoke+function.Name(), signature), l.withSite(arguments), out)
}

func (l *lowerer) functionValue(function *types.Func, t types.Type, pos token.Pos) value {
	signature := t.(*types.Signature)
	if library.IsImported(function) && !signature.Variadic() && !slices.ContainsFunc(check.Parts(signature), IsOwn) {
		return l.compute(t, "%s", l.native(library.Name(function), signature))
	}
	return l.closure(t, func(parameters []value) { l.finish(l.callFunction(function, signature, parameters, pos)) })
}

func (l *lowerer) methodValue(e *ast.SelectorExpr, method *types.Selection) value {
	pos := e.Sel.Pos()
	if method.Kind() == types.MethodExpr {
		return l.closure(l.TypeOf(e), func(parameters []value) {
			l.finish(l.callMethod(method, l.receiver(parameters[0], method, pos), parameters[1:], pos))
		})
	}
	receiver := l.receiver(l.operand(e.X), method, pos)
	if types.IsInterface(receiver.typ) {
		l.mark(pos)
		l.runtime("NotNil", nil, receiver)
	}
	bound := types.NewVar(pos, l.Types, "", receiver.typ)
	l.escapes[bound] = true
	l.define(bound, receiver)
	return l.closure(l.TypeOf(e), func(parameters []value) {
		l.finish(l.callMethod(method, l.variable(bound), parameters, pos))
	})
}

func (l *lowerer) builtin(name string, e *ast.CallExpr) []value {
	l.hoist(e.Args...)
	t := l.TypeOf(e)
	switch name {
	case "new":
		if l.Info.Types[e.Args[0]].IsType() {
			return []value{l.allocated(l.zero(elementType(t)), t)}
		}
		return []value{l.allocated(l.operand(e.Args[0]), t)}
	case "make":
		sizes := append([]value{{text: l.typeName(t)}}, l.operands(e.Args[1:], 1)...)
		l.mark(e.Pos())
		return []value{l.compute(t, "make(%s)", list(sizes))}
	}
	arguments := l.spread(e)
	switch name {
	case "len", "cap":
		return []value{l.length(name, arguments[0])}
	case "append":
		return []value{l.append(arguments[0], arguments[1:], e.Ellipsis.IsValid())}
	case "copy":
		return []value{l.compute(intType, "copy(%s, %s)", arguments[0].text, l.variableOf(arguments[1]).text)}
	case "min", "max":
		return []value{l.extreme(name, arguments, t, e.Pos())}
	case "delete":
		l.emit("delete(%s, %s)", arguments[0].text, l.key(arguments[1], arguments[0].typ.Underlying().(*types.Map), e.Pos()).text)
		return nil
	case "clear":
		return l.runtime("Clear", nil, arguments[0])
	case "panic":
		l.mark(e.Pos())
		return l.runtime("Panic", nil, l.assignable(arguments[0], anyType))
	}
	panic(fmt.Sprintf("%s: cannot lower %s", l.line(e.Pos()), name))
}

// length is len or cap.
func (l *lowerer) length(name string, v value) value {
	t := v.typ
	if check.Is[*types.Pointer](t) {
		t = elementType(t)
	}
	if array, ok := t.Underlying().(*types.Array); ok {
		return l.compute(intType, "%s", l.integer(intType, array.Len()).text)
	}
	return l.compute(intType, "%s(%s)", name, l.variableOf(v).text)
}

func (l *lowerer) append(slice value, added []value, spread bool) value {
	switch {
	case len(added) == 0:
		return l.pin(slice)
	case spread:
		return l.compute(slice.typ, "append(%s, %s...)", slice.text, l.conversion(added[0], slice.typ, token.NoPos).text)
	}
	for i := range added {
		// Given exactly the element's type, yaegi cannot mistake it for a slice to spread.
		if added[i] = l.convert(added[i], elementType(slice.typ)); i > 0 {
			added[i] = l.pin(added[i]) // it may lie in the room that is being filled
		}
	}
	return l.compute(slice.typ, "append(%s, %s)", slice.text, list(added))
}

func (l *lowerer) extreme(name string, arguments []value, t types.Type, pos token.Pos) value {
	if isBasic(t, types.IsFloat) {
		best := l.conversion(arguments[0], floatType, pos)
		for _, v := range arguments[1:] {
			best = l.runtime("M"+name[1:], []types.Type{floatType}, best, l.conversion(v, floatType, pos))[0]
		}
		return l.pin(l.conversion(best, t, pos))
	}
	better := token.LSS
	if name == "max" {
		better = token.GTR
	}
	best := l.compute(t, "%s", arguments[0].text)
	for _, v := range arguments[1:] {
		next := l.newLabel()
		l.jumpIf(l.binary(better, v, best, boolType, pos), false, next)
		l.assign([]value{best}, v.text)
		l.place(next)
	}
	return best
}
