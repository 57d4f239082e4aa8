package lower

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// value is an operand: a name, or a chain of fields, indexes and dereferences
// that is read where it is used.
type value struct {
	text string
	typ  types.Type
	// slot is set if text names a variable of this frame that nothing else can
	// reach. Only such a one may be the target of an operation: yaegi stores
	// some results by replacing the variable, which would part it from its pointers.
	slot *slot
	// stable says that no later statement changes it while it is in use.
	stable   bool
	constant bool
}

// base returns the text to put before a selector or an index.
func (v value) base() string {
	if strings.HasPrefix(v.text, "*") {
		return "(" + v.text + ")"
	}
	return v.text
}

type slot struct {
	name, typeName string
	// uses counts what needs it declared.
	uses        int
	isTemporary bool
}

type label int

// instruction is a label, a jump, or text with the variables that it is assigned to.
type instruction struct {
	label   label
	jump    label
	targets []*slot
	text    string
	// onFalse says that the jump is taken if text is false. With no text it always is.
	onFalse bool
}

// frame is a lowered function in the making.
type frame struct {
	*activation
	code  []instruction
	end   label // the end of the code
	slots []*slot
	free  map[string][]*slot
	// temporaries last until the end of their statement, and locals until the end of their block.
	temporaries, locals []*slot
	// loops counts the loops around the code being written.
	loops int
	// heat and inlined decide what is inlined: see loopHeat and inlinedBytes.
	heat    float64
	inlined int
	// site is the last one marked on every path to here, or -1.
	site int
	// nonNil are stable pointers that have been dereferenced on every path to here.
	nonNil []string
}

type scope struct{ temporaries, locals, nonNil int }

func (f *frame) enter() scope { return scope{len(f.temporaries), len(f.locals), len(f.nonNil)} }

func (f *frame) release(stack *[]*slot, height int) {
	for _, s := range slices.Backward((*stack)[height:]) {
		f.free[s.typeName] = append(f.free[s.typeName], s)
	}
	*stack = (*stack)[:height]
}

func (f *frame) forget(s scope) { f.nonNil = f.nonNil[:min(s.nonNil, len(f.nonNil))] }

func (f *frame) leave(s scope) {
	f.release(&f.temporaries, s.temporaries)
	f.release(&f.locals, s.locals)
	f.forget(s)
}

// allocate returns a slot, and whether it has never been used.
func (l *lowerer) allocate(t types.Type) (s *slot, isNew bool) {
	typeName := l.typeName(t)
	if free := l.free[typeName]; len(free) > 0 {
		l.free[typeName] = free[:len(free)-1]
		return free[len(free)-1], false
	}
	s = &slot{name: l.unique("v"), typeName: typeName}
	l.slots = append(l.slots, s)
	return s, true
}

func (l *lowerer) temporary(t types.Type) value {
	s, _ := l.allocate(t)
	s.isTemporary = true
	l.temporaries = append(l.temporaries, s)
	return value{text: s.name, typ: t, slot: s, stable: true}
}

func (f *frame) emit(format string, a ...any) {
	f.code = append(f.code, instruction{text: fmt.Sprintf(format, a...)})
}

func (f *frame) assign(targets []value, text string) {
	in := instruction{text: text}
	for _, target := range targets {
		target.slot.uses++
		in.targets = append(in.targets, target.slot)
	}
	f.code = append(f.code, in)
}

// compute stores an operation's result in a new temporary.
func (l *lowerer) compute(t types.Type, format string, a ...any) value {
	result := l.temporary(t)
	l.assign([]value{result}, fmt.Sprintf(format, a...))
	return result
}

// pin returns v as it is now, whatever is stored later.
func (l *lowerer) pin(v value) value {
	if v.stable {
		return v
	}
	return l.compute(v.typ, "%s", v.text)
}

