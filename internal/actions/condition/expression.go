// Package condition decides whether a call meets a rule's allow_if or allow_commands. It runs nothing, and
// whatever it cannot decide is reported as such, so that a person is asked.
package condition

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm"
)

// The functions that replace operators. No expression can name them.
const (
	compareFunction   = "<compare>"
	calculateFunction = "<calculate>"
	textFunction      = "<text>"
)

// functions are those of expr that an expression may call. The others round numbers, or read the clock.
var functions = []string{"all", "any", "count", "filter", "keys", "len", "lower", "map", "none", "one", "split", "trim", "upper"}

// Expression is a compiled allow_if.
type Expression struct {
	program   *vm.Program
	arguments []string
}

// Compile checks an expression's syntax, its functions, and that it can be true or false.
func Compile(source string) (*Expression, error) {
	strict := &strictOperators{source: []rune(source)}
	program, err := expr.Compile(source, expr.Patch(strict), expr.AsBool(), expr.Optimize(false),
		expr.Function(compareFunction, compare, new(func(string, any, any) bool)),
		expr.Function(calculateFunction, calculate, new(func(string, any, any) number)),
		expr.Function(textFunction, requireText, new(func(any) string)))
	if strict.err != nil {
		return nil, strict.err
	}
	if err != nil {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fmt.Errorf(`%s; write a condition such as "cents <= 5000"`, firstLine)
	}
	arguments := slices.DeleteFunc(strict.variables, func(name string) bool {
		return name == "labels" || name == "$env" || slices.Contains(strict.declared, name)
	})
	return &Expression{program, arguments}, nil
}

// Arguments returns the names of the arguments that the expression reads.
func (e *Expression) Arguments() []string { return slices.Clone(e.arguments) }

// Holds evaluates the expression over a call's arguments, which are a JSON object, and its thread's labels.
func (e *Expression) Holds(arguments string, labels map[string]string) (bool, error) {
	variables, err := decode(arguments)
	if err != nil {
		return false, err
	}
	labelValues := make(map[string]any, len(labels))
	for name, value := range labels {
		labelValues[name] = value
	}
	variables["labels"] = labelValues // set last, so that an argument cannot pose as the labels
	result, err := expr.Run(e.program, variables)
	return result == true, err
}

// strictOperators replaces the operators that would round a number, overflow, or accept a missing value.
type strictOperators struct {
	source []rune
	err    error
	// variables are the names that the expression reads, and declared those that it defines with let.
	variables, declared []string
}

func (s *strictOperators) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if !strings.HasPrefix(n.Value, "<") {
			s.variables = append(s.variables, n.Value)
		}
	case *ast.VariableDeclaratorNode:
		s.declared = append(s.declared, n.Name)
	case *ast.FloatNode:
		at := n.Location()
		ast.Patch(node, &ast.ConstantNode{Value: number{strings.ReplaceAll(string(s.source[at.From:at.To]), "_", "")}})
	case *ast.UnaryNode:
		if n.Operator == "-" || n.Operator == "+" {
			ast.Patch(node, call(calculateFunction, &ast.StringNode{Value: n.Operator}, &ast.IntegerNode{}, n.Node))
		}
	case *ast.BinaryNode:
		s.binary(node, n)
	case *ast.BuiltinNode:
		if !slices.Contains(functions, n.Name) {
			s.unknownFunction(n.Name)
		}
	case *ast.CallNode:
		// The middle of a < b < c is visited twice, so it may have been replaced already.
		if name, ok := n.Callee.(*ast.IdentifierNode); !ok || !strings.HasPrefix(name.Value, "<") {
			s.unknownFunction(n.Callee.String())
		}
	}
}

func (s *strictOperators) binary(node *ast.Node, n *ast.BinaryNode) {
	operator := &ast.StringNode{Value: n.Operator}
	switch n.Operator {
	case "==", "!=", "<", "<=", ">", ">=", "in":
		if !is[*ast.NilNode](n.Left) && !is[*ast.NilNode](n.Right) {
			ast.Patch(node, call(compareFunction, operator, n.Left, n.Right))
		}
	case "+", "-", "*", "/":
		ast.Patch(node, call(calculateFunction, operator, n.Left, n.Right))
	case "contains", "startsWith", "endsWith", "matches":
		n.Left = call(textFunction, n.Left)
		if !is[*ast.StringNode](n.Right) { // a literal pattern is checked at compile time
			n.Right = call(textFunction, n.Right)
		}
	case "&&", "||", "and", "or", "??":
	default:
		s.err = fmt.Errorf("the operator %s is not supported; numbers take + - * / and comparisons", n.Operator)
	}
}

func (s *strictOperators) unknownFunction(name string) {
	s.err = fmt.Errorf("there is no function %s; use one of %s", name, strings.Join(functions, ", "))
}

func is[T ast.Node](node ast.Node) bool {
	_, ok := node.(T)
	return ok
}

func call(function string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: function}, Arguments: arguments}
}

func requireText(operands ...any) (any, error) {
	if text, ok := operands[0].(string); ok {
		return text, nil
	}
	return nil, errors.New("a value is missing, or is not text")
}
