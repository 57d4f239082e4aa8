package dialect_test

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/dialect"
	"github.com/skein/skein/internal/dialect/library"
)

// program is declarations and the statements of a function, which print with P.
type program struct {
	name, declarations, body string
	// hot has Run call the body from a loop, which gets it and its callees inlined.
	hot bool
}

const printFunc = "func P(a ...any) { fmt.Println(a...) }\n"

// parsePrograms reads programs that each start at "## name". Lines before "--" are declarations.
func parsePrograms(t testing.TB, file string) []program {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var all []program
	for _, part := range strings.Split("\n"+string(text), "\n## ")[1:] {
		name, body, _ := strings.Cut(part, "\n")
		declarations, rest, found := strings.Cut(body, "\n--\n")
		if !found {
			declarations, rest = "", body
		}
		all = append(all, program{name: name, declarations: declarations, body: rest})
	}
	return all
}

var qualifier = regexp.MustCompile(`\b([a-z0-9]+)\.[A-Z]`)

// file makes a file of package orchestrator that imports what text uses. Text keeps its line numbers.
func file(text string) string {
	used := map[string]bool{}
	for _, match := range qualifier.FindAllStringSubmatch(text, -1) {
		used[match[1]] = true
	}
	head := "package orchestrator; "
	for _, importPath := range library.Paths() {
		if used[path.Base(importPath)] {
			head += fmt.Sprintf("import %q; ", importPath)
		}
	}
	if strings.Contains(text, "os.Stdout") { // as a code step may use it
		head += `import "os"; `
	}
	return head + text
}

func (p program) files() map[string]string {
	call := "body()"
	if p.hot {
		call = "for range 1 { body() }"
	}
	return map[string]string{"loop.go": file("func body() { " + p.body + "\n}\n" + p.declarations + "\n" + printFunc +
		"func Run(h *host.Host, in host.Input) host.Outcome { " + call + "; return host.Completed(`done`) }")}
}

// interpret returns what a program prints, ending in "panic" if it does, or why it was not accepted.
func (p program) interpret() (string, error) {
	compiled, err := dialect.Compile(p.files(), dialect.Options{Trace: true})
	if err != nil {
		return "", err
	}
	var output strings.Builder
	compiled.Observe(nil, func(text string) { output.WriteString(text) })
	if _, err := compiled.Run(nil, host.Input{}); err != nil {
		fmt.Fprintf(&output, "panic\n\x00%v", err)
	}
	return output.String(), nil
}

// compileAll returns what each program prints when the Go compiler builds it.
// All go into one binary, perPackage to a package, in which their names must differ.
func compileAll(t *testing.T, programs []program, perPackage int) []string {
	t.Helper()
	const separator = "\n\x1e\n"
	files := map[string]string{"go.mod": "module batch\ngo 1.26\n"}
	var imports, calls strings.Builder
	for first := 0; first < len(programs); first += perPackage {
		var text strings.Builder
		fmt.Fprintf(&imports, "import p%d \"batch/p%[1]d\"\n", first)
		for i := first; i < min(first+perPackage, len(programs)); i++ {
			fmt.Fprintf(&text, "func Body%d() { %s\n}\n%s\n", i, programs[i].body, programs[i].declarations)
			fmt.Fprintf(&calls, "run(p%d.Body%d)\n", first, i)
		}
		files[fmt.Sprintf("p%d/p.go", first)] = file(text.String() + printFunc)
	}
	files["main.go"] = fmt.Sprintf(`package main
		import "fmt"
		%s
		func run(body func()) {
			defer func() {
				if recover() != nil { fmt.Println("panic") }
				fmt.Print(%q)
			}()
			body()
		}
		func main() { %s }`, &imports, separator, &calls)
	dir := t.TempDir()
	for name, text := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	var problems strings.Builder
	command := exec.Command("go", "run", "-gcflags=batch/...=-N -l", ".")
	command.Dir, command.Stderr, command.Env = dir, &problems, append(os.Environ(), "GOWORK=off", "GOFLAGS=")
	output, err := command.Output()
	if err != nil {
		t.Fatalf("the compiler: %v\n%.3000s", err, &problems)
	}
	return strings.Split(string(output), separator)[:len(programs)]
}

// agrees reports whether the interpreter prints what the compiler did, and otherwise the first line that differs.
func (p program) agrees(t *testing.T, want string) bool {
	t.Helper()
	got, err := p.interpret()
	if err != nil {
		t.Errorf("%s: %v", p.name, err)
		return false
	}
	got, panicked, _ := strings.Cut(got, "\x00")
	gotLines, wantLines := strings.Split(got+"(end)", "\n"), strings.Split(want+"(end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Errorf("%s: line %d of the output\ninterpreted: %.600s %s\ncompiled:    %.600s", p.name, i+1, gotLines[i], panicked, wantLines[i])
			return false
		}
	}
	return true
}

func TestProgramsMeanWhatTheyMeanInGo(t *testing.T) {
	t.Parallel()
	programs := parsePrograms(t, "testdata/accepted.txt")
	for i, want := range compileAll(t, programs, 1) {
		p := programs[i]
		if strings.HasSuffix(want, "panic\n") != strings.HasPrefix(p.name, "panic:") {
			t.Errorf("%s: its name is wrong about whether it panics", p.name)
		}
		for _, p.hot = range []bool{false, true} {
			p.agrees(t, want)
		}
	}
}
