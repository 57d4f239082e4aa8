package lower

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"github.com/skein/skein/internal/dialect/check"
)

func isBasic(t types.Type, info types.BasicInfo) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&info != 0
}

func isLogical(e ast.Node) bool {
	binary, ok := e.(*ast.BinaryExpr)
	return ok && (binary.Op == token.LAND || binary.Op == token.LOR)
}

// hoist makes the calls in some expressions, in order. Like the compiler's
// code, ours reads variables only afterwards; so what is left has no effects,
// and an operand may be read as late as the instruction that uses it.
func (l *lowerer) hoist(all ...ast.Expr) {
	var ordered []ast.Expr
	for _, root := range all {
		if root == nil {
			continue
		}
		ast.Inspect(root, func(n ast.Node) bool {
			e, _ := n.(ast.Expr)
			if _, isClosure := n.(*ast.FuncLit); isClosure || l.Info.Types[e].Value != nil || l.Info.Types[e].IsType() {
				return false
			}
			if call, ok := n.(*ast.CallExpr); ok && !l.Info.Types[call.Fun].IsType() || isLogical(n) {
				ordered = append(ordered, e)
				return false
			}
			return true
		})
	}
	for _, e := range ordered {
		if call, ok := e.(*ast.CallExpr); ok {
			l.hoisted[e] = l.call(call)
		} else {
			l.hoisted[e] = []value{l.logical(e)}
		}
	}
}

// evaluate lowers an expression that stands alone.
func (l *lowerer) evaluate(e ast.Expr) value {
	l.hoist(e)
	return l.operand(e)
}

// values lowers a list of expressions that gives n values.
func (l *lowerer) values(all []ast.Expr, n int) []value {
	l.hoist(all...)
	return l.operands(all, n)
}

// operands is values for expressions that have been hoisted.
func (l *lowerer) operands(all []ast.Expr, n int) []value {
	if len(all) == 1 && n > 1 {
		switch e := ast.Unparen(all[0]).(type) {
		case *ast.CallExpr:
			return l.hoisted[e]
		case *ast.IndexExpr:
			return l.lookUp(e)
		case *ast.TypeAssertExpr:
			result, ok := l.as(l.operand(e.X), l.TypeOf(e.Type))
			return []value{result, ok}
		}
	}
	var values []value
	for _, e := range all {
		values = append(values, l.operand(e))
	}
	return values
}

// operand lowers an expression that has been hoisted.
func (l *lowerer) operand(e ast.Expr) value {
	t := l.TypeOf(e)
	if known := l.Info.Types[e]; known.Value != nil {
		return l.constant(t, known.Value)
	} else if known.IsNil() {
		return value{text: "nil", typ: types.Typ[types.UntypedNil], stable: true}
	}
	if _, isCall := e.(*ast.CallExpr); isCall && l.hoisted[e] != nil || isLogical(e) {
		return l.hoisted[e][0]
	}
	if name := check.Named(e); l.Info.Instances[name].Type != nil {
		return l.functionValue(l.Info.Uses[name].(*types.Func), l.Info.Instances[name].Type, e.Pos())
	}
	switch e := e.(type) {
	case *ast.ParenExpr:
		return l.operand(e.X)
	case *ast.Ident:
		return l.name(e)
	case *ast.SelectorExpr:
		return l.selector(e)
	case *ast.IndexExpr:
		return l.read(l.index(e, false))
	case *ast.SliceExpr:
		return l.slice(e)
	case *ast.StarExpr:
		return l.dereference(l.operand(e.X), e.Pos())
	case *ast.UnaryExpr:
		return l.unary(e)
	case *ast.BinaryExpr:
		return l.binary(e.Op, l.operand(e.X), l.operand(e.Y), t, e.OpPos)
	case *ast.CallExpr:
		return l.conversion(l.operand(e.Args[0]), t, e.Pos())
	case *ast.CompositeLit:
		return l.composite(e, t)
	case *ast.TypeAssertExpr:
		x, result := l.operand(e.X), l.temporary(t)
		l.mark(e.Lparen)
		l.runtime("Assert", nil, l.descriptor(t), x, addressOfSlot(result))
		return result
	case *ast.FuncLit:
		return l.closure(t, func(parameters []value) { l.standalone(t.(*types.Signature), e.Body, parameters) })
	}
	panic(fmt.Sprintf("%s: cannot lower a %T", l.line(e.Pos()), e))
}

func (l *lowerer) name(e *ast.Ident) value {
	if function, ok := l.Info.Uses[e].(*types.Func); ok {
		return l.functionValue(function, function.Type(), e.Pos())
	}
	return l.variable(l.Info.ObjectOf(e).(*types.Var))
}

