package dialect_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// The generator writes well-typed programs whose output Go fully specifies.
// Expressions have no effect but to print; slices never get shorter than two
// and are clipped before they grow; maps and pointers are never nil; and a
// range over a map only adds up.

type kind int

const (
	signed kind = iota
	unsigned
	float
	text
	boolean
	structure
	array
	slice
	table
	pointer
	function // func() int
	anything
	contract // the program's own interface
)

type genType struct {
	name      string
	kind      kind
	key, elem *genType
	fields    []genVar
	methods   []genFunc
}

type genVar struct {
	name     string
	typ      *genType
	readOnly bool
}

type genFunc struct {
	name     string
	in, out  []*genType
	variadic bool
}

// has reports whether a value of the type can hold any of these kinds.
func (t *genType) has(kinds ...kind) bool {
	return slices.Contains(kinds, t.kind) || t.elem != nil && t.elem.has(kinds...) ||
		slices.ContainsFunc(t.fields, func(f genVar) bool { return f.typ.has(kinds...) })
}

func (t *genType) comparable() bool { return !t.has(slice, table, function, anything, contract) }
func (t *genType) zeroIsSafe() bool { return !t.has(slice, table, pointer, function, contract) }
func (t *genType) printable() bool  { return !t.has(pointer, function) }

type generator struct {
	*rand.Rand
	seed         uint64
	serial       int
	declarations strings.Builder
	types        []*genType
	// implementers have the method of the interface.
	implementers                   []*genType
	integer, text, boolean, anyOne *genType

	vars    []genVar
	funcs   []genFunc
	results []*genType
	named   bool
	// loops are the labels of the loops around the statement being written.
	loops []string
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) name(prefix string) string {
	g.serial++
	return fmt.Sprintf("%s%d_%d", prefix, g.serial, g.seed)
}

func generate(seed uint64) program {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), seed: seed}
	g.integer, g.text, g.boolean = &genType{name: "int"}, &genType{name: "string", kind: text}, &genType{name: "bool", kind: boolean}
	g.anyOne = &genType{name: "any", kind: anything}
	g.types = []*genType{
		g.integer, g.text, g.boolean, g.anyOne,
		{name: pick(g, "int8", "int16", "int32", "int64")},
		{name: pick(g, "uint8", "uint16", "uint32", "uint64", "uint"), kind: unsigned},
		{name: pick(g, "float32", "float64"), kind: float},
		pick(g, &genType{name: "json.Number", kind: text}, &genType{name: "func() int", kind: function}),
	}
	fmt.Fprintf(&g.declarations, "func cut%d(s string) string { return s[max(0, len(s)-9):] }\n", seed)
	fmt.Fprintf(&g.declarations, "func at%d(i, n int) int { return int(uint(i) %% uint(n)) }\n", seed)
	fmt.Fprintf(&g.declarations, "func seen%d(i int) int { P(`seen`, i); return i }\n", seed)
	for range 7 {
		g.types = append(g.types, g.newType())
	}
	if len(g.implementers) > 0 {
		t := &genType{name: g.name("I"), kind: contract, methods: []genFunc{{name: "Size", out: []*genType{g.integer}}}}
		fmt.Fprintf(&g.declarations, "type %s interface{ Size() int }\n", t.name)
		g.types = append(g.types, t)
	}
	for range 2 {
		f := g.signature(g.name("f"))
		fmt.Fprintf(&g.declarations, "func %s%s\n", f.name, g.function(f, 1))
		g.funcs = append(g.funcs, f)
	}
	var body strings.Builder
	for range 4 {
		body.WriteString(g.define() + "\n")
	}
	body.WriteString(g.block(7, 2))
	for _, v := range g.vars {
		body.WriteString(g.show(v) + "\n")
	}
	return program{fmt.Sprint("seed ", seed), g.declarations.String(), body.String(), seed%2 == 0}
}

func (g *generator) anyType() *genType { return pick(g, g.types...) }

func (g *generator) typeWhere(test func(*genType) bool) *genType {
	return pick(g, slices.DeleteFunc(slices.Clone(g.types), func(t *genType) bool { return !test(t) })...)
}

