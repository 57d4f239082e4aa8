package dialect_test

import (
	"fmt"
	"strings"
)

// place returns a part of some variable whose type passes the test. If stored is set, it is addressable.
func (g *generator) place(stored bool, test func(*genType) bool) (genVar, bool) {
	for try := 0; try < 12 && len(g.vars) > 0; try++ {
		v := pick(g, g.vars...)
		for !stored || !v.readOnly {
			t := v.typ
			if test(t) && (t.elem == nil && t.fields == nil || !g.oneIn(4)) {
				return v, true
			}
			switch {
			case t.kind == structure:
				field := pick(g, t.fields...)
				v.name, v.typ = v.name+"."+field.name, field.typ
			case t.kind == pointer && t.elem.kind == structure && g.oneIn(2):
				field := pick(g, t.elem.fields...)
				v.name, v.typ = v.name+"."+field.name, field.typ
			case t.kind == pointer:
				v.name, v.typ = "(*"+v.name+")", t.elem
			case t.kind == array || t.kind == slice:
				v.name, v.typ = v.name+"["+g.index(v.name)+"]", t.elem
			case t.kind == table && !stored && t.elem.zeroIsSafe():
				v.name, v.typ = v.name+"["+g.constant(t.key)+"]", t.elem
			}
			if v.typ == t {
				break
			}
		}
	}
	return genVar{}, false
}

// constant returns a literal that uses no variable.
func (g *generator) constant(t *genType) string {
	vars := g.vars
	defer func() { g.vars = vars }()
	g.vars = nil
	return g.literal(t, 0)
}

func is(t *genType) func(*genType) bool { return func(other *genType) bool { return other == t } }

func ofKind(k kind) func(*genType) bool { return func(t *genType) bool { return t.kind == k } }

func (g *generator) index(of string) string {
	if v := pick(g, g.vars...); v.typ == g.integer {
		return pick(g, v.name+"&1", fmt.Sprintf("at%d(%s, len(%s))", g.seed, v.name, of))
	}
	return pick(g, "0", "1")
}

func (g *generator) expressions(all []*genType) string {
	var parts []string
	for _, t := range all {
		parts = append(parts, g.assignable(t, 2))
	}
	return strings.Join(parts, ", ")
}

// assignable returns an expression that may have another type than t, if t is an interface.
func (g *generator) assignable(t *genType, depth int) string {
	switch {
	case t.kind == anything && g.oneIn(8):
		return "nil"
	case t.kind == anything && g.oneIn(2):
		return g.expression(g.dynamicType(), depth)
	case t.kind == contract && g.oneIn(2):
		return g.expression(pick(g, g.implementers...), depth)
	}
	return g.expression(t, depth)
}

func (g *generator) dynamicType() *genType {
	return g.typeWhere(func(t *genType) bool { return t.printable() && !t.has(anything, contract) })
}

func (g *generator) expression(t *genType, depth int) string {
	if depth > 0 && t.kind <= boolean && !g.oneIn(3) {
		if operation := g.operation(t, depth-1); operation != "" {
			return operation
		}
	}
	if v, ok := g.place(false, is(t)); ok && !g.oneIn(5) {
		return v.name
	}
	return g.literal(t, depth-1)
}

func (g *generator) literal(t *genType, depth int) string {
	var parts []string
	switch t.kind {
	case signed:
		return t.name + "(" + pick(g, "0", "1", "2", "3", "-1", "-7", "100", "127", "-128") + ")"
	case unsigned:
		return t.name + "(" + pick(g, "0", "1", "2", "5", "200", "255") + ")"
	case float:
		return t.name + "(" + pick(g, "0", "1", "-2.5", "0.1", "1e3") + ")"
	case text:
		return t.name + "(" + pick(g, `""`, `"a"`, `"b"`, `"héy"`, `"a,b"`, `"\xff世"`) + ")"
	case boolean:
		return pick(g, "true", "false")
	case function:
		return "(func() int { return " + g.expression(g.integer, 1) + " })"
	case anything:
		return "any(" + g.expression(g.dynamicType(), depth) + ")"
	case contract:
		return t.name + "(" + g.expression(pick(g, g.implementers...), depth) + ")"
	case pointer:
		if v, ok := g.place(true, is(t.elem)); ok && g.oneIn(2) {
			return "(&" + v.name + ")"
		} else if t.elem.kind >= structure && t.elem.kind <= table {
			return "(&" + g.literal(t.elem, depth) + ")"
		}
		return "new(" + g.expression(t.elem, depth) + ")"
	case structure:
		keyed := g.oneIn(2)
		for _, field := range t.fields {
			if !keyed {
				parts = append(parts, g.assignable(field.typ, depth))
			} else if !field.typ.zeroIsSafe() || !g.oneIn(3) {
				parts = append(parts, field.name+": "+g.assignable(field.typ, depth))
			}
		}
	case table:
		parts = []string{g.literal(t.key, 0) + ": " + g.assignable(t.elem, depth)}
	default:
		parts = []string{g.assignable(t.elem, depth), g.assignable(t.elem, depth)}
		if t.kind == slice && g.oneIn(2) {
			parts = append(parts, g.assignable(t.elem, 0))
		}
	}
	return "(" + t.name + "{" + strings.Join(parts, ", ") + "})"
}

