package dialect_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/skein/skein/internal/dialect"
)

func TestRefusals(t *testing.T) {
	const shared = "could change the package variable v"
	for _, c := range []struct{ declarations, body, want string }{
		{"", `go P()`, "go is not supported"},
		{"", `defer P()`, "make the call before each return"},
		{"", `_ = make(chan int)`, "channels are not supported"},
		{"", `select {}`, "channels are not supported"},
		{"", `recover()`, "return an error instead"},
		{"", `println(1)`, "use fmt.Println"},
		{"", `P(2i)`, "complex numbers"},
		{"func id[T any](x T) T { return x }", ``, "type parameters"},
		{"type list[T any] []T", ``, "type parameters"},
		{"func outside()", ``, "has no body"},
		{"func each(yield func(int) bool) {}", `for range each {}`, "range over a slice"},
		{"", `for range map[*int]int{} {}`, "no order that a replay could repeat"},
		{"", `_ = maps.Keys(map[any]int{})`, "no order that a replay could repeat"},
		{"type T int; func (T) MarshalJSON() ([]byte, error) { return nil, nil }", ``, "cannot call this MarshalJSON"},
		{"type T int; func (T) Write([]byte) (int, error) { return 0, nil }", ``, "cannot call this Write"},
		{"type T int; func (T) IsZero() bool { return true }; type S struct{ A T `json:\",omitzero\"` }", ``, "omitzero cannot"},
		{"type T struct{ strings.Builder }", ``, "give the field a name"},
		{"type T strings.Builder", ``, "has private fields"},
		{"type I interface{ M() }; type T struct{ A []I }", `json.Unmarshal(nil, new(T))`, "decode into json.RawMessage"},
		{"type b struct{ A int }; type T struct{ *b }", `json.NewDecoder(nil).Decode(new(T))`, "embed it by value"},
		{"", `regexp.MustCompile("").MatchReader(nil)`, "io.RuneReader is not available"},
		{"type T []T", ``, "wrap it in a struct"},
		{"", `var a [1 << 30]int; _ = a`, "use a slice"},
		{"", `*base64.StdEncoding = *base64.URLEncoding`, "keep the pointer"},
		{"", `p := time.Unix(0, 0).Location(); *p = time.Location{}`, "keep the pointer"},
		{"", `time.Local = nil`, "cannot be replaced"},
		{"", `big.NewInt(1).Rand(nil, nil)`, "rand.Rand is not available"},
		{"", `fmt.Scan()`, "fmt.Scan does not exist or is not available"},
		{"", `host.New(nil)`, "host.New does not exist or is not available"},
		{"", `host.NewSurface("", nil)`, "host.NewSurface does not exist"},
		{"var _ host.Kernel", ``, "host.Kernel does not exist"},
		{"", `io.EOF = nil`, "cannot be replaced"},
		{"", `_ = &(strconv.ErrSyntax)`, "cannot be replaced"},
		{"", `unicode.Latin.LatinOffset = 1`, "only be passed straight"},
		{"", `json.Unmarshal(nil, unicode.Latin)`, "only be passed straight"},
		{"", `unused := 1`, "declared and not used"},
		{"", `var s string = 1; _ = s`, "cannot use 1"},

		{"var v int", `v++`, shared},
		{"var v int", `(v), _ = 1, 2`, shared},
		{"var v int", `for v = range 3 {}`, shared},
		{"var v int", `p := &v; *p = 1`, shared},
		{"var v int", `fmt.Sscan("1", &v)`, shared},
		{"var v struct{ a [1]int }", `v.a[0] = 1`, shared},
		{"var v [1]int", `s := v[:]; s[0] = 1`, shared},
		{"var v = []int{1}", `_ = append(v[:0], 2)`, shared},
		{"var v = []int{1}", `copy(v, []int{2})`, shared},
		{"var v = []int{2, 1}", `slices.Sort(v)`, shared},
		{"var v = []int{1}", `_ = struct{ s []int }{v}`, shared},
		{"var v = []int{1}", `var x any = v; x.([]int)[0] = 2`, shared},
		{"var v = []int{1}; func set(s []int) { s[0] = 2 }", `set(v)`, shared},
		{"var v = []int{1}; func set(s ...[]int) { s[0][0] = 2 }", `set(v)`, shared},
		{"var v = []int{1}; func get() []int { return v }", ``, shared},
		{"var v = []int{1}; func get() (s []int) { s = v; return }", ``, shared},
		{"var v = []int{1}; var w = v", `w[0] = 2`, "could change the package variable"},
		{"var v = [][]int{{1}}", `for _, s := range v { s[0] = 2 }`, shared},
		{"var v = [][]int{{1}}", `slices.Clone(v)[0][0] = 2`, shared},
		{"var v = map[string]int{}", `v["a"]++`, shared},
		{"var v = map[string]int{}", `delete(v, "a")`, shared},
		{"var v = map[string]int{}", `clear(v)`, shared},
		{"var v = map[string][]int{}", `s, _ := v["a"]; s[0] = 1`, shared},
		{"type T int; func (t *T) inc() { *t++ }; var v T", `v.inc()`, shared},
		{"type T int; func (t *T) inc() { *t++ }; var v T", `f := v.inc; f()`, shared},
		{"type T []int; func (t T) String() string { t[0]++; return `` }; var v = T{1}", `_ = fmt.Sprint(v)`, shared},
		{"type T int; func (t *T) Error() string { *t++; return `` }; var v error = new(T)", `_ = v.Error()`, shared},
		{"type T int; func (t *T) Error() string { *t++; return `` }; var v = fmt.Errorf(`%w`, new(T))", `P(v)`, shared},
		{"var v = big.NewInt(1)", `v.Add(v, v)`, shared},
		{"var v time.Time", `v.UnmarshalText(nil)`, shared},
		{"var v = url.Values{}", `v.Set("a", "b")`, shared},
		{"var v strings.Builder", `v.WriteString("x")`, shared},
		{"var v = errors.New(``)", `v = nil`, shared},
		{"var v = regexp.MustCompile(``)", `v.Longest()`, shared},
		{"var v = regexp.MustCompile(``)", `v.SubexpNames()[0] = "x"`, shared},
		{"var v = regexp.MustCompile(``)", `json.Unmarshal(nil, v)`, shared},
		{"var v = func() func() { n := 0; return func() { n++ } }()", `v()`, "declare it with func"},
	} {
		err := dialect.Check(program{declarations: c.declarations, body: c.body}.files())
		if err == nil || !regexp.MustCompile(`^loop\.go:[13]:\d+: .*`+regexp.QuoteMeta(c.want)).MatchString(err.Error()) {
			t.Errorf("%s; %s: got %v; want %q", c.declarations, c.body, err, c.want)
		}
	}
}

