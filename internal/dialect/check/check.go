// Package check decides whether source is accepted: it applies the limits,
// type-checks with go/types and refuses what could not be run faithfully. What
// it accepts, package lower must handle. It runs nothing and keeps nothing, so
// a node may call it on source from anyone.
package check

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/skein/skein/internal/dialect/library"
)

// Package is source that has been accepted.
type Package struct {
	Files []*ast.File
	Info  *types.Info
	Types *types.Package
	// Entry is the function that the runner calls.
	Entry *types.Func

	fset *token.FileSet
	// header is the number of lines that were put before the author's first.
	header   int
	problems []problem
	// erased are the names of refused generic declarations, whose uses are no further problem.
	erased map[string]bool
}

type problem struct {
	at   token.Position
	text string
}

// enough is the panic that stops a check once it has maxProblems to report.
type enough struct{}

// Position returns the author's own position, whatever //line comments say.
func (p *Package) Position(pos token.Pos) token.Position {
	at := p.fset.PositionFor(pos, false)
	at.Line = max(1, at.Line-p.header)
	return at
}

func (p *Package) refuse(pos token.Pos, format string, a ...any) {
	text := strings.Join(strings.Fields(fmt.Sprintf(format, a...)), " ")
	if len(text) > maxProblemBytes {
		text = strings.ToValidUTF8(text[:maxProblemBytes], "") + "…"
	}
	found := problem{p.Position(pos), strings.Map(printable, text)}
	if !slices.Contains(p.problems, found) {
		p.problems = append(p.problems, found)
	}
	if len(p.problems) == maxProblems {
		panic(enough{})
	}
}

func printable(r rune) rune {
	if unicode.IsControl(r) {
		return unicode.ReplacementChar
	}
	return r
}

// run applies stages until one finds problems, since each relies on those before it.
func (p *Package) run(stages ...func()) (accepted *Package, err error) {
	defer func() {
		if r := recover(); len(p.problems) > 0 {
			accepted, err = nil, p.report()
		} else if r != nil {
			accepted, err = nil, fmt.Errorf("the source could not be checked: %v; simplify it", r)
		}
	}()
	for _, stage := range stages {
		if stage(); len(p.problems) > 0 {
			break
		}
	}
	return p, nil
}

// together makes one stage of several that do not rely on each other, so that their problems are reported at once.
func together(stages ...func()) func() {
	return func() {
		for _, stage := range stages {
			stage()
		}
	}
}

func (p *Package) report() error {
	slices.SortStableFunc(p.problems, func(a, b problem) int {
		return cmp.Or(strings.Compare(a.at.Filename, b.at.Filename), a.at.Line-b.at.Line, a.at.Column-b.at.Column)
	})
	lines := make([]string, len(p.problems))
	for i, found := range p.problems {
		lines[i] = fmt.Sprintf("%s: %s", found.at, found.text)
	}
	return errors.New(strings.Join(lines, "\n"))
}

// Orchestrator checks the files of an orchestrator, given by name.
func Orchestrator(files map[string]string) (*Package, error) {
	if err := checkFiles(files); err != nil {
		return nil, err
	}
	p := &Package{fset: token.NewFileSet()}
	parse := func() {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			p.parse(name, files[name])
		}
	}
	typeCheck := func() {
		p.typeCheck(types.NewPackage(library.SourcePath, "orchestrator"), library.NewImporter(), p.typeError)
	}
	return p.run(parse, p.checkLimits, together(p.refuseSyntax, p.refuseLayout, typeCheck, p.refuseTyped), p.findRun, p.refuseSharing)
}

func (p *Package) parse(name, text string) {
	if !p.checkBrackets(name, text) {
		return
	}
	base := p.fset.Base()
	file, err := parser.ParseFile(p.fset, name, text, parser.SkipObjectResolution|parser.ParseComments)
	var list scanner.ErrorList
	if errors.As(err, &list) {
		for _, e := range list {
			p.refuse(token.Pos(base+e.Pos.Offset), "%s", e.Msg)
		}
	}
	p.Files = append(p.Files, file)
}

