package dialect_test

import (
	"fmt"
	"slices"
	"strings"
)

// block writes statements whose variables stay in scope. Its caller ends that.
func (g *generator) block(statements, depth int) string {
	simple := []func() string{
		g.define, g.define, g.assign, g.assign, g.assignSeveral, g.update, g.call, g.call,
		g.print, g.print, g.mapStatement, g.sliceStatement, g.assertion, g.jump,
	}
	compound := []func(int) string{g.ifStatement, g.loop, g.loop, g.loop, g.switchStatement, g.typeSwitch, g.closure}
	var text strings.Builder
	for range statements {
		if depth > 0 && g.oneIn(3) {
			text.WriteString(pick(g, compound...)(depth-1) + "\n")
		} else {
			text.WriteString(pick(g, simple...)() + "\n")
		}
	}
	return text.String()
}

// scoped writes a block in which some more variables are declared, and shows them at its end.
func (g *generator) scoped(depth int, declared ...genVar) string {
	vars, funcs := g.vars, g.funcs
	defer func() { g.vars, g.funcs = vars, funcs }()
	g.vars = append(slices.Clip(g.vars), declared...)
	text := g.block(1+g.IntN(3), depth)
	for _, v := range g.vars[len(vars):] {
		text += g.show(v) + "\n"
	}
	return text
}

func (g *generator) define() string {
	t := g.anyType()
	assignable, exact := g.assignable(t, 2), g.expression(t, 2)
	name := g.declare(t)
	forms := []string{name + " := " + exact, "var " + name + " " + t.name + " = " + assignable}
	if t.zeroIsSafe() {
		forms = append(forms, "var "+name+" "+t.name)
	}
	return pick(g, forms...) + "; _ = " + name
}

func (g *generator) somePlace(stored bool) (genVar, bool) {
	return g.place(stored, func(*genType) bool { return g.oneIn(2) })
}

func (g *generator) assign() string {
	v, ok := g.somePlace(true)
	if !ok {
		return g.define()
	}
	return v.name + " = " + g.assignable(v.typ, 2) + "; " + g.show(v)
}

func (g *generator) assignSeveral() string {
	a, ok := g.somePlace(true)
	if !ok {
		return g.define()
	}
	if b, ok := g.place(true, is(a.typ)); ok && g.oneIn(2) {
		return fmt.Sprintf("%s, %s = %[2]s, %[1]s; %[3]s", a.name, b.name, g.show(a))
	}
	if b, ok := g.somePlace(true); ok {
		return fmt.Sprintf("%s, %s = %s; %s", a.name, b.name, g.expressions([]*genType{a.typ, b.typ}), g.show(b))
	}
	return ""
}

func (g *generator) update() string {
	v, ok := g.place(true, func(t *genType) bool { return t.kind <= text })
	switch {
	case !ok:
		return ""
	case v.typ.kind == text:
		return v.name + " += " + g.literal(v.typ, 0)
	case g.oneIn(3) || v.typ.kind == float:
		return v.name + pick(g, "++", "--")
	}
	return v.name + pick(g, " <<= 3", " >>= 1", " /= 2", " %= 5", pick(g, " += ", " -= ", " *= ", " ^= ", " |= ", " &^= ")+g.expression(v.typ, 1))
}

func (g *generator) print() string {
	v, ok := g.somePlace(false)
	if !ok {
		return "P(" + g.expression(g.dynamicType(), 3) + ")"
	}
	if g.oneIn(5) && !v.typ.has(float, table, anything, contract) {
		return "if data, err := json.Marshal(" + v.name + "); err == nil { P(string(data)) }"
	}
	return g.show(v)
}