func (l *lowerer) selector(e *ast.SelectorExpr) value {
	selection := l.Info.Selections[e]
	switch {
	case selection == nil:
		return l.name(e.Sel)
	case selection.Kind() == types.FieldVal:
		return l.fields(l.operand(e.X), selection.Index(), e.Sel.Pos())
	}
	return l.methodValue(e, selection)
}

// FieldName returns what a struct's field is called at run time, where
// reflection can store only into exported ones.
func FieldName(fields *types.Struct, i int) string {
	if fields.Field(i).Exported() {
		return fields.Field(i).Name()
	}
	return fmt.Sprint("Xꞏ", i)
}

func (l *lowerer) fields(v value, path []int, pos token.Pos) value {
	for _, i := range path {
		t := v.typ.Underlying()
		if pointer, ok := t.(*types.Pointer); ok {
			l.markDereference(v, pos)
			t = pointer.Elem().Underlying()
		}
		fields := t.(*types.Struct)
		v = value{text: v.base() + "." + FieldName(fields, i), typ: fields.Field(i).Type()}
	}
	return v
}

func (l *lowerer) dereference(pointer value, pos token.Pos) value {
	l.markDereference(pointer, pos)
	return value{text: "*" + pointer.text, typ: pointer.typ.Underlying().(*types.Pointer).Elem()}
}

func (l *lowerer) address(of value) value {
	return l.compute(types.NewPointer(of.typ), "&%s", of.base())
}

// addressOfSlot lends a temporary to a function of package rt, which stores into it and keeps nothing.
func addressOfSlot(v value) value {
	v.slot.uses++
	return value{text: "&" + v.text}
}

// throughPointer returns the array that v points to, or v if it is no pointer.
func (l *lowerer) throughPointer(v value, pos token.Pos) value {
	if check.Is[*types.Pointer](v.typ) {
		return l.dereference(v, pos)
	}
	return v
}

func elementType(t types.Type) types.Type {
	if container, ok := t.Underlying().(interface{ Elem() types.Type }); ok {
		return container.Elem()
	}
	return types.Typ[types.Uint8]
}

func element(container, index value) value {
	return value{text: container.base() + "[" + index.text + "]", typ: elementType(container.typ)}
}

// variableOf returns v in a form that yaegi will not try to fold.
func (l *lowerer) variableOf(v value) value {
	if v.constant {
		return l.compute(v.typ, "%s", v.text)
	}
	return v
}

func (l *lowerer) lookUp(e *ast.IndexExpr) []value {
	entry := l.index(e, false)
	// On a miss, yaegi leaves the variable as it was.
	results := []value{l.compute(entry.typ, "%s", l.zero(entry.typ).text), l.temporary(boolType)}
	l.assign(results, entry.text)
	return results
}

func (l *lowerer) slice(e *ast.SliceExpr) value {
	x := l.variableOf(l.throughPointer(l.operand(e.X), e.Lbrack))
	bounds := l.integer(intType, 0).text
	if e.Low != nil {
		bounds = l.operand(e.Low).text
	}
	if bounds += ":"; e.High != nil {
		bounds += l.operand(e.High).text
	}
	if e.Max != nil {
		bounds += ":" + l.operand(e.Max).text
	}
	l.mark(e.Lbrack)
	return l.compute(l.TypeOf(e), "%s[%s]", x.base(), bounds)
}

func (l *lowerer) unary(e *ast.UnaryExpr) value {
	if literal, ok := ast.Unparen(e.X).(*ast.CompositeLit); ok && e.Op == token.AND {
		return l.composite(literal, l.TypeOf(e))
	}
	switch x := l.operand(e.X); e.Op {
	case token.AND:
		return l.address(x)
	case token.ADD:
		return x
	default:
		return l.compute(l.TypeOf(e), "%s%s", e.Op, l.variableOf(x).text)
	}
}

func isComparison(op token.Token) bool { return op.Precedence() == token.EQL.Precedence() }

// binary applies any operator but && and ||.
func (l *lowerer) binary(op token.Token, x, y value, t types.Type, pos token.Pos) value {
	if isComparison(op) {
		x, y = l.comparable(x, y, pos)
	} else {
		y = l.rightOperand(op, x, y, pos)
	}
	if y.constant {
		x = l.variableOf(x)
	}
	return l.compute(t, "%s %s %s", x.text, op, y.text)
}

// rightOperand prepares for the panics of division and shifts.
func (l *lowerer) rightOperand(op token.Token, x, y value, pos token.Pos) value {
	switch {
	case op == token.SHL || op == token.SHR:
		if !y.constant && !isBasic(y.typ, types.IsUnsigned) {
			l.mark(pos)
			l.runtime("Shift", nil, l.conversion(y, types.Typ[types.Int64], pos))
		}
		return l.conversion(l.variableOf(y), types.Typ[types.Uint64], pos)
	case (op == token.QUO || op == token.REM) && !y.constant && isBasic(x.typ, types.IsInteger):
		l.mark(pos)
	}
	return y
}

