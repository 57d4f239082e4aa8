package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"github.com/skein/skein/internal/dialect/check"
)

// target is the left side of an assignment.
type target struct {
	value
	// defines is a variable that the assignment declares.
	defines *types.Var
	isBlank bool
	// inMap is the position of a map's entry, which is no place but an operation.
	inMap token.Pos
}

// target lowers a hoisted left side. If pinned, it stays the same place whatever is stored before it.
func (l *lowerer) target(e ast.Expr, pinned bool) target {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		if e.Name == "_" {
			return target{isBlank: true}
		}
		if v, ok := l.Info.Defs[e].(*types.Var); ok {
			return target{defines: v}
		}
	case *ast.IndexExpr:
		return l.index(e, pinned)
	case *ast.StarExpr:
		if pinned {
			return target{value: l.dereference(l.pin(l.operand(e.X)), e.Pos())}
		}
	case *ast.SelectorExpr:
		if selection := l.Info.Selections[e]; selection != nil && pinned {
			v := l.read(l.target(e.X, true))
			for _, i := range selection.Index() {
				if check.Is[*types.Pointer](v.typ) {
					v = l.pin(v)
				}
				v = l.fields(v, []int{i}, e.Sel.Pos())
			}
			return target{value: v}
		}
	}
	return target{value: l.operand(e)}
}

func (l *lowerer) index(e *ast.IndexExpr, pinned bool) target {
	keep := func(v value) value {
		if pinned {
			return l.pin(v)
		}
		return v
	}
	var container value
	if pinned && check.Is[*types.Array](l.TypeOf(e.X)) {
		container = l.read(l.target(e.X, true))
	} else {
		container = l.throughPointer(l.variableOf(keep(l.operand(e.X))), e.Lbrack)
	}
	index := l.operand(e.Index)
	if m, ok := container.typ.Underlying().(*types.Map); ok {
		return target{value: element(container, keep(l.key(index, m, e.Lbrack))), inMap: e.Lbrack}
	}
	l.mark(e.Lbrack)
	return target{value: element(container, keep(index))}
}

func (l *lowerer) key(v value, m *types.Map, pos token.Pos) value {
	if !check.Every(m.Key(), func(t types.Type) bool { return !types.IsInterface(t) }) {
		l.mark(pos) // it may not be hashable
	}
	return l.convert(v, m.Key())
}

// entry prepares a map's element. Were it a nil pointer's target, reflection would delete the key and not panic.
func (l *lowerer) entry(v value, t types.Type) value {
	if v = l.assignable(v, t); strings.HasPrefix(v.text, "*") {
		return l.pin(v)
	}
	return v
}

func (l *lowerer) read(from target) value {
	if from.inMap.IsValid() {
		return l.pin(from.value)
	}
	return from.value
}

func (l *lowerer) store(to, v value) { l.move(to, l.assignable(v, to.typ)) }

func (l *lowerer) put(to target, v value) {
	switch {
	case to.isBlank:
		l.pin(v) // to read it may panic
	case to.defines != nil:
		l.define(to.defines, v)
	case to.inMap.IsValid():
		v = l.entry(v, to.typ)
		l.mark(to.inMap)
		l.move(to.value, v)
	default:
		l.store(to.value, v)
	}
}

func (l *lowerer) assignment(left, right []ast.Expr) {
	l.hoist(append(left[:len(left):len(left)], right...)...)
	targets := l.targets(left)
	l.putAll(targets, l.operands(right, len(left)))
}

func (l *lowerer) targets(all []ast.Expr) []target {
	targets := make([]target, len(all))
	for i, e := range all {
		targets[i] = l.target(e, len(all) > 1)
	}
	return targets
}

// putAll stores values as if all at once.
func (l *lowerer) putAll(targets []target, values []value) {
	overwrites := false
	for i, to := range targets {
		if overwrites {
			values[i] = l.pin(values[i])
		}
		overwrites = overwrites || !to.isBlank && to.defines == nil
	}
	for i, to := range targets {
		l.put(to, values[i])
	}
}

// update is left op= right, with 1 for a right that is nil.
func (l *lowerer) update(left ast.Expr, op token.Token, right ast.Expr, pos token.Pos) {
	l.hoist(left, right)
	to := l.target(left, false)
	var y value
	if right == nil {
		y = l.integer(to.typ, 1)
	} else {
		y = l.operand(right)
	}
	if to.inMap.IsValid() {
		l.put(to, l.binary(op, l.read(to), y, to.typ, pos))
		return
	}
	l.emit("%s %s= %s", to.text, op, l.rightOperand(op, to.value, y, pos).text)
}
