package dialect_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/dialect"
)

const runHead = "func Run(h *host.Host, in host.Input) host.Outcome {"

// kernel answers the two calls that these tests make.
type kernel struct {
	host.Kernel
	note func(text string)
}

func (k kernel) EmitEvent(_, text string) { k.note(text) }
func (k kernel) CheckBudget() host.Budget { return host.Budget{Tokens: 7} }

func mustCompile(t testing.TB, text string, o dialect.Options) *dialect.Program {
	t.Helper()
	compiled, err := dialect.Compile(map[string]string{"loop.go": file(text)}, o)
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

func TestAPanicNamesTheAuthorsLine(t *testing.T) {
	const declarations = `type T struct{ n int; next *T }
		type E struct{}
		func (E) Error() string { return "own error" }
		func fine() int { s := []int{1}; return s[0] }`
	const nilPointer = "runtime error: invalid memory address or nil pointer dereference"
	for statement, want := range map[string]string{
		`panic("boom")`:                   "boom",
		`panic(E{})`:                      "own error",
		`panic(fmt.Errorf("code %d", 4))`: "code 4",
		`_ = s[fine()]`:                   "runtime error: index out of range",
		`_ = "abc"[5+zero:]`:              "runtime error: slice bounds out of range",
		`p.next.n = fine()`:               nilPointer,
		`f()`:                             nilPointer,
		`_ = err.Error()`:                 nilPointer,
		`m["a"] = fine()`:                 "assignment to entry in nil map",
		`_ = fine() / zero`:               "runtime error: integer divide by zero",
		`_ = 1 << (zero - 1)`:             "runtime error: negative shift amount",
		`_ = make([]int, zero-1)`:         "runtime error: makeslice: len or cap out of range",
		`_ = any("x").(T)`:                "interface conversion: interface {} is string, not orchestrator.T",
		`_ = strings.Repeat("x", zero-1)`: "strings: negative Repeat count",
		`slices.ContainsFunc(s, func(int) bool { return s[1] > 0 })`: "runtime error: index out of range",
	} {
		p := program{declarations: declarations, body: "s, p, zero := []int{0}, &T{}, 0; var f func(); var err error; var m map[string]int\n" +
			"P(s[0], p.n, zero, f == nil, err, m)\n//line other.go:90\n" + statement + "\nP(s[0])"}
		for _, p.hot = range []bool{false, true} {
			output, err := p.interpret()
			if _, got, _ := strings.Cut(output, "\x00"); err != nil || got != "loop.go:4: panic: "+want {
				t.Errorf("%s: got %q, %v; want %q on line 4", statement, got, err, want)
			}
		}
	}
}

func TestAPanicInAnInitializerFailsCompile(t *testing.T) {
	files := map[string]string{"loop.go": file(runHead + " return host.Stopped() }"), "text.go": file("\nvar re = regexp.MustCompile(`(`)")}
	if _, err := dialect.Compile(files, dialect.Options{}); err == nil || !strings.HasPrefix(err.Error(), "text.go:2: panic: regexp: Compile") {
		t.Fatal(err)
	}
}

func TestARunWritesNothingToTheProcess(t *testing.T) {
	const child = "DIALECT_TEST_CHILD"
	if os.Getenv(child) != "" {
		noisy := mustCompile(t, runHead+`fmt.Println("noise"); h.EmitEvent("", ""); panic("noise") }`, dialect.Options{})
		if _, err := noisy.Run(host.New(kernel{note: func(string) {}}), host.Input{}); err == nil {
			t.Fatal("no panic")
		}
		return
	}
	command := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), child+"=1")
	if output, err := command.CombinedOutput(); err != nil || !strings.HasPrefix(string(output), "PASS\n") {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestGoexitPassesThrough(t *testing.T) {
	compiled := mustCompile(t, `type loud struct{ h *host.Host }
		func (l loud) String() string { l.h.EmitEvent("", "inside"); return "" }
		`+runHead+`
			func() { _ = fmt.Sprint(loud{h}) }()
			return host.Completed("after")
		}`, dialect.Options{})
	var wg sync.WaitGroup
	wg.Go(func() {
		outcome, err := compiled.Run(host.New(kernel{note: func(string) { runtime.Goexit() }}), host.Input{})
		t.Errorf("Run returned %v, %v", outcome, err)
	})
	wg.Wait()
	if outcome, err := compiled.Run(host.New(kernel{note: func(string) {}}), host.Input{}); outcome.Answer != "after" || err != nil {
		t.Errorf("the next run: %v, %v", outcome, err)
	}
}

func TestRunsShareNothing(t *testing.T) {
	compiled := mustCompile(t, `var words, table = regexp.MustCompile("[0-9]+"), map[string]int{"a": 1}
		type tally struct{ seen []string; zero [2]int }
		func (t *tally) String() string { return strings.Join(t.seen, "") }
		func grow(t tally, text string) tally { t.zero[0]++; t.seen = append(t.seen, text); return t }
		`+runHead+`
			var t tally
			add := func() { t = grow(t, words.FindString(in.Goal)) }
			for range table["a"] + 2 { add(); h.EmitEvent("", "") }
			if in.Goal == "goal 3" { panic(in.Goal) }
			return host.Completed(fmt.Sprint(&t, t.zero, tally{}.zero))
		}`, dialect.Options{})
	var wg sync.WaitGroup
	for i := range 32 {
		wg.Go(func() {
			for range 20 {
				outcome, err := compiled.Run(host.New(kernel{note: func(string) { runtime.Gosched() }}), host.Input{Goal: fmt.Sprint("goal ", i)})
				got, want := outcome.Answer, fmt.Sprintf("%[1]d%[1]d%[1]d [3 0] [0 0]", i)
				if i == 3 {
					got, want = fmt.Sprint(err), "loop.go:9: panic: goal 3"
				}
				if got != want {
					t.Errorf("got %q, %v; want %q", got, err, want)
				}
			}
		})
	}
	wg.Wait()
}

func TestTraceReportsHostCallsAndPrints(t *testing.T) {
	compiled := mustCompile(t, runHead+`
		h.EmitEvent("n",
			fmt.Sprint(h.CheckBudget().Tokens))
		fmt.Printf("%d\n", 1)
		emit := h.EmitEvent
		emit("n", "bound")
		var through interface{ EmitEvent(string, string) } = h
		through.EmitEvent("n", errors.New("dynamic").Error())
		return host.Stopped()
	}`, dialect.Options{Trace: true})
	var got []string
	note := func(text string) { got = append(got, text) }
	compiled.Observe(note, note)
	_, err := compiled.Run(host.New(kernel{note: note}), host.Input{})
	if want := []string{"loop.go:3", "loop.go:2", "7", "1\n", "loop.go:5", "bound", "loop.go:8", "dynamic"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestNothingThatVariesBetweenRunsShows(t *testing.T) {
	for body, want := range map[string]string{
		`for k, v := range map[string]int{"c": 3, "a": 1, "d": 4, "b": 2} { fmt.Print(k, v) }`:       "a1b2c3d4",
		`for k := range map[[2]int]bool{{2, 1}: true, {1, 9}: true, {-1, 0}: true} { fmt.Print(k) }`: "[-1 0][1 9][2 1]",
		`fmt.Print(slices.Collect(maps.Keys(map[int]int{3: 0, 1: 0, 2: 0})))`:                        "[1 2 3]",
		`n := 1; fmt.Printf("%p %v %d %p", &n, &n, []*int{&n}, []int{1})`:                            "0xc000000000 0xc000000000 [824633720832] 0xc000000000",
		`fmt.Print(P, map[*int]int{new(1): 2, new(2): 1})`:                                           "0xc000000000 map[0xc000000000:1 0xc000000000:2]",
		`fmt.Printf("%#v", fmt.Errorf("%w", io.EOF))`:                                                `&fmt.wrapError{msg:"EOF", err:(*errors.errorString)(0xc000000000)}`,
		`fmt.Print(fmt.Errorf("%w", new(1)), fmt.Sprintf("", new(1)))`:                               "%!w(*int=0xc000000000)%!(EXTRA *int=0xc000000000)",
	} {
		if got, err := (program{body: body}).interpret(); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", body, got, err, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	compiled, err := dialect.Compile(map[string]string{
		"loop.go":        windows(file("\n" + runHead + "\nreturn host.Completed(réponse)\n}\n")),
		"mes données.go": windows("package orchestrator\nconst réponse = `a\nb`\n"),
	}, dialect.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if outcome, err := compiled.Run(nil, host.Input{}); outcome.Answer != "a\nb" || err != nil {
		t.Errorf("got %q, %v", outcome.Answer, err)
	}
}

// FuzzLowering holds that whatever Check accepts compiles. It runs nothing, as source may loop forever.
func FuzzLowering(f *testing.F) {
	for _, p := range append(parsePrograms(f, "testdata/accepted.txt"), generate(1), generate(2)) {
		f.Add(p.declarations, p.body, p.hot)
	}
	f.Fuzz(func(t *testing.T, declarations, body string, hot bool) {
		if err := dialect.CompileOnly(program{"", declarations, body, hot}.files()); err != nil {
			t.Fatal(err)
		}
	})
}

// BenchmarkCompile compiles the default orchestrator.
func BenchmarkCompile(b *testing.B) {
	files := map[string]string{}
	entries, err := os.ReadDir("../../orchestrator/default")
	if err != nil {
		b.Fatal(err)
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			text, err := os.ReadFile("../../orchestrator/default/" + name)
			if err != nil {
				b.Fatal(err)
			}
			files[name] = string(text)
		}
	}
	for b.Loop() {
		if _, err := dialect.Compile(files, dialect.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
