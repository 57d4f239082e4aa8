package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// breakable is a loop or a switch.
type breakable struct {
	name types.Object // its label, if it has one
	// next is where continue goes or, in a switch, fallthrough.
	end, next label
	isLoop    bool
}

func (l *lowerer) statements(list []ast.Stmt) {
	scope := l.enter()
	for _, s := range list {
		l.statement(s)
	}
	l.leave(scope)
}

func (l *lowerer) statement(s ast.Stmt) {
	scope := l.enter()
	switch s := s.(type) {
	case nil, *ast.EmptyStmt:
	case *ast.BlockStmt:
		l.statements(s.List)
	case *ast.ExprStmt:
		l.discard(l.call(ast.Unparen(s.X).(*ast.CallExpr)))
	case *ast.DeclStmt:
		l.declaration(s.Decl.(*ast.GenDecl))
	case *ast.AssignStmt:
		if s.Tok == token.ASSIGN || s.Tok == token.DEFINE {
			l.assignment(s.Lhs, s.Rhs)
		} else {
			l.update(s.Lhs[0], s.Tok-token.ADD_ASSIGN+token.ADD, s.Rhs[0], s.TokPos)
		}
	case *ast.IncDecStmt:
		l.update(s.X, s.Tok-token.INC+token.ADD, nil, s.TokPos)
	case *ast.ReturnStmt:
		l.returnStatement(s)
	case *ast.BranchStmt:
		l.jump(l.destination(s))
	case *ast.LabeledStmt:
		name := l.Info.Defs[s.Label]
		l.place(l.labelOf(name))
		l.nonNil = nil
		if !l.compound(s.Stmt, name) {
			l.statement(s.Stmt)
		}
	default:
		if !l.compound(s, nil) {
			panic(fmt.Sprintf("%s: cannot lower a %T", l.line(s.Pos()), s))
		}
	}
	l.release(&l.temporaries, scope.temporaries)
}

// discard spares a call that has just been made the variables for its results.
func (l *lowerer) discard(results []value) {
	if last := len(l.code) - 1; len(results) > 0 && l.code[last].targets != nil {
		for _, result := range results {
			result.slot.uses--
		}
		l.code[last].targets = nil
	}
}

// compound lowers a statement that has a scope of its own, and reports whether s is one.
func (l *lowerer) compound(s ast.Stmt, name types.Object) bool {
	scope, end := l.enter(), l.newLabel()
	switch s := s.(type) {
	case *ast.IfStmt:
		l.ifStatement(s, end)
	case *ast.ForStmt:
		l.forStatement(s, breakable{name, end, l.newLabel(), true})
	case *ast.RangeStmt:
		l.rangeStatement(s, breakable{name, end, l.newLabel(), true})
	case *ast.SwitchStmt:
		l.switchStatement(s, breakable{name: name, end: end})
	case *ast.TypeSwitchStmt:
		l.typeSwitch(s, breakable{name: name, end: end})
	default:
		return false
	}
	l.place(end)
	l.leave(scope)
	return true
}

func (l *lowerer) declaration(decl *ast.GenDecl) {
	if decl.Tok != token.VAR {
		return
	}
	for _, spec := range decl.Specs {
		spec := spec.(*ast.ValueSpec)
		var names []ast.Expr
		for _, name := range spec.Names {
			if names = append(names, name); spec.Values == nil {
				l.defineZero(l.Info.Defs[name].(*types.Var))
			}
		}
		if spec.Values != nil {
			l.assignment(names, spec.Values)
		}
	}
}

func (l *lowerer) labelOf(name types.Object) label {
	if l.labels[name] == 0 {
		l.labels[name] = l.newLabel()
	}
	return l.labels[name]
}

func (l *lowerer) destination(s *ast.BranchStmt) label {
	name := l.Info.Uses[s.Label]
	if s.Tok == token.GOTO {
		return l.labelOf(name)
	}
	for _, around := range slices.Backward(l.breakable) {
		switch {
		case name != nil && around.name != name:
		case s.Tok == token.BREAK:
			return around.end
		case around.isLoop || s.Tok == token.FALLTHROUGH:
			return around.next
		}
	}
	panic(fmt.Sprintf("%s: %s has nowhere to go", l.line(s.Pos()), s.Tok))
}

