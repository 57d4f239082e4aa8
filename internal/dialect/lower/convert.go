package lower

import (
	"go/token"
	"go/types"

	"github.com/skein/skein/internal/dialect/check"
	"github.com/skein/skein/internal/dialect/library"
)

// IsError reports whether t is an interface that is an error at run time. Any
// other that the library does not know is an empty interface then.
func IsError(t types.Type) bool {
	return types.IsInterface(t) && types.Implements(t, errorType.Underlying().(*types.Interface))
}

// isCompiled reports whether t is a named type that exists at run time.
func isCompiled(t types.Type) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && library.GoType(named) != nil
}

// assignable returns v in a form that a plain assignment can store as a t.
// Its type is t only if it is that at run time too.
func (l *lowerer) assignable(v value, t types.Type) value {
	switch {
	case isNil(v):
		return l.zero(t)
	case types.Identical(v.typ, t):
		return v
	case !types.IsInterface(t):
		return l.conversion(v, t, token.NoPos)
	case types.IsInterface(v.typ):
		if isCompiled(t) && !IsError(t) {
			v, _ = l.as(v, t) // such as io.Writer, which an empty interface does not fit
		}
		return v
	case !IsOwn(v.typ):
		return v
	case IsError(t):
		return l.runtime("BoxError", []types.Type{errorType}, l.descriptor(v.typ), v)[0]
	}
	return l.runtime("Box", []types.Type{anyType}, l.descriptor(v.typ), v)[0]
}

// convert returns v, which is assignable to t, as exactly a t.
func (l *lowerer) convert(v value, t types.Type) value {
	if v = l.assignable(v, t); types.Identical(v.typ, t) {
		return v
	}
	return l.compute(t, "%s", v.text)
}

// conversion is t(v).
func (l *lowerer) conversion(v value, t types.Type, pos token.Pos) value {
	switch {
	case isNil(v), types.IsInterface(t), types.Identical(v.typ, t):
		return l.convert(v, t)
	case types.Identical(v.typ.Underlying(), t.Underlying()) && !isCompiled(v.typ) && !isCompiled(t):
		v.typ = t
		return v
	case check.Is[*types.Slice](v.typ) && !isBasic(t, types.IsString) && !check.Is[*types.Slice](t):
		l.mark(pos) // to an array, which may be longer
	}
	return l.compute(t, "%s(%s)", l.typeName(t), l.variableOf(v).text)
}

// as is x.(t) with a comma and ok.
func (l *lowerer) as(x value, t types.Type) (result, ok value) {
	result = l.temporary(t)
	return result, l.runtime("As", []types.Type{boolType}, l.descriptor(t), x, addressOfSlot(result))[0]
}
