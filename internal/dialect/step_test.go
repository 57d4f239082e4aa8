package dialect_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/internal/dialect"
)

func asJSON(x any) string {
	data, err := json.Marshal(x)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// play runs a block and returns what it printed, followed by how it ended.
func play(code string, state map[string]any) string {
	var output strings.Builder
	result, err := dialect.RunStep(dialect.Step{
		Code: code, State: state, Stdout: &output,
		Ask: func(prompt string) string { return "re: " + prompt },
		Call: func(name string, args map[string]any) (any, error) {
			if name == "broken" {
				return nil, errors.New("it broke")
			}
			return map[string]any{"got": asJSON(args)}, nil
		},
	})
	switch {
	case err != nil:
		fmt.Fprint(&output, "error ", err)
	case result.Final:
		output.WriteString("final " + asJSON(result.Answer))
	case result.HasReturn:
		output.WriteString("return " + asJSON(result.Return))
	}
	return output.String()
}

func TestSteps(t *testing.T) {
	for code, want := range map[string]string{
		``:                                     ``,
		`// only a comment`:                    ``,
		`1 + 2`:                                `return 3`,
		`nil`:                                  `return null`,
		"x := 2\nunused := 3\nx * x // twice":  `return 4`,
		`fmt.Println(strings.ToUpper("a"))`:    "A\n",
		`s := []int{2, 1}; sort.Ints(s)`:       ``,
		`m := map[int]int{}; delete(m, 1)`:     ``,
		`m := map[int]int{1: 2}; m[1]`:         `return 2`,
		`Ask("why")`:                           `return "re: why"`,
		`Call("look", map[string]any{"n": 1})`: `return {"got":"{\"n\":1}"}`,
		`Call("broken", nil)`:                  `error repl:1: the code returned an error: it broke`,
		`strings.Cut("a=b", "=")`:              `return ["a","b",true]`,
		"for i := range 5 {\n switch i { case 2: return i }\n}\nfmt.Print(`never`)": `return 2`,
		`f := func() int { return 1 }; if f() == 1 { return }; 2`:                   ``,
		`return 1, nil`: `return 1`,
		"func() { FINAL(`done`) }()\nfmt.Print(`never`)":                                                                `final "done"`,
		"type t int\nfunc (t) String() string { FINAL(1); return `` }\nfmt.Print(t(0))":                                 `final 1`,
		"type row struct{ N int; hidden int }\nFINAL([]any{row{1, 2}})":                                                 `final [{"N":1}]`,
		"import (\n\"fmt\"\n\"os\"\ns \"strings\"\n)\nfmt.Print(s.Repeat(`a`, 2))":                                      `aa`,
		"x := 3\nfunc twice(n int) int { return n * k }\nconst k = 2\ntwice(x)":                                         `return 6`,
		"var memo = map[int]int{}\nfunc f(n int) int { memo[n]++; return memo[n] }\nf(1)\nf(1)":                         `return 2`,
		"package main\n\nimport \"fmt\"\n\nvar n = 1\n\nfunc init() { n++ }\nfunc main() {\n\tn++\n\tfmt.Print(n)\n}\n": `3`,
		"path := struct{ Base int }{4}\nsort := 1\npath.Base + sort":                                                    `return 5`,
		"func Ask() int { return 1 }\nAsk()":                                                                            `return 1`,
		"\ufeffx := `a\r\nb`\r\nx\r\n":                                                                                  `return "a\nb"`,

		"x := 1\ny := x + `a`": "error repl:2:6: invalid operation: x + `a` (mismatched types int and untyped string)",
		"x := 1\nif x {":       "error repl:3:2: expected '}', found 'EOF'",
		"}\nvar f = func() {":  "error repl:1:1: this } closes nothing; remove it",
		"func f(s []int) int {\nreturn s[3]\n}\nfmt.Print(1)\nf(nil)": "1error repl:2: panic: runtime error: index out of range",
		"\ngo func() {}()":          "error repl:2:1: go is not supported",
		"import \"os\"\nos.Exit(1)": `error repl:2:1: package "os" is not available`,
		"time.Now()":                "error repl:1:6: time.Now does not exist or is not available here; code here has no clock",
		"State = nil":               "error repl:1:1: State itself cannot be replaced",
		"host.Stopped()":            "error repl:1:1: undefined: host",
	} {
		if got := play(code, nil); got != want && (!strings.Contains(want, "error ") || !strings.HasPrefix(got, want)) {
			t.Errorf("%q\ngot  %q\nwant %q", code, got, want)
		}
	}
}

func TestOrdinaryStepsPrintWhatGoPrints(t *testing.T) {
	t.Parallel()
	programs := parsePrograms(t, "testdata/steps.txt")
	for i, want := range compileAll(t, programs, len(programs)) {
		p := programs[i]
		if got := play(p.declarations+"\n"+printFunc+p.body+"\nreturn", nil); got != want || strings.HasSuffix(want, "panic\n") {
			t.Errorf("%s\ngot:\n%s\nwant:\n%s", p.name, got, want)
		}
	}
}

func TestAllRefusalsComeAtOnceWithARemedy(t *testing.T) {
	lines := []struct{ code, remedy string }{
		{`import "math/rand/v2"`, ""},
		{`func keys[K comparable](m map[K]int) []K { return nil }`, "declare it for each type"},
		{`type stack[T any] struct{ items []T }`, "declare it for each type"},
		{`func (s *stack[T]) push(x T) { s.items = append(s.items, x) }`, "declare it for each type"},
		{`var s stack[int]; s.push(len(keys(map[int]int{})))`, ""},
		{`data, _ := os.ReadFile("a.csv")`, "read_file"},
		{`os.WriteFile("b.csv", data, 0o644)`, ""},
		{`defer fmt.Println(len(data))`, "make the call before each return"},
		{`start := time.Now()`, "time.Parse"},
		{`time.Sleep(start.Sub(start))`, "leave it out"},
		{`http.Get("a")`, "use an action"},
		{`done := make(chan int); <-done`, "use a slice"},
		{`var mu sync.Mutex; mu.Lock()`, "one after another"},
		{`log.Fatal(1)`, "fmt.Println"},
		{`rand.IntN(3)`, "sha256.Sum256"},
		{`filepath.Glob("*")`, "list_dir"},
		{`decimal.New(1)`, "math/big, math/bits, net/url"},
		{`total++`, "only State lasts"},
		{`println(1)`, "use fmt.Println"},
		{`json.Unmarshal()`, "not enough arguments"},
		{`*time.UTC = time.Location{}`, "keep the pointer"},
		{`fmt.Println(recover())`, "return an error instead"},
	}
	var code []string
	for _, line := range lines {
		code = append(code, line.code)
	}
	report := strings.TrimPrefix(play(strings.Join(code, "\n"), nil), "error ")
	problems := strings.Split(report, "\n")
	for i, line := range lines {
		if line.remedy == "" {
			continue
		}
		if len(problems) == 0 || !strings.HasPrefix(problems[0], fmt.Sprintf("repl:%d:", i+1)) || !strings.Contains(problems[0], line.remedy) || strings.HasSuffix(problems[0], "…") {
			t.Fatalf("want %q for line %d, and nothing before it, in:\n%s", line.remedy, i+1, report)
		}
		problems = problems[1:]
	}
}

func TestStateIsChangedInPlace(t *testing.T) {
	state := map[string]any{"n": 1.0, "old": true}
	code := `type pair struct{ A, B string }
		State["n"] = State["n"].(float64) + 1
		State["pair"] = pair{"a", "b"}
		delete(State, "old")
		panic("late")`
	if got := play(code, state) + " " + asJSON(state); got != `error repl:5: panic: late {"n":2,"pair":{"A":"a","B":"b"}}` {
		t.Error(got)
	}
}

func BenchmarkTrivialStep(b *testing.B) {
	for b.Loop() {
		if got := play(`fmt.Println(1 + 1)`, nil); got != "2\n" {
			b.Fatal(got)
		}
	}
}
