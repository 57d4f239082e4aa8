package rt

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/token"
	"reflect"
	"strings"
)

// decode has JSON fill target. JSON follows a pointer that it finds in an
// interface, so those that are boxed are taken out of their boxes meanwhile.
func decode(target any, fill func(any) error) error {
	plain := reflect.ValueOf(Unbox(target))
	boxes := map[any]any{}
	eachInterface(plain, map[any]bool{}, func(slot reflect.Value) {
		if pointer, t := open(slot.Interface()); t != nil && t.Go.Kind() == reflect.Pointer && slot.NumMethod() == 0 {
			boxes[pointer] = slot.Interface()
			slot.Set(reflect.ValueOf(pointer))
		}
	})
	err := fill(Unbox(target))
	if len(boxes) > 0 {
		eachInterface(plain, map[any]bool{}, func(slot reflect.Value) {
			if slot.Elem().Kind() == reflect.Pointer && boxes[slot.Interface()] != nil {
				slot.Set(reflect.ValueOf(boxes[slot.Interface()]))
			}
		})
	}
	return renamed(err, target)
}

// eachInterface visits the interfaces that can be stored into through v.
func eachInterface(v reflect.Value, seen map[any]bool, visit func(reflect.Value)) {
	if v.Kind() == reflect.Pointer && !v.IsNil() && !seen[v.Interface()] {
		seen[v.Interface()] = true
		v = v.Elem()
	}
	if !v.CanSet() {
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		eachInterface(reflect.ValueOf(Unbox(v.Interface())), seen, visit)
		visit(v)
	case reflect.Pointer:
		if !v.IsNil() && !seen[v.Interface()] {
			eachInterface(v, seen, visit)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				eachInterface(field, seen, visit)
			}
		}
	case reflect.Slice, reflect.Array:
		// A slice may hold itself, and its spare room is decoded into as well.
		if all := v.Slice(0, v.Cap()); v.Cap() > 0 && !seen[[2]any{all.Index(0).Addr().Interface(), v.Cap()}] {
			seen[[2]any{all.Index(0).Addr().Interface(), v.Cap()}] = true
			for _, element := range all.Seq2() {
				eachInterface(element, seen, visit)
			}
		}
	}
}

// renamed puts the names of the source's own types back into an error from
// decoding into target. The error's path leads to the field, and so to its type.
func renamed(err error, target any) error {
	_, t := open(target)
	var mismatch *json.UnmarshalTypeError
	if t == nil || t.Go.Kind() != reflect.Pointer || !errors.As(err, &mismatch) {
		return err
	}
	t = t.Elem
	where := "value"
	if mismatch.Field != "" {
		owner := mismatch.Struct
		embedded := false
		path := strings.Split(mismatch.Field, ".")
		for i, name := range path {
			for t != nil && t.Elem != nil {
				t = t.Elem
			}
			if t == nil || !t.Own {
				t = nil
				break
			}
			if !embedded && mismatch.Struct == "" {
				owner = t.shortName()
			}
			t, path[i], embedded = t.jsonField(name)
		}
		where = "struct field " + owner + "." + strings.Join(path, ".")
	}
	for t != nil && t.Go != mismatch.Type {
		t = t.Elem
	}
	name := mismatch.Type.String()
	if t != nil {
		name = t.Name
	}
	return fmt.Errorf("json: cannot unmarshal %s into Go %s of type %s", mismatch.Value, where, name)
}

// shortName returns a type's name without its package, or "" if it has none.
func (t *Type) shortName() string {
	pkg, name, _ := strings.Cut(t.Name, ".")
	if !token.IsIdentifier(pkg) {
		return ""
	}
	return name
}

// jsonField returns the type of the field that JSON knows by this name, its name in Go's errors, and whether it is embedded.
func (t *Type) jsonField(name string) (*Type, string, bool) {
	for i, field := range t.Fields {
		stored := t.Go.Field(i)
		tagged, _, _ := strings.Cut(stored.Tag.Get("json"), ",")
		if tagged == name {
			return field.Type, name, false
		}
		if tagged == "" && stored.Name == name {
			return field.Type, field.Name, stored.Anonymous
		}
	}
	return nil, name, false
}