// retract takes back the last instruction if all that it did was to compute the temporary v.
func (f *frame) retract(v value) (text string, ok bool) {
	last := len(f.code) - 1
	if last < 0 || v.slot == nil || !v.slot.isTemporary || !slices.Equal(f.code[last].targets, []*slot{v.slot}) {
		return "", false
	}
	text, f.code = f.code[last].text, f.code[:last]
	v.slot.uses--
	return text, true
}

// move stores v, which is not used again if it is a temporary, in a variable or a place.
func (l *lowerer) move(to, v value) {
	if to.slot == nil {
		l.emit("%s = %s", to.text, v.text)
		return
	}
	text := v.text
	if v.slot != nil && v.slot.typeName == to.slot.typeName {
		if operation, ok := l.retract(v); ok {
			text = operation
		}
	}
	l.assign([]value{to}, text)
}

func (l *lowerer) newLabel() label {
	l.serial++
	return label(l.serial)
}

func (f *frame) place(at label) {
	if last := len(f.code) - 1; last >= 0 && f.code[last].jump == at && f.code[last].text == "" {
		f.code = f.code[:last]
	}
	f.code, f.site = append(f.code, instruction{label: at}), -1
}

func (f *frame) jump(to label) { f.code = append(f.code, instruction{jump: to}) }

func (f *frame) jumpIf(condition value, want bool, to label) {
	f.code = append(f.code, instruction{jump: to, text: condition.text, onFalse: !want})
}

// mark records the position of what comes next, because that can panic and yaegi would not say where.
func (l *lowerer) mark(pos token.Pos) {
	if site := l.siteOf(pos); site != l.site {
		l.emit("*site = %s", l.integer(siteType, int64(site)).text)
		l.site = site
	}
}

// markDereference is mark for the dereference of a pointer that may be nil.
func (l *lowerer) markDereference(pointer value, pos token.Pos) {
	if slices.Contains(l.nonNil, pointer.text) {
		return
	}
	l.mark(pos)
	const remembered = 32
	if pointer.stable && pointer.slot != nil && !pointer.slot.isTemporary && len(l.nonNil) < remembered {
		l.nonNil = append(l.nonNil, pointer.text)
	}
}

// render returns the function's body.
func (f *frame) render() string {
	var body strings.Builder
	// Variables start at zero. To run their declarations would allocate them a second time.
	body.WriteString("{\ngoto start\n")
	for _, s := range f.slots {
		if s.uses > 0 {
			fmt.Fprintf(&body, "var %s %s\n", s.name, s.typeName)
		}
	}
	// yaegi finds only the outermost of several labels on one statement.
	names := map[label]string{}
	name := "start"
	for _, in := range f.code {
		if in.label == 0 {
			name = ""
		} else if name == "" {
			name = fmt.Sprint("l", in.label)
		}
		names[in.label] = name
	}
	wanted := map[string]bool{"start": true}
	for _, in := range f.code {
		if in.jump != 0 {
			wanted[names[in.jump]] = true
		}
	}
	name = "start"
	for _, in := range append(f.code, instruction{text: "{}"}) {
		if in.label != 0 {
			name = names[in.label]
			continue
		}
		if wanted[name] {
			body.WriteString(name + ": ")
		}
		name = ""
		in.render(&body, names[in.jump])
	}
	return body.String() + "}"
}

func (in instruction) render(body *strings.Builder, jump string) {
	switch {
	case in.jump == 0:
		for i, target := range in.targets {
			if body.WriteString(target.name); i < len(in.targets)-1 {
				body.WriteString(", ")
			} else {
				body.WriteString(" = ")
			}
		}
		body.WriteString(in.text + "\n")
	case in.text == "":
		fmt.Fprintf(body, "goto %s\n", jump)
	case in.onFalse:
		fmt.Fprintf(body, "if %s {} else { goto %s }\n", in.text, jump)
	default:
		fmt.Fprintf(body, "if %s { goto %s }\n", in.text, jump)
	}
}
