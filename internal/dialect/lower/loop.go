package lower

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/skein/skein/internal/dialect/check"
	"github.com/skein/skein/internal/dialect/library"
)

func (l *lowerer) forStatement(s *ast.ForStmt, around breakable) {
	l.statement(s.Init)
	top := l.newLabel()
	l.loops++
	if escaping := l.escaping(s.Init); len(escaping) > 0 {
		l.forWithCopies(s, escaping, top, around)
	} else {
		l.place(top)
		l.forBody(s, around)
		l.statement(s.Post)
	}
	l.jump(top)
	l.loops--
}

func (l *lowerer) forBody(s *ast.ForStmt, around breakable) {
	if s.Cond != nil {
		l.branch(s.Cond, false, around.end)
	}
	l.within(around, s.Body.List)
	l.place(around.next)
}

// escaping returns the variables of a loop's init statement for which it shows that each iteration has its own.
func (l *lowerer) escaping(init ast.Stmt) []*types.Var {
	var all []*types.Var
	if assign, ok := init.(*ast.AssignStmt); ok && assign.Tok == token.DEFINE {
		for _, name := range assign.Lhs {
			if v, ok := l.Info.Defs[name.(*ast.Ident)].(*types.Var); ok && l.escapes[v] {
				all = append(all, v)
			}
		}
	}
	return all
}

// forWithCopies reaches each variable through a pointer, which moves to a copy before the post statement.
func (l *lowerer) forWithCopies(s *ast.ForStmt, escaping []*types.Var, top label, around breakable) {
	current := make([]value, len(escaping))
	for i, v := range escaping {
		current[i] = l.address(l.variable(v))
	}
	// A closure keeps the pointer that it saw, since each declaration makes a new variable.
	expose := func() {
		for i, v := range escaping {
			pointer := types.NewVar(v.Pos(), l.Types, "", current[i].typ)
			l.escapes[pointer] = true
			l.define(pointer, current[i])
			l.variables[v] = value{text: "*" + l.variable(pointer).text, typ: v.Type()}
		}
	}
	l.place(top)
	expose()
	l.forBody(s, around)
	for i, v := range escaping {
		l.assign(current[i:i+1], l.allocated(l.variable(v), current[i].typ).text)
	}
	expose()
	l.statement(s.Post)
}

// iteration starts an iteration of a range: it leaves for the end if there is none, and returns its values.
type iteration func(end label) (key, element value)

func (l *lowerer) rangeStatement(s *ast.RangeStmt, around breakable) {
	next, advance := l.iterator(s)
	top := l.newLabel()
	l.loops++
	l.place(top)
	scope := l.enter()
	key, element := next(around.end)
	var names []ast.Expr
	var values []value
	for i, name := range []ast.Expr{s.Key, s.Value} {
		given := []value{key, element}[i]
		ident, _ := name.(*ast.Ident)
		v, defines := l.Info.Defs[ident].(*types.Var)
		switch {
		case name == nil, ident != nil && ident.Name == "_":
		case defines && given.slot != nil && !l.changes[v] && !l.escapes[v]:
			// The loop's own variable changes only between iterations, so the body can read that.
			l.bind(v, value{text: given.text})
		default:
			names, values = append(names, name), append(values, given)
		}
	}
	if len(names) > 0 {
		l.place(l.newLabel()) // the values cannot be retracted
		l.hoist(names...)
		l.putAll(l.targets(names), values)
	}
	l.within(around, s.Body.List)
	l.place(around.next)
	l.leave(scope)
	advance()
	l.jump(top)
	l.loops--
}

// iterator prepares a range, and returns what to write before and after its body.
func (l *lowerer) iterator(s *ast.RangeStmt) (iteration, func()) {
	t, callee := l.TypeOf(s.X), l.ImportedCallee(s.X)
	switch {
	case library.IsMapSequence(callee):
		entries := l.entries(l.evaluate(ast.Unparen(s.X).(*ast.CallExpr).Args[0]))
		if callee == "maps.Values" {
			entries = onlyElements(entries)
		}
		return entries, func() {}
	case library.IsSliceSequence(callee):
		return l.sliceSequence(callee, l.held(ast.Unparen(s.X).(*ast.CallExpr).Args[0]))
	case library.IsSequence(callee):
		parts := []types.Type{types.NewSlice(types.Unalias(t).(*types.Named).TypeArgs().At(0))}
		collect := l.native("slices.Collect", check.Signature([]types.Type{t}, parts, false))
		return l.sliceSequence("slices.Values", l.emitCall(collect, l.evaluate(s.X).text, parts)[0])
	case check.Is[*types.Map](t):
		return l.entries(l.evaluate(s.X)), func() {}
	case isBasic(t, types.IsInteger):
		return l.counting(l.held(s.X), func(i value) value { return i })
	case isBasic(t, types.IsString):
		return l.runes(l.held(s.X))
	}
	x := l.evaluate(s.X)
	if name, ok := s.Value.(*ast.Ident); s.Value != nil && (!ok || name.Name != "_") {
		x = l.pin(x)
		return l.counting(l.length("len", x), func(i value) value { return element(l.throughPointer(x, s.X.Pos()), i) })
	}
	return l.counting(l.length("len", x), func(i value) value { return i })
}

// onlyElements gives an iteration's element to the loop's first variable.
func onlyElements(next iteration) iteration {
	return func(end label) (value, value) {
		_, element := next(end)
		return element, element
	}
}

// sliceSequence ranges over what slices.All, slices.Values or slices.Backward gives.
func (l *lowerer) sliceSequence(callee string, slice value) (iteration, func()) {
	if callee == "slices.Backward" {
		i := l.length("len", slice)
		return func(end label) (value, value) {
			l.below(l.integer(intType, 0), i, end)
			l.emit("%s--", i.text)
			return i, element(slice, i)
		}, func() {}
	}
	next, advance := l.counting(l.length("len", slice), func(i value) value { return element(slice, i) })
	if callee == "slices.Values" {
		next = onlyElements(next)
	}
	return next, advance
}

func (l *lowerer) counting(limit value, at func(i value) value) (iteration, func()) {
	i := l.compute(limit.typ, "%s", l.integer(limit.typ, 0).text)
	return func(end label) (value, value) {
		l.below(i, limit, end)
		return i, at(i)
	}, func() { l.emit("%s++", i.text) }
}

func (l *lowerer) below(i, limit value, otherwise label) {
	scope := l.enter()
	l.jumpIf(l.binary(token.GEQ, i, limit, boolType, token.NoPos), true, otherwise)
	l.leave(scope)
}

func (l *lowerer) runes(text value) (iteration, func()) {
	text = l.conversion(text, stringType, token.NoPos)
	limit, i := l.length("len", text), l.compute(intType, "%s", l.integer(intType, 0).text)
	decoded := []value{l.temporary(runeType), l.temporary(intType)}
	return func(end label) (value, value) {
		l.below(i, limit, end)
		l.assign(decoded, l.native("rt.RuneAt", nil)+"("+text.text+", "+i.text+")")
		return i, decoded[0]
	}, func() { l.assign([]value{i}, decoded[1].text) }
}

func (l *lowerer) entries(m value) iteration {
	t := m.typ.Underlying().(*types.Map)
	cursor := l.runtime("Range", []types.Type{anyType}, m)[0]
	key, element := l.temporary(t.Key()), l.temporary(t.Elem())
	return func(end label) (value, value) {
		l.jumpIf(l.runtime("Next", []types.Type{boolType}, cursor, addressOfSlot(key), addressOfSlot(element))[0], false, end)
		return key, element
	}
}
