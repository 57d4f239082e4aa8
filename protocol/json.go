package protocol

import (
	"bytes"
	"errors"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Equal values must give equal bytes, since replay compares them. Bytes that
// are not UTF-8 become U+FFFD: failing would lose the event that holds them.
var encoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// Marshal encodes one of skein's own types. It panics on a value that JSON
// cannot hold, which only a programming error produces.
func Marshal[T any](v T) []byte {
	data, err := json.Marshal(v, encoding)
	if err != nil {
		panic(err)
	}
	return data
}

// Append is Marshal, onto the end of b.
func Append[T any](b []byte, v T) []byte {
	buffer := bytes.NewBuffer(b)
	if err := json.MarshalWrite(buffer, v, encoding); err != nil {
		panic(err)
	}
	return buffer.Bytes()
}

// Unmarshal decodes what skein itself wrote, ignoring unknown fields.
func Unmarshal[T any](data []byte, v *T) error { return json.Unmarshal(data, v) }

// Parse decodes a JSON object that a user wrote; what names it in errors. An
// unknown or repeated field is ErrInvalid. A blank message is the zero value.
func Parse[T any](what string, data []byte) (T, error) {
	var v T
	if data = bytes.TrimSpace(trimMark(data)); len(data) == 0 {
		return v, nil
	}
	if err := CheckDepth(what, data); err != nil {
		return v, err
	}
	if err := json.Unmarshal(data, &v, json.RejectUnknownMembers(true)); err != nil {
		return v, explain(what, err)
	}
	return v, nil
}

// CheckDepth refuses JSON that is nested deeper than MaxDepth. It leaves other faults to the decoder.
func CheckDepth(what string, data []byte) error {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= MaxDepth {
		return nil
	}
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(data)); decoder.StackDepth() <= MaxDepth; {
		if _, err := decoder.ReadToken(); err != nil {
			return nil //nolint:nilerr // the end of the input, or a fault that is not of depth
		}
	}
	return ErrTooLarge.Errorf("%s: JSON is nested more than %d deep", what, MaxDepth)
}

// trimMark drops the byte-order mark that some editors put before a file.
func trimMark(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }

func explain(what string, err error) *Error {
	var syntax *jsontext.SyntacticError
	if errors.As(err, &syntax) {
		return ErrInvalid.Errorf("%s: broken JSON at byte %d: %v", what, syntax.ByteOffset, syntax.Err)
	}
	var meaning *json.SemanticError
	switch {
	case !errors.As(err, &meaning):
		return ErrInvalid.Errorf("%s: %v", what, err)
	case meaning.JSONPointer == "":
		return ErrInvalid.Errorf("%s: must be a JSON object", what)
	case errors.Is(err, json.ErrUnknownName):
		return ErrInvalid.Errorf("%s: unknown field %q", what, meaning.JSONPointer[1:])
	case errors.Is(err, ErrInvalid):
		return ErrInvalid.Errorf("%s: field %q: %v", what, meaning.JSONPointer[1:], meaning.Err)
	}
	return ErrInvalid.Errorf("%s: field %q must be %s", what, meaning.JSONPointer[1:], describe(meaning.GoType))
}

func describe(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[Duration]():
		return `a duration such as "10m"`
	case reflect.TypeFor[[]byte]():
		return `a string of padded base64, with no "data:" prefix and no line breaks`
	case reflect.TypeFor[time.Time]():
		return `a time such as "2027-01-31T09:00:00Z"`
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	default:
		return "a whole number"
	}
}