// comparable brings the operands of a comparison to one type, with nil on the right.
func (l *lowerer) comparable(x, y value, pos token.Pos) (value, value) {
	switch {
	case isNil(x):
		return y, x
	case isNil(y):
		return x, y
	}
	common := x.typ
	if !types.AssignableTo(y.typ, common) {
		common = y.typ
	}
	if isBasic(x.typ, types.IsBoolean) && isBasic(y.typ, types.IsBoolean) {
		return x, y
	}
	if !check.Every(common, func(t types.Type) bool { return !types.IsInterface(t) }) {
		l.mark(pos)
	}
	return l.convert(x, common), l.convert(y, common)
}

func isNil(v value) bool { return v.typ == types.Typ[types.UntypedNil] }

func (l *lowerer) logical(e ast.Expr) value {
	result, end := l.temporary(l.TypeOf(e)), l.newLabel()
	l.assign([]value{result}, l.constant(boolType, constant.MakeBool(false)).text)
	l.branch(e, false, end)
	l.assign([]value{result}, l.constant(boolType, constant.MakeBool(true)).text)
	l.place(end)
	return result
}

// branch jumps if a condition comes out as want.
func (l *lowerer) branch(condition ast.Expr, want bool, to label) {
	condition = ast.Unparen(condition)
	if known := l.Info.Types[condition].Value; known != nil {
		if constant.BoolVal(known) == want {
			l.jump(to)
		}
		return
	}
	if not, ok := condition.(*ast.UnaryExpr); ok {
		l.branch(not.X, !want, to)
		return
	}
	scope := l.enter()
	if !isLogical(condition) {
		l.jumpIf(l.evaluate(condition), want, to)
		l.release(&l.temporaries, scope.temporaries)
		return
	}
	both := condition.(*ast.BinaryExpr)
	decisive, skip := both.Op == token.LOR, to
	if decisive != want {
		skip = l.newLabel()
	}
	l.branch(both.X, decisive, skip)
	scope = l.enter()
	l.branch(both.Y, want, to)
	if l.forget(scope); skip != to {
		l.place(skip)
	}
}

// composite lowers a literal of type t or, if t is a pointer, the address of one.
func (l *lowerer) composite(e *ast.CompositeLit, t types.Type) value {
	pointer, isPointer := t.Underlying().(*types.Pointer)
	literal := t
	if isPointer {
		literal = pointer.Elem()
	}
	var parts []value
	i := 0
	for _, part := range e.Elts {
		if text := l.compositePart(part, &i, literal.Underlying()); text != "" {
			parts = append(parts, value{text: text})
		}
		i++
	}
	isStruct := check.Is[*types.Struct](literal)
	result := l.zero(literal)
	switch text := l.typeName(literal) + "{" + list(parts) + "}"; {
	case isPointer && isStruct && len(parts) > 0:
		return l.compute(t, "&%s", text)
	case len(parts) > 0 || !isStruct && !check.Is[*types.Array](literal):
		result = l.compute(literal, "%s", text)
	}
	if isPointer {
		return l.allocated(result, t)
	}
	return result
}

// allocated returns a pointer of type t to a new copy of v.
func (l *lowerer) allocated(v value, t types.Type) value {
	pointer := l.compute(t, "new(%s)", l.typeName(elementType(t)))
	if v.text != l.zero(elementType(t)).text {
		l.emit("*%s = %s", pointer.text, v.text)
	}
	return pointer
}

// compositePart lowers the part at index *i, unless its key moves that. Every
// part gets a key, or yaegi would try to infer its type.
func (l *lowerer) compositePart(part ast.Expr, i *int, literal types.Type) string {
	var key ast.Expr
	if pair, ok := part.(*ast.KeyValueExpr); ok {
		key, part = pair.Key, pair.Value
	}
	switch literal := literal.(type) {
	case *types.Struct:
		if key != nil {
			*i = slices.IndexFunc(slices.Collect(literal.Fields()), func(field *types.Var) bool { return field.Name() == key.(*ast.Ident).Name })
		}
		if v := l.assignable(l.operand(part), literal.Field(*i).Type()); literal.Field(*i).Name() != "_" {
			return FieldName(literal, *i) + ": " + v.text
		}
		return ""
	case *types.Map:
		return l.key(l.operand(key), literal, key.Pos()).text + ": " + l.entry(l.operand(part), literal.Elem()).text
	}
	if key != nil {
		index, _ := constant.Int64Val(constant.ToInt(l.Info.Types[key].Value))
		*i = int(index)
	}
	return fmt.Sprintf("%d: %s", *i, l.assignable(l.operand(part), elementType(literal)).text)
}