// operation returns "" if it finds no variable, without which a constant could overflow.
func (g *generator) operation(t *genType, depth int) string {
	if t.kind == boolean {
		return g.condition(depth)
	}
	v, ok := g.place(false, is(t))
	if !ok || g.oneIn(5) {
		return g.derived(t)
	}
	x, y := v.name, g.expression(t, depth)
	if g.oneIn(2) {
		x, y = y, x
	}
	if g.oneIn(8) {
		return fmt.Sprintf("%s(%s, %s)", pick(g, "min", "max"), x, y)
	}
	switch {
	case t.kind == text:
		return fmt.Sprintf("%s(cut%d(string(%s + %s)))", t.name, g.seed, x, y)
	case g.oneIn(8):
		return "(-" + v.name + ")"
	case t.kind == float:
		// The conversion forbids a fused multiply and add.
		return fmt.Sprintf("%s(%s %s %s)", t.name, x, pick(g, "+", "-", "*"), y)
	}
	return pick(g,
		fmt.Sprintf("(%s %s %s)", x, pick(g, "+", "-", "*", "&", "|", "^", "&^"), y),
		fmt.Sprintf("(%s %s %s*%s)", x, pick(g, "+", "-", "|"), v.name, y),
		fmt.Sprintf("(%s %s (%s | 1))", v.name, pick(g, "/", "%"), y),
		fmt.Sprintf("(%s %s (%s & 71))", v.name, pick(g, "<<", ">>"), y),
		fmt.Sprintf("(%s(1)<<(%s&7) + ^%[2]s)", t.name, v.name),
	)
}

// derived returns a value of a basic type that is made from one of another.
func (g *generator) derived(t *genType) string {
	v, ok := g.place(false, func(from *genType) bool { return from.kind != array && from.printable() })
	switch isNumber := t.kind <= float; {
	case !ok:
		return ""
	case isNumber && v.typ.kind <= unsigned && g.oneIn(4):
		return fmt.Sprintf("%s(int16(seen%d(int(%s))))", t.name, g.seed, v.name)
	case isNumber && v.typ.kind <= unsigned, t.kind == v.typ.kind:
		return t.name + "(" + v.name + ")"
	case isNumber && (v.typ.kind == text || v.typ.kind == slice || v.typ.kind == table):
		return t.name + "(len(" + v.name + "))"
	case isNumber && v.typ.kind == contract:
		return t.name + "(" + v.name + ".Size())"
	case t.kind == text:
		return fmt.Sprintf("%s(cut%d(fmt.Sprint(%s)))", t.name, g.seed, v.name)
	}
	return ""
}

func (g *generator) condition(depth int) string {
	switch t := g.typeWhere((*genType).comparable); {
	case depth > 0 && g.oneIn(2):
		return fmt.Sprintf("(%s %s %s%s)", g.condition(depth-1), pick(g, "&&", "||"), pick(g, "", "!"), g.expression(g.boolean, depth))
	case g.oneIn(6):
		return fmt.Sprintf("(%s %s %s)", g.expression(g.anyOne, 0), pick(g, "==", "!="), pick(g, "nil", g.expression(g.integer, depth)))
	case t.kind <= text:
		return fmt.Sprintf("(%s %s %s)", g.expression(t, depth), pick(g, "<", "<=", ">", ">=", "==", "!="), g.expression(t, depth))
	default:
		return fmt.Sprintf("(%s %s %s)", g.expression(t, depth), pick(g, "==", "!="), g.expression(t, depth))
	}
}

// show prints a variable without an address.
func (g *generator) show(v genVar) string {
	switch t := v.typ; {
	case t.printable():
		return fmt.Sprintf("fmt.Printf(%q, %s)", pick(g, "%v", "%v", "%+v", "%#v", "%T %[1]v", "%5v|%[1]q", "%x")+"\n", v.name)
	case t.kind == function:
		return "P(" + v.name + "())"
	case t.kind == pointer:
		return g.show(genVar{name: "(*" + v.name + ")", typ: t.elem})
	case t.kind == structure:
		field := pick(g, t.fields...)
		return g.show(genVar{name: v.name + "." + field.name, typ: field.typ})
	case t.kind == table:
		return "P(len(" + v.name + "))"
	default:
		return g.show(genVar{name: v.name + pick(g, "[0]", "[1]"), typ: t.elem})
	}
}
