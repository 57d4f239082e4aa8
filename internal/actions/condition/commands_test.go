package condition

import (
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/skein/skein/protocol"
)

// FuzzAllow reads each allowed script again as bash would, which /bin/sh may be. Nothing is run.
func FuzzAllow(f *testing.F) {
	for _, script := range []string{
		"go test ./...", `go "test" -run 'A|B' && go test | go test # so`, "go test $x $(ls) ${y} $((1))", `go test $'a\'' $"b" $[1]`,
		"go test &>f <(ls)", "go test a\\;b {a,b} ~ !x\ngo test", "A=1 go test", "go test |& ls", "go test \"$\"'a' \\$ a#b",
	} {
		f.Add(script)
	}
	allowed := Commands{{"go", "test"}}
	allow := func(script string) bool {
		return allowed.Allow(string(protocol.Marshal(map[string]string{"command": script})))
	}
	f.Fuzz(func(t *testing.T, script string) {
		if script = strings.ToValidUTF8(script, "?"); !allow(script) {
			return
		}
		if allow(script+"\nls") || allow("ls;"+script) {
			t.Fatalf("%q lets another command through", script)
		}
		file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(script), "")
		if err != nil {
			return // bash would refuse it
		}
		for node := range syntax.Preorder(file) {
			switch node := node.(type) {
			case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ParamExp, *syntax.ArithmExp, *syntax.Redirect, *syntax.Assign:
				t.Fatalf("to bash, %q has a %T", script, node)
			case *syntax.CallExpr:
				written := strings.NewReplacer(`"`, "", "'", "").Replace(script[node.Pos().Offset():node.End().Offset()])
				if words := strings.Fields(written); len(words) < 2 || words[0] != "go" || words[1] != "test" {
					t.Fatalf("to bash, %q runs %q", script, written)
				}
			}
		}
	})
}