func (g *generator) call() string {
	var f genFunc
	start := ""
	if v, ok := g.place(true, func(t *genType) bool { return len(t.methods) > 0 }); ok && g.oneIn(2) {
		f = v.typ.methods[0]
		if f.name = v.name + "." + f.name; g.oneIn(3) {
			bound := g.name("bound")
			start, f.name = bound+" := "+f.name+"; "+g.assign()+"; ", bound
		}
	} else if len(g.funcs) > 0 {
		f = pick(g, g.funcs...)
	} else {
		return g.print()
	}
	in := f.in
	if f.variadic {
		in = slices.Concat(in, slices.Repeat([]*genType{g.integer}, g.IntN(3)))
	}
	call := f.name + "(" + g.expressions(in) + ")"
	if len(f.out) == 0 || g.oneIn(6) {
		return start + call
	}
	// Where a result goes must not depend on what the call does, so it goes to a whole variable.
	var names, shown []string
	defines := g.oneIn(2)
	for _, t := range f.out {
		name := "_"
		if defines {
			name = g.declare(t)
		} else if i := slices.IndexFunc(g.vars, func(v genVar) bool { return v.typ == t && !v.readOnly }); i >= 0 {
			name = g.vars[i].name
		}
		if names = append(names, name); name != "_" {
			shown = append(shown, g.show(genVar{name: name, typ: t}))
		}
	}
	return start + strings.Join(names, ", ") + map[bool]string{true: " := ", false: " = "}[defines] + call + "; " + strings.Join(shown, "; ")
}

func (g *generator) mapStatement() string {
	m, ok := g.place(false, ofKind(table))
	if !ok {
		return g.assign()
	}
	key, elem := g.expression(m.typ.key, 0), m.typ.elem
	entry := m.name + "[" + key + "]"
	forms := []string{
		entry + " = " + g.assignable(elem, 1),
		entry + " = " + g.assignable(elem, 1),
		"delete(" + m.name + ", " + key + ")",
		"if v, ok := " + entry + "; ok { " + g.show(genVar{name: "v", typ: elem}) + " }",
		"{ n := 0; for k, v := range " + m.name + " { _ = v; n += len(fmt.Sprint(k)) }; P(n) }",
	}
	if elem.kind <= float {
		forms = append(forms, entry+"++", entry+" += "+g.expression(elem, 1))
	}
	if to, ok := g.place(true, is(elem)); ok && elem.zeroIsSafe() {
		forms = append(forms, "{ var ok bool; "+to.name+", ok = "+entry+"; P(ok); "+g.show(to)+" }")
	}
	return pick(g, forms...) + "; " + g.show(m)
}

func (g *generator) sliceStatement() string {
	s, ok := g.place(true, ofKind(slice))
	if !ok {
		return g.update()
	}
	element, other := g.assignable(s.typ.elem, 1), g.expression(s.typ, 1)
	forms := []string{
		"%[1]s = append(slices.Clip(%[1]s), %[2]s)",
		"%[1]s = append(%[1]s[:1], %[2]s)",
		"%[1]s = append(%[1]s[:0], %[1]s[1], %[1]s[0])",
		"%[1]s = append(%[1]s[:2:2], %[3]s...)",
		"%[1]s = %[1]s[len(%[1]s)-2:]",
		"%[1]s = slices.Insert(slices.Clip(%[1]s), 1, %[3]s...)[:3]",
		"%[1]s = slices.Clone(%[3]s)",
		"P(copy(%[1]s[1:], %[3]s))",
		"slices.Reverse(%[1]s)",
	}
	if s.typ.elem.kind <= unsigned || s.typ.elem.kind == text {
		forms = append(forms, "slices.Sort(%[1]s)", "P(slices.Index(%[1]s, %[2]s), slices.Max(%[1]s))")
	}
	return fmt.Sprintf(pick(g, forms...), s.name, element, other) + "; " + g.show(s)
}

func (g *generator) assertion() string {
	t := g.dynamicType()
	if to, ok := g.place(true, is(t)); ok && t.zeroIsSafe() {
		return fmt.Sprintf("%s, _ = %s.(%s); %s", to.name, g.expression(g.anyOne, 1), t.name, g.show(to))
	}
	return fmt.Sprintf("{ v, ok := %s.(%s); P(ok); %s }", g.expression(g.anyOne, 1), t.name, g.show(genVar{name: "v", typ: t}))
}

func (g *generator) jump() string {
	if len(g.loops) == 0 {
		if g.results == nil {
			return g.print()
		}
		return "if " + g.condition(1) + " { " + g.leave() + " }"
	}
	return "if " + g.condition(1) + " { " + pick(g, "break", "continue") + " " + pick(g, "", pick(g, g.loops...)) + " }"
}

