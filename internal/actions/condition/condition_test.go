package condition

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/protocol"
)

func TestExpressions(t *testing.T) {
	for _, test := range []struct{ expression, arguments, want string }{
		{`cents <= 5000`, `{"cents":5000}`, "true"},
		{`cents <= 5000`, `{"cents":5e3}`, "true"},
		{`cents <= 5000`, `{"cents":5001}`, "false"},
		{`cents <= 5000`, `{"cents":5000.00000000000000001}`, "false"},
		{`cents <= 5000`, `{"cents":18446744073709551617}`, "false"},
		{`id == 9007199254740992`, `{"id":9007199254740993}`, "false"},
		{`a + b == 0.3`, `{"a":0.1,"b":0.2}`, "true"},
		{`price * count <= 5000`, `{"price":4294967296,"count":4294967296}`, "false"},
		{`-1.5 < cents / 2 < 1_0.5`, `{"cents":20}`, "true"},
		{`id in [1, 2.0]`, `{"id":2}`, "true"},
		{`id not in [1, 2]`, `{"id":2.0}`, "false"},
		{`all(items, .cents < 10) && len(items) <= 2 && items[0].cents == 1`, `{"items":[{"cents":1},{"cents":9}]}`, "true"},
		{`lower(to) endsWith "@example.com" and to matches "^[A-Z]"`, `{"to":"A@EXAMPLE.com"}`, "true"},
		{`(cents ?? 0) < 5 && note == nil && dry == true`, `{"dry":true}`, "true"},
		{`labels.tier == "gold" && "tier" in labels`, `{}`, "true"},
		{`labels.tier == "mine"`, `{"labels":{"tier":"mine"}}`, "false"},
		{`dry`, `{}`, "false"},
		{`cents <= 5000`, `{}`, "error"},
		{`cents <= 5000`, `{"cents":"1"}`, "error"},
		{`cents <= 5000`, `{"cents":1e-999999}`, "error"},
		{`cents <= 5000`, `{"cents":1,"cents":9999}`, "error"},
		{`cents <= 5000`, `{"cents":1,"Cents":9999}`, "error"},
		{`1 / cents < 1`, `{"cents":0}`, "error"},
		{`to != "root"`, `{}`, "error"},
		{`to != "root"`, `{"to":["root"]}`, "error"},
		{`to not in ["root"]`, `{}`, "error"},
		{`not (path contains "..")`, `{}`, "error"},
		{`!force`, `{}`, "error"},
		{`labels.stage != "production"`, `{}`, "error"},
	} {
		expression, err := Compile(test.expression)
		if err != nil {
			t.Errorf("%s: %v", test.expression, err)
			continue
		}
		holds, err := expression.Holds(test.arguments, map[string]string{"tier": "gold"})
		got := fmt.Sprint(holds)
		if err != nil {
			got = "error"
		}
		if got != test.want {
			t.Errorf("%s on %s is %s (%v), want %s", test.expression, test.arguments, got, err, test.want)
		}
	}
}

func TestMistakesAreFoundAtCompileTime(t *testing.T) {
	for source, want := range map[string]string{
		`cents <=`: "unexpected token", `cents = 5`: "unexpected token", `cents + 1`: "expected bool", `"yes"`: "expected bool",
		`small(cents)`: "no function small", `now() > at`: "no function now", `cents ** 2 < 9`: "operator **", `to matches "("`: "regexp",
	} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", source, err, want)
		}
	}
	for _, entry := range []string{"", "go test; ls", "A=1 go", "go $X", "go >x", "go '"} {
		if _, err := ParseCommands([]string{entry}); err == nil {
			t.Errorf("%q was taken as a command", entry)
		}
	}
}

func TestCommands(t *testing.T) {
	allowed, err := ParseCommands([]string{"go test", "go build", "tail"})
	if err != nil {
		t.Fatal(err)
	}
	for want, scripts := range map[bool][]string{
		true: {
			"go test", " go\ttest  ./... ", `"go" 'test' -run 'A|B$' -run C$`, "go build && go test | tail -n 5", "go build\ngo test;", "go test # all", `go test '$(x); y'`,
		},
		false: {
			"", "# go test", "go", "go testx", "go vet", "./go test", "'go test'", "go test; rm x", "go test && rm x", "go test || rm x", "go test | sh",
			"go test\nrm x", "go test & rm x", "go test &", "! go test", "go test $(rm x)", "go test `rm x`", `go test "$(rm x)"`, "go test $HOME",
			"go test ${A:=b}", "go test $((1))", "go test <(rm x)", "go test > x", "go test 2>&1", "go test < x", "> x", "go test <<E\nE", "A=1 go test",
			"PATH=.; go test", "(go test)", "{ go test; }", "go() { tail; }; go test", "if go test; then go build; fi", "env go test", "go test '",
			"go test # \\\nrm x", "go test \\\r\nrm x", "go\rtest", "go test\x00", `go test $'\'' ; rm x ; '\'`, "go test $[1]",
		},
	} {
		for _, script := range scripts {
			if got := allowed.Allow(string(protocol.Marshal(map[string]string{"command": script}))); got != want {
				t.Errorf("%q is allowed: %t", script, got)
			}
		}
	}
}