func (l *lowerer) within(around breakable, body []ast.Stmt) {
	factor := rareHeat
	if around.isLoop {
		if factor = 1; l.loops == 1 {
			factor = loopHeat
		}
	}
	l.breakable = append(l.breakable, around)
	l.heated(factor, func() { l.statements(body) })
	l.breakable = l.breakable[:len(l.breakable)-1]
}

func (l *lowerer) ifStatement(s *ast.IfStmt, end label) {
	l.statement(s.Init)
	otherwise := l.newLabel()
	l.branch(s.Cond, false, otherwise)
	if l.heated(armHeat(s), func() { l.statement(s.Body) }); s.Else != nil {
		l.jump(end)
	}
	l.place(otherwise)
	l.heated(evenHeat, func() { l.statement(s.Else) })
}

// clauses lowers a switch: test jumps if one of a clause's cases matches, and enter begins the clause.
func (l *lowerer) clauses(body *ast.BlockStmt, around breakable, test func(*ast.CaseClause, ast.Expr, label), enter func(*ast.CaseClause)) {
	starts, otherwise := make([]label, len(body.List)+1), around.end
	for i, s := range body.List {
		clause := s.(*ast.CaseClause)
		if starts[i] = l.newLabel(); clause.List == nil {
			otherwise = starts[i]
		}
		for _, e := range clause.List {
			scope := l.enter()
			test(clause, e, starts[i])
			l.forget(scope)
		}
	}
	l.jump(otherwise)
	for i, s := range body.List {
		scope := l.enter()
		l.place(starts[i])
		enter(s.(*ast.CaseClause))
		around.next = starts[i+1]
		l.within(around, s.(*ast.CaseClause).Body)
		l.jump(around.end)
		l.leave(scope)
	}
}

// held evaluates an expression that several instructions will read.
func (l *lowerer) held(e ast.Expr) value {
	v := l.pin(l.evaluate(e))
	l.place(l.newLabel()) // so that it cannot be retracted
	return v
}

func (l *lowerer) switchStatement(s *ast.SwitchStmt, around breakable) {
	l.statement(s.Init)
	test := func(_ *ast.CaseClause, e ast.Expr, start label) { l.branch(e, true, start) }
	if s.Tag != nil {
		tag := l.held(s.Tag)
		test = func(_ *ast.CaseClause, e ast.Expr, start label) {
			scope := l.enter()
			l.jumpIf(l.binary(token.EQL, tag, l.evaluate(e), boolType, e.Pos()), true, start)
			l.leave(scope)
		}
	}
	l.clauses(s.Body, around, test, func(*ast.CaseClause) {})
}

func (l *lowerer) typeSwitch(s *ast.TypeSwitchStmt, around breakable) {
	l.statement(s.Init)
	var guard ast.Expr
	if assign, ok := s.Assign.(*ast.AssignStmt); ok {
		guard = assign.Rhs[0]
	} else {
		guard = s.Assign.(*ast.ExprStmt).X
	}
	x := l.held(ast.Unparen(guard).(*ast.TypeAssertExpr).X)
	narrowed := map[*ast.CaseClause]value{}
	l.clauses(s.Body, around, func(clause *ast.CaseClause, e ast.Expr, start label) {
		if l.Info.Types[e].IsNil() {
			l.jumpIf(l.binary(token.EQL, x, l.operand(e), boolType, e.Pos()), true, start)
			return
		}
		result, ok := l.as(x, l.TypeOf(e))
		if l.jumpIf(ok, true, start); len(clause.List) == 1 {
			narrowed[clause] = result
		}
	}, func(clause *ast.CaseClause) {
		if v, ok := l.Info.Implicits[clause].(*types.Var); ok {
			initial, isNarrowed := narrowed[clause]
			if !isNarrowed {
				initial = x
			}
			l.define(v, initial)
		}
	})
}