func TestProblemsAreListedInOrder(t *testing.T) {
	run := file(runHead + " return host.Stopped() }")
	for want, files := range map[string]map[string]string{
		"a.go:2:12: defer is not supported; make the call before each return\nb.go:3:2: go is not supported, since a run must repeat exactly; call the function directly": {
			"b.go": file("\nfunc b() {\n\tgo a()\n}"), "a.go": file("\nfunc a() { defer b() }"),
		},
		`a.go:2:8: package "os" is not available: code here has no files`: {"a.go": file("\nimport \"os\"\nvar _ = os.Args"), "loop.go": run},
		`a.go:2:8: package "./x" is not available`:                        {"a.go": file("\nimport \"./x\""), "loop.go": run},
		"a.go:1:9: the package has no Run; declare func Run(":             {"a.go": file("")},
		"a.go:2:6: Run has the wrong type":                                {"a.go": file("\nfunc Run() {}")},
		"a.go:1:9: the package is named main":                             {"a.go": "package main"},
		"a.go:1:1: build constraints are not supported":                   {"a.go": "//go:build ignore\n\n" + run},
		"a.go:2:9: expected ')'":                                          {"a.go": file("\nfunc f( {")},
		`"a_linux.go" is not a file that Go would always compile`:         {"a_linux.go": run},
		`"../a.go" is not a file`:                                         {"../a.go": run},
		"the orchestrator has no files":                                   {},
	} {
		if err := dialect.Check(files); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func lines(n int, format string) string {
	var text strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&text, format+"\n", i, i-1)
	}
	return text.String()
}

// Without its limit, each of these would take the checker's memory, its stack or hours.
func TestHostileSourceIsRefused(t *testing.T) {
	many := map[string]string{}
	for i := range 65 {
		many[fmt.Sprintf("f%d.go", i)] = ""
	}
	if err := dialect.Check(many); err == nil || !strings.Contains(err.Error(), "the limit is 64") {
		t.Errorf("65 files: %v", err)
	}
	callAll := strings.ReplaceAll(lines(100, "f%[1]d();"), "\n", "")
	for _, c := range []struct{ text, want string }{
		{strings.Repeat(" ", 1<<20), "the limit is 1048576"},
		{"var _ = " + strings.Repeat("(", 400_000), "brackets nest more than 100"},
		{"var _ = " + strings.Repeat("!", 900_000) + "true", "nesting depth"},
		{"var _ " + strings.Repeat("[]", 400_000) + "int", "nesting depth"},
		{"var _ = 1" + strings.Repeat("+1", 50_000), "nested or chained"},
		{"func f() { " + strings.Repeat("if true {} else ", 50_000) + "{} }", "nested or chained"},
		{"const c0 = `x`\n" + lines(60, "const c%d = c%d + c%[2]d") + "var _ = len(c60)", "constant expressions come to"},
		{"func f() { const c = `x`; " + strings.Repeat("{ const c = c + c; ", 60) + "_ = len(c)" + strings.Repeat("}", 61), "constant expressions come to"},
		{"type T0 int\n" + lines(60, "type T%d struct{ a, b T%d }"), "parts when written out"},
		{"type T0 = int\n" + lines(60, "type T%d = func(T%d, T%[2]d)"), "parts when written out"},
		{"var _ " + strings.Repeat("*struct{ a, b ", 60) + "int" + strings.Repeat("}", 60), "parts when written out"},
		{"type T[P any] struct{ a, b *T[[2]P] }", "type parameters"},
		{"func f() { v0 := 0\n" + lines(50_000, "v%d := &v%d") + "}", "uses of & and new"},
		{"func f() {" + strings.Repeat("cmp.Or(1)\n", 2000) + "}", "like those of package slices"},
		{"var v0 = 0\n" + lines(2000, "var v%d = v%d"), "more than 1024 names"},
		{lines(100, "func f%[1]d() {"+callAll+"}"), "refer to each other"},
		{"func f(x any) { switch x.(type) {\n" + lines(20_000, "case [%[1]d]int:") + "} }", "more than 1024 cases"},
		{"func f() {" + strings.Repeat("x()\n", 200_000) + "}", "names, operators and statements"},
		{"func f() {" + strings.Repeat("x()\n", 20_000) + "}", "undefined: x"},
		{"type I interface{" + lines(65, "m%[1]d()") + "}", "parts when written out"},
	} {
		err := dialect.Check(map[string]string{"a.go": "package orchestrator\n" + c.text})
		if err == nil || !strings.Contains(err.Error(), c.want) || len(err.Error()) > 12_000 {
			t.Errorf("%.60q: got %.300v; want %q", c.text, err, c.want)
		}
	}
}
