package lower

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/skein/skein/internal/dialect/check"
)

// Most of the cost of a call is the allocation of its frame. The entry point's
// frame is allocated once a run, so a function that is likely to be called
// several times a run is cheaper written into it. Heat is that estimate: the times
// that the code being lowered runs for each run. It is zero in any other frame.
const (
	// loopHeat multiplies heat in the outermost loop, which is the turns of a run.
	loopHeat = 10
	// evenHeat multiplies heat in an arm that is as likely as not, and rareHeat in
	// one that tests for a particular value or limit, or ends in a return.
	evenHeat = 0.4
	rareHeat = 0.05
	// inlineHeat is the least that is worth inlining.
	inlineHeat = 2
	// inlinedBytes bounds the source written into the entry point, and with it the memory of a parked run.
	inlinedBytes = 24 << 10
)

// heated lowers code that runs factor times as often as what is around it.
func (l *lowerer) heated(factor float64, write func()) {
	outer := l.heat
	l.heat *= factor
	write()
	l.heat = outer
}

func armHeat(s *ast.IfStmt) float64 {
	if returns(s.Body) {
		return rareHeat
	}
	if test, ok := ast.Unparen(s.Cond).(*ast.BinaryExpr); ok && (test.Op != token.GTR || types.ExprString(test.Y) != "0") {
		return rareHeat
	}
	return evenHeat
}

func returns(block *ast.BlockStmt) bool {
	if len(block.List) == 0 {
		return false
	}
	_, ok := block.List[len(block.List)-1].(*ast.ReturnStmt)
	return ok
}

// inline lowers a call in place if that is likely to pay, and reports whether it did.
func (l *lowerer) inline(function *types.Func, arguments []value) ([]value, bool) {
	body := l.bodies[function].Body
	size := int(body.End() - body.Pos())
	if l.heat < inlineHeat || l.inlined+size > inlinedBytes {
		return nil, false
	}
	for a := l.activation; a != nil; a = a.caller {
		if a.body == body {
			return nil, false
		}
	}
	l.inlined += size
	scope := l.enter()
	for i, v := range inputs(function.Signature()) {
		// The caller's own constant variable can serve as it is.
		if given := arguments[i]; given.stable && given.slot != nil && !given.slot.isTemporary &&
			!l.changes[v] && !l.escapes[v] && types.Identical(given.typ, v.Type()) {
			l.bind(v, given)
		} else {
			l.define(v, given)
		}
	}
	a := &activation{caller: l.activation, body: body, exit: l.newLabel()}
	for _, t := range check.Parts(function.Signature().Results()) {
		result := l.temporary(t)
		result.slot.uses++
		a.outputs = append(a.outputs, result)
	}
	l.activate(a, function.Signature())
	l.place(a.exit)
	l.release(&l.locals, scope.locals)
	l.forget(scope)
	return a.outputs, true
}