func (p *Package) typeCheck(pkg *types.Package, importer types.Importer, handle func(types.Error)) {
	p.Types = pkg
	p.Info = &types.Info{
		Types:      map[ast.Expr]types.TypeAndValue{},
		Defs:       map[*ast.Ident]types.Object{},
		Uses:       map[*ast.Ident]types.Object{},
		Implicits:  map[ast.Node]types.Object{},
		Selections: map[*ast.SelectorExpr]*types.Selection{},
		Instances:  map[*ast.Ident]types.Instance{},
	}
	config := types.Config{GoVersion: "go1.26", Importer: importer, Sizes: sizes(), Error: func(err error) {
		var typeError types.Error
		if errors.As(err, &typeError) && !p.followsFromRefusal(typeError) {
			handle(typeError)
		}
	}}
	_ = types.NewChecker(&config, p.fset, pkg, p.Info).Files(p.Files) // handle has seen every error
}

// followsFromRefusal reports whether an error is only about what refuseSyntax has erased.
func (p *Package) followsFromRefusal(e types.Error) bool {
	name, isUndefined := strings.CutPrefix(e.Msg, "undefined: ")
	return len(p.problems) > 0 && (isUndefined && p.erased[name] || strings.Contains(e.Msg, "invalid type"))
}

func sizes() types.Sizes { return types.SizesFor("gc", "amd64") }

func (p *Package) typeError(e types.Error) {
	if name, ok := strings.CutPrefix(e.Msg, "undefined: "); ok && strings.Contains(name, ".") {
		p.refuse(e.Pos, "%s does not exist or is not available here; %s", name,
			cmp.Or(library.Remedy(name), "use another function of that package, or write it out"))
		return
	}
	// An import's error carries the importer's own explanation in brackets.
	p.refuse(e.Pos, "%s", regexp.MustCompile(`^could not import \S+ \((.*)\)$`).ReplaceAllString(e.Msg, "$1"))
}

func (p *Package) findRun() {
	const want = "func Run(h *host.Host, in host.Input) host.Outcome"
	object := p.Types.Scope().Lookup("Run")
	if object == nil {
		p.refuse(p.Files[0].Name.Pos(), "the package has no Run; declare %s", want)
		return
	}
	p.Entry, _ = object.(*types.Func)
	if p.Entry == nil || TypeName(p.Entry.Type()) != "func(*host.Host, host.Input) host.Outcome" {
		p.refuse(object.Pos(), "Run has the wrong type; declare %s", want)
	}
}

// Callee returns the function or method that a call names, or nil if it calls anything else.
func (p *Package) Callee(call *ast.CallExpr) *types.Func {
	function, _ := p.Info.Uses[Named(call.Fun)].(*types.Func)
	return function
}

// Named returns the last name in an expression such as f, pkg.F, x.M or pkg.F[int], or nil.
func Named(e ast.Expr) *ast.Ident {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return e
	case *ast.SelectorExpr:
		return e.Sel
	case *ast.IndexExpr:
		return Named(e.X)
	case *ast.IndexListExpr:
		return Named(e.X)
	}
	return nil
}

// Builtin returns the name of the built-in function that a call names, or "".
func (p *Package) Builtin(call *ast.CallExpr) string {
	if builtin, ok := p.Info.Uses[Named(call.Fun)].(*types.Builtin); ok {
		return builtin.Name()
	}
	return ""
}

// ImportedCallee returns the library's name for what e calls, or "" if e is not a call of an imported function.
func (p *Package) ImportedCallee(e ast.Expr) string {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok {
		if function := p.Callee(call); function != nil && library.IsImported(function) {
			return library.Name(function)
		}
	}
	return ""
}

// TypeOf returns the type of an expression's first value, with an untyped constant's default type.
func (p *Package) TypeOf(e ast.Expr) types.Type {
	t := p.Info.TypeOf(e)
	if t == nil {
		return types.Typ[types.Invalid] // the source has a type error
	}
	if tuple, ok := t.(*types.Tuple); ok && tuple.Len() > 0 {
		t = tuple.At(0).Type()
	}
	return types.Default(t)
}
