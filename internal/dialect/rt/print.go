package rt

import (
	"fmt"
	"go/token"
	"reflect"
	"strings"
	"time"

	"github.com/skein/skein/host"
)

// address is how every pointer that is not nil prints. Real ones would differ in a replay.
const address uint64 = 0xc000000000

// directive is one verb of a format.
type directive struct {
	flags string
	size  string // width and precision
	verb  rune
}

func (d directive) with(verb rune) directive {
	d.verb = verb
	return d
}

func (d directive) goSyntax() bool { return d.verb == 'v' && strings.Contains(d.flags, "#") }

// operand is a value on its way to being printed.
type operand struct {
	reflect.Value
	own *Type // nil if the value's run-time type is its Go type
	// private says that it was reached through an unexported field, so that fmt would not call its methods.
	private bool
	nested  bool
}

func (o operand) name() string {
	if o.own != nil {
		return o.own.Name
	}
	return o.Type().String()
}

func (o operand) part(v reflect.Value, pick func(*Type) *Type) operand {
	part := operand{Value: v, private: o.private, nested: true}
	if o.own != nil && pick(o.own).Own {
		part.own = pick(o.own)
	}
	return part
}

func elem(t *Type) *Type { return t.Elem }

// printer lays out composite values as fmt does and leaves the rest to fmt.
type printer struct{ strings.Builder }

func (p *printer) leaf(d directive, x any) { fmt.Fprintf(p, "%"+d.flags+d.size+string(d.verb), x) }

func (p *printer) argument(d directive, x any) {
	value, own := open(x)
	o := operand{Value: reflect.ValueOf(value), own: own}
	_, isBytes := x.([]byte)
	switch {
	case d.verb == 'T':
		p.leaf(d.with('s'), typeName(x))
	case x == nil, isBytes && d.verb != 'p':
		p.leaf(d, x)
	case d.verb == 'p':
		p.pointer(d, o)
	case d.verb == 'w':
		p.badVerb(d, o)
	default:
		p.value(d, o)
	}
}

func (p *printer) value(d directive, o operand) {
	if o.Kind() != reflect.Interface && p.method(d, o) {
		return
	}
	switch o.Kind() {
	case reflect.Interface:
		p.dynamic(d, o)
	case reflect.Struct:
		p.fields(d, o)
	case reflect.Slice, reflect.Array:
		p.list(d, o)
	case reflect.Map:
		p.entries(d, o)
	case reflect.Pointer:
		if kind := o.Elem().Kind(); !o.nested && (kind == reflect.Struct || kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map) {
			p.WriteByte('&')
			p.value(d, o.part(o.Elem(), elem))
			return
		}
		p.pointer(d, o)
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		p.pointer(d, o)
	default:
		p.scalar(d, o)
	}
}

func (p *printer) scalar(d directive, o operand) {
	var one printer
	one.leaf(d, o.Value)
	text := one.String()
	isVerbatim := o.Kind() == reflect.String && (d.verb == 'v' || d.verb == 's')
	if o.own != nil && !isVerbatim && strings.HasPrefix(text, "%!") {
		// fmt complains of the verb, and names the type.
		text = strings.Replace(text, o.Type().String(), o.name(), 1)
	}
	p.WriteString(text)
}

var formatterType, goStringerType = reflect.TypeFor[fmt.Formatter](), reflect.TypeFor[fmt.GoStringer]()

// method prints o by its Format, GoString, Error or String method, and reports whether it did.
func (p *printer) method(d directive, o operand) (printed bool) {
	if o.private || !o.CanInterface() {
		return false
	}
	if t := o.Type(); o.own == nil && (t.Implements(formatterType) || d.goSyntax() && t.Implements(goStringerType)) {
		p.leaf(d, o.Interface()) // a standard type that prints itself, such as *big.Int
		return true
	}
	if d.goSyntax() || !strings.ContainsRune("vsxXq", d.verb) {
		return false
	}
	name, text := o.textMethod()
	if text == nil {
		return false
	}
	defer func() {
		switch r := recover(); {
		case r == nil:
		case r == Exit{}:
			panic(r)
		case o.Kind() == reflect.Pointer && o.IsNil():
			p.leaf(d.with('s'), "<nil>")
		default:
			fmt.Fprintf(p, "%%!%c(PANIC=%s method: %s)", d.verb, name, Explain(r))
		}
		printed = true
	}()
	p.leaf(d, text())
	return true
}