func (g *generator) newType() *genType {
	t := &genType{kind: pick(g, signed, structure, structure, structure, array, slice, slice, table, table, pointer)}
	switch t.kind {
	case structure:
		if embedded := g.anyType(); embedded.name[0] == 'T' {
			t.fields, t.name = []genVar{{name: embedded.name, typ: embedded}}, embedded.name+"; "
		}
		for range 1 + g.IntN(3) {
			field := genVar{name: g.name(pick(g, "a", "B")), typ: g.anyType()}
			t.fields, t.name = append(t.fields, field), t.name+field.name+" "+field.typ.name+"; "
		}
		t.name = "struct{ " + t.name + "}"
	case array, slice, pointer:
		t.elem = g.anyType()
		t.name = map[kind]string{array: "[2]", slice: "[]", pointer: "*"}[t.kind] + t.elem.name
	case table:
		t.key, t.elem = g.typeWhere(func(t *genType) bool { return t.comparable() && !t.has(pointer, float) }), g.anyType()
		t.name = "map[" + t.key.name + "]" + t.elem.name
	default:
		*t = *g.typeWhere(func(t *genType) bool { return t.kind <= text })
		t.methods = nil
	}
	if t.kind == pointer || t.kind > boolean && g.oneIn(3) {
		if i := slices.IndexFunc(g.types, func(old *genType) bool { return old.name == t.name }); i >= 0 {
			return g.types[i]
		}
		return t
	}
	name := g.name("T")
	fmt.Fprintf(&g.declarations, "type %s %s\n", name, t.name)
	t.name = name
	g.addMethods(t)
	return t
}

func (g *generator) addMethods(t *genType) {
	defer func() { g.vars = nil }()
	g.vars = []genVar{{name: "r", typ: t}}
	if g.oneIn(2) && t.printable() && !t.has(anything) {
		fmt.Fprintf(&g.declarations, "func (r %s) Size() int { return %s }\n", t.name, g.expression(g.integer, 1))
		g.implementers = append(g.implementers, t)
	}
	if g.oneIn(4) {
		fmt.Fprintf(&g.declarations, "func (r %s) %s() string { return %s }\n", t.name, pick(g, "String", "Error"), g.literal(g.text, 0))
	}
	if g.oneIn(2) {
		method, star := g.signature(g.name("m")), pick(g, "", "*")
		g.vars = []genVar{{name: "(" + star + "r)", typ: t}}
		fmt.Fprintf(&g.declarations, "func (r %s%s) %s%s\n", star, t.name, method.name, g.function(method, 0))
		t.methods = append(t.methods, method)
	}
}

func (g *generator) signature(name string) genFunc {
	f := genFunc{name: name, variadic: g.oneIn(5)}
	for range g.IntN(3) {
		f.in = append(f.in, g.anyType())
	}
	for range g.IntN(3) {
		f.out = append(f.out, g.anyType())
	}
	return f
}

// function writes a function from its parameters on.
func (g *generator) function(f genFunc, depth int) string {
	vars, funcs, results, named, loops := g.vars, g.funcs, g.results, g.named, g.loops
	defer func() { g.vars, g.funcs, g.results, g.named, g.loops = vars, funcs, results, named, loops }()
	g.results, g.loops = f.out, nil
	g.named = len(f.out) > 0 && g.oneIn(2) && !slices.ContainsFunc(f.out, func(t *genType) bool { return !t.zeroIsSafe() })
	var in, out []string
	for _, t := range f.in {
		in = append(in, g.declare(t)+" "+t.name)
	}
	start := ""
	if f.variadic {
		in, start = append(in, "rest ...int"), "P(rest, rest == nil)\n"
	}
	for _, t := range f.out {
		if g.named {
			out = append(out, g.declare(t)+" "+t.name)
		} else {
			out = append(out, t.name)
		}
	}
	return fmt.Sprintf("(%s) (%s) {\n%s%s%s\n}", strings.Join(in, ", "), strings.Join(out, ", "), start, g.block(2, depth), g.leave())
}

func (g *generator) leave() string {
	if g.named && g.oneIn(2) {
		return "return"
	}
	return "return " + g.expressions(g.results)
}

func (g *generator) declare(t *genType) string {
	name := g.name("v")
	g.vars = append(slices.Clip(g.vars), genVar{name: name, typ: t})
	return name
}