func (g *generator) ifStatement(depth int) string {
	if name := g.name("again"); g.oneIn(6) {
		return fmt.Sprintf("%[1]s := 0\n%[1]s: {\n%s}\nif %[1]s++; %[1]s < 2 { goto %[1]s }", name, g.scoped(depth))
	}
	text := "if " + g.condition(2) + " {\n" + g.scoped(depth) + "}"
	if g.oneIn(3) {
		v := genVar{name: g.name("v"), typ: g.integer}
		text += fmt.Sprintf(" else if %s := %s; %[1]s > 0 {\n%[3]s}", v.name, g.expression(g.integer, 2), g.scoped(depth, v))
	}
	if g.oneIn(2) {
		text += " else {\n" + g.scoped(depth) + "}"
	}
	return text
}

func (g *generator) loop(depth int) string {
	i, label, later := genVar{g.name("i"), g.integer, true}, g.name("L"), g.name("later")
	declared, before, first := []genVar{i}, "", ""
	var head string
	over, found := g.place(false, func(t *genType) bool { return t.kind == slice || t.kind == array || t.kind == text })
	switch form := g.IntN(9); {
	case form < 3 && found:
		v := genVar{name: g.name("v"), typ: over.typ.elem}
		if v.typ == nil {
			v.typ = &genType{name: "rune"}
		}
		// Its length is fixed when the loop begins, and what the body appends is cut short here.
		head, declared, first = i.name+", "+v.name+" := range "+over.name, append(declared, v), "if "+i.name+" > 3 { break }"
	case form == 3:
		head = i.name + " := range 3"
	case form == 4:
		before, head = "var "+i.name+" int", i.name+" = range "+g.expression(g.integer, 1)+" & 3"
	case form == 5:
		before, head, first = i.name+" := 0", i.name+" < 3", i.name+"++"
	case form == 6:
		before, first = i.name+" := 0", "if "+i.name+"++; "+i.name+" > 2 { break }"
	case form == 7:
		head = fmt.Sprintf("%[1]s, j := 0, 4; %[1]s < j; %[1]s, j = %[1]s+1, j-1", i.name)
	default:
		head, first = fmt.Sprintf("%[1]s := 0; %[1]s < 4; %[1]s++", i.name), "if "+g.condition(0)+" { "+i.name+"++ }"
	}
	if g.oneIn(3) {
		first += fmt.Sprintf("\n%[1]s = append(%[1]s, func() { %s })", later, g.show(pick(g, declared...)))
	}
	g.loops = append(g.loops, label)
	defer func() { g.loops = g.loops[:len(g.loops)-1] }()
	return fmt.Sprintf("var %s []func()\n%s\n%s: for %s {\n%s\n%sif false { continue %[3]s }\n}\nfor _, f := range %[1]s { f() }",
		later, before, label, head, first, g.scoped(depth, declared...))
}

func (g *generator) switchStatement(depth int) string {
	head, cases := "", []string{"case " + g.condition(1), "case " + g.condition(0) + ", " + g.condition(0), "default"}
	if g.oneIn(2) {
		head = "n := " + g.expression(g.integer, 2) + "; n & 3"
		cases = []string{"case 0", "case 1, n", "case n + " + g.expression(g.integer, 1), "default"}
	}
	g.Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
	text := "switch " + head + " {\n"
	for i, clause := range cases {
		if text += clause + ":\n"; !g.oneIn(3) {
			text += g.scoped(depth)
		}
		if i < len(cases)-1 && g.oneIn(4) {
			text += "fallthrough\n"
		}
	}
	return text + "}"
}

func (g *generator) typeSwitch(depth int) string {
	name := g.name("v")
	text := "switch " + name + " := " + g.expression(g.anyOne, 1) + ".(type) {\ndefault: P(" + name + ")\n"
	used := map[string]bool{}
	for range 4 {
		t := g.typeWhere(func(t *genType) bool { return t.kind != anything })
		if used[t.name] {
			continue
		}
		if used[t.name] = true; !used["nil"] && g.oneIn(4) {
			used["nil"] = true
			text += "case nil, " + t.name + ": P(`either`, " + name + ")\n"
		} else {
			text += "case " + t.name + ":\n" + g.scoped(min(depth, 0), genVar{name: name, typ: t})
		}
	}
	return text + "}"
}

func (g *generator) closure(depth int) string {
	f := g.signature(g.name("c"))
	text := f.name + " := func" + g.function(f, depth) + "; _ = " + f.name
	g.funcs = append(slices.Clip(g.funcs), f)
	return text + "\n" + g.call()
}