func (o operand) textMethod() (string, func() string) {
	if o.own != nil {
		for _, name := range []string{"Error", "String"} {
			if o.own.has(name, stringMethod) {
				return name, func() string { return o.own.call(name, o.Value).String() }
			}
		}
		return "", nil
	}
	switch x := o.Interface().(type) {
	case error:
		return "Error", x.Error
	case fmt.Stringer:
		return "String", x.String
	}
	return "", nil
}

func (p *printer) dynamic(d directive, o operand) {
	switch {
	case !o.IsNil():
		held := operand{Value: o.Elem(), private: o.private, nested: true}
		if held.Type() == reflect.TypeFor[errorBox]() {
			held.Value = held.Field(0)
		}
		if held.Type() == reflect.TypeFor[box]() {
			// A box may lie in a private field of a standard error, where Interface would panic.
			held.Value, held.own = held.Field(1).Elem(), (*Type)(held.Field(0).UnsafePointer())
			if o.CanInterface() {
				held.Value = reflect.ValueOf(Unbox(o.Interface()))
			}
		}
		p.value(d, held)
	case d.goSyntax():
		p.WriteString(o.name() + "(nil)")
	default:
		p.WriteString("<nil>")
	}
}

// begin opens a composite value, and returns what separates its parts and what closes it.
func (p *printer) begin(d directive, o operand, opening, closing string) (separator, end string) {
	if !d.goSyntax() {
		p.WriteString(opening)
		return " ", closing
	}
	p.WriteString(o.name())
	if (o.Kind() == reflect.Slice || o.Kind() == reflect.Map) && o.IsNil() {
		return "", "(nil)"
	}
	p.WriteByte('{')
	return ", ", "}"
}

func (p *printer) fields(d directive, o operand) {
	separator, end := p.begin(d, o, "{", "}")
	// The private fields of these types differ between a run and its replay.
	hidden := o.Type() == reflect.TypeFor[host.Host]() || o.Type() == reflect.TypeFor[time.Location]()
	for i := 0; i < o.NumField() && !hidden; i++ {
		if i > 0 {
			p.WriteString(separator)
		}
		name := o.Type().Field(i).Name
		if o.own != nil {
			name = o.own.Fields[i].Name
		}
		if d.verb == 'v' && strings.ContainsAny(d.flags, "+#") {
			p.WriteString(name + ":")
		}
		field := o.part(o.Field(i), func(t *Type) *Type { return t.Fields[i].Type })
		field.private = field.private || !token.IsExported(name)
		p.value(d, field)
	}
	p.WriteString(end)
}

func (p *printer) list(d directive, o operand) {
	if o.Type().Elem().Kind() == reflect.Uint8 && strings.ContainsRune("sqxX", d.verb) {
		data := make([]byte, o.Len())
		for i := range data {
			data[i] = byte(o.Index(i).Uint())
		}
		p.leaf(d, data)
		return
	}
	separator, end := p.begin(d, o, "[", "]")
	for i := range o.Len() {
		if i > 0 {
			p.WriteString(separator)
		}
		p.value(d, o.part(o.Index(i), elem))
	}
	p.WriteString(end)
}

func (p *printer) entries(d directive, o operand) {
	separator, end := p.begin(d, o, "map[", "]")
	for i, e := range newCursor(o.Value).rest {
		if i > 0 {
			p.WriteString(separator)
		}
		p.value(d, o.part(e.key, func(t *Type) *Type { return t.Key }))
		p.WriteByte(':')
		p.value(d, o.part(e.element, elem))
	}
	p.WriteString(end)
}

func (p *printer) pointer(d directive, o operand) {
	switch o.Kind() {
	case reflect.Pointer, reflect.Func, reflect.Map, reflect.Slice, reflect.Chan, reflect.UnsafePointer:
	default:
		p.badVerb(d, o)
		return
	}
	number := address
	if o.IsNil() {
		number = 0
	}
	switch {
	case d.goSyntax() && o.IsNil():
		fmt.Fprintf(p, "(%s)(nil)", o.name())
	case d.goSyntax():
		fmt.Fprintf(p, "(%s)(%#x)", o.name(), number)
	case d.verb == 'v' && o.IsNil():
		p.leaf(d, nil)
	case d.verb == 'v', d.verb == 'p':
		p.leaf(d.with('s'), fmt.Sprintf("%#x", number))
	case strings.ContainsRune("bodxX", d.verb):
		p.leaf(d, number)
	default:
		p.badVerb(d, o)
	}
}

func (p *printer) badVerb(d directive, o operand) {
	fmt.Fprintf(p, "%%!%c(%s=", d.verb, o.name())
	o.private, o.nested = true, false
	p.value(d.with('v'), o)
	p.WriteByte(')')
}
