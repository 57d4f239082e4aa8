package worker

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxExactInteger is the largest integer up to which a float64 holds every one.
const maxExactInteger = 1 << 53

// decode reads JSON for a code step. A number is a float64, unless it is an integer too large for that.
func (s *step) decode(text string) (value any, err error) {
	options := []json.Options{jsontext.AllowInvalidUTF8(true)}
	if !s.firstEngine {
		options = append(options, json.WithUnmarshalers(json.UnmarshalFromFunc(decodeNumber)))
	}
	err = json.Unmarshal([]byte(text), &value, options...)
	return value, err
}

func decodeNumber(d *jsontext.Decoder, value *any) error {
	if d.PeekKind() != '0' {
		return errors.ErrUnsupported // use the default
	}
	literal, err := d.ReadValue()
	if err == nil {
		*value, err = number(string(literal))
	}
	return err
}

func number(literal string) (any, error) {
	if strings.ContainsAny(literal, ".eE") {
		return strconv.ParseFloat(literal, 64)
	}
	if n, err := strconv.ParseInt(literal, 10, 64); err == nil {
		if -maxExactInteger <= n && n <= maxExactInteger {
			return float64(n), nil
		}
		return n, nil
	}
	if n, err := strconv.ParseUint(literal, 10, 64); err == nil {
		return n, nil
	}
	return stdjson.Number(literal), nil
}

// forOthers writes numbers as package encoding/json does.
var forOthers = sync.OnceValue(func() *json.Marshalers {
	return json.JoinMarshalers(
		json.MarshalFunc(func(n stdjson.Number) ([]byte, error) { return stdjson.Marshal(n) }),
		json.MarshalFunc(func(d time.Duration) ([]byte, error) { return stdjson.Marshal(d) }),
	)
})

// forState also gives a large float an exponent, so that decode returns a float64 again and not an integer.
var forState = sync.OnceValue(func() *json.Marshalers {
	return json.JoinMarshalers(forOthers(), json.MarshalToFunc(func(e *jsontext.Encoder, x float64) error {
		if size := math.Abs(x); size > maxExactInteger && size <= math.MaxFloat64 {
			return e.WriteValue(strconv.AppendFloat(nil, x, 'e', -1, 64))
		}
		return errors.ErrUnsupported // use the default
	}))
})

// encode writes a code step's value, which errors call what.
func encode(what string, value any, numbers func() *json.Marshalers) (string, error) {
	data, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), json.WithMarshalers(numbers()))
	if err == nil {
		return string(data), nil
	}
	// The library varies its own wording on purpose, and replay compares ours.
	if cause := (*json.SemanticError)(nil); errors.As(err, &cause) && cause.GoType != nil {
		err = fmt.Errorf("it holds a %v", cause.GoType)
		if cause.Err != nil {
			err = fmt.Errorf("%w: %w", err, cause.Err)
		}
	}
	return "", fmt.Errorf("%s cannot be written as JSON: %w; use strings, numbers, booleans, slices and maps", what, err)
}

// sameValue reports whether before, read and written again, gives after.
func (s *step) sameValue(before, after string) bool {
	if before == after {
		return true
	}
	value, err := s.decode(before)
	if err == nil {
		before, err = encode("", value, forState)
	}
	return err == nil && before == after
}
