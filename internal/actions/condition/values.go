package condition

import (
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Longer numbers, and longer exponents, would take much time and memory to compute with exactly.
const (
	maxNumberLength   = 1000
	maxExponentLength = 4
)

var errOperands = errors.New("a value is missing, or has the wrong type")

// number is a number as it was written, so that none of its digits is lost.
type number struct{ text string }

var exactNumbers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into *any) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	text, err := decoder.ReadValue()
	*into = number{string(text)}
	return err
}))

// decode refuses arguments that a tool might read differently than a rule does.
func decode(arguments string) (map[string]any, error) {
	var object map[string]any
	if err := json.Unmarshal([]byte(arguments), &object, exactNumbers); err != nil {
		return nil, err
	}
	if object == nil || hasAmbiguousNames(object) {
		return nil, errors.New("the arguments are not an object, or have names that differ only in case")
	}
	return object, nil
}

// hasAmbiguousNames finds names such as "cents" and "Cents", which many JSON decoders take for the same.
func hasAmbiguousNames(value any) bool {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if hasAmbiguousNames(item) {
				return true
			}
		}
	case map[string]any:
		seen := make(map[string]bool, len(value))
		for name, member := range value {
			folded := strings.ToLower(strings.ToUpper(name))
			if seen[folded] || hasAmbiguousNames(member) {
				return true
			}
			seen[folded] = true
		}
	}
	return false
}

// rational returns nil for a value that is not a number, or is too long.
func rational(value any) *big.Rat {
	switch value := value.(type) {
	case int:
		return big.NewRat(int64(value), 1)
	case number:
		if _, exponent, _ := strings.Cut(strings.ToLower(value.text), "e"); len(value.text) <= maxNumberLength && len(exponent) <= maxExponentLength {
			exact, _ := new(big.Rat).SetString(value.text)
			return exact
		}
	}
	return nil
}

// calculate takes an operator and two numbers.
func calculate(operands ...any) (any, error) {
	a, b := rational(operands[1]), rational(operands[2])
	if a == nil || b == nil {
		return nil, errOperands
	}
	switch operands[0] {
	case "+":
		a.Add(a, b)
	case "-":
		a.Sub(a, b)
	case "*":
		a.Mul(a, b)
	default:
		if b.Sign() == 0 {
			return nil, errors.New("division by zero")
		}
		a.Quo(a, b)
	}
	return number{a.RatString()}, nil
}

// compare takes an operator and two values.
func compare(operands ...any) (any, error) {
	if operands[0] == "in" {
		return isIn(operands[1], operands[2])
	}
	sign, err := order(operands[1], operands[2])
	switch operands[0] {
	case "==":
		return sign == 0, err
	case "!=":
		return sign != 0, err
	case "<":
		return sign < 0, err
	case "<=":
		return sign <= 0, err
	case ">":
		return sign > 0, err
	}
	return sign >= 0, err
}

// order compares two numbers, two strings or two booleans.
func order(a, b any) (int, error) {
	switch a := a.(type) {
	case string:
		if b, ok := b.(string); ok {
			return strings.Compare(a, b), nil
		}
	case bool:
		if b, ok := b.(bool); ok {
			return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)), nil
		}
	default:
		if a, b := rational(a), rational(b); a != nil && b != nil {
			return a.Cmp(b), nil
		}
	}
	return 0, errOperands
}

// isIn looks for an item of a list, or a name of an object.
func isIn(value, collection any) (bool, error) {
	var items []any
	switch collection := collection.(type) {
	case []any:
		items = collection
	case []string:
		for _, item := range collection {
			items = append(items, item)
		}
	case map[string]any:
		for name := range collection {
			items = append(items, name)
		}
	default:
		return false, errOperands
	}
	for _, item := range items {
		if sign, err := order(value, item); err != nil || sign == 0 {
			return err == nil, err
		}
	}
	return false, nil
}
