package rt

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/token"
	"reflect"
	"strings"
)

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
		for name := range strings.SplitSeq(mismatch.Field, ".") {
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
			t, embedded = t.jsonField(name)
		}
		where = "struct field " + owner + "." + mismatch.Field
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

// jsonField returns the type of the field that JSON knows by this name, and whether it is embedded.
func (t *Type) jsonField(name string) (*Type, bool) {
	for i, field := range t.Fields {
		stored := t.Go.Field(i)
		tagged, _, _ := strings.Cut(stored.Tag.Get("json"), ",")
		if tagged == name || tagged == "" && stored.Name == name {
			return field.Type, stored.Anonymous && tagged == ""
		}
	}
	return nil, false
}
