package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/internal/dialect/library"
)

const (
	stepFile = "repl"
	// These are names that no source can contain.
	stepEntry  = "·step"
	stepReturn = "·return"
)

// The names, as library.Name gives them, of what a step's runner supplies.
const (
	StepCall   = "step.Call"
	StepAsk    = "step.Ask"
	StepState  = "step.State"
	StepFinal  = "step.FINAL"
	StepReturn = "step." + stepReturn
	StepStdout = "os.Stdout"
	StepStderr = "os.Stderr"
)

// step makes a package of a model's block.
type step struct {
	*Package
	body *ast.BlockStmt
	// imports are the block's own import lines, by the name that they give.
	imports map[string]string
	// last is the final statement, if it has been made into the block's value, and bare is what it was.
	last *ast.ExprStmt
	bare ast.Expr
}

// Step checks a model's block of code. It forgives what a script's author
// leaves out or leaves unused, and changes the meaning of nothing else.
func Step(code string) (*Package, error) {
	if err := checkSize(len(code)); err != nil {
		return nil, err
	}
	s := step{Package: &Package{fset: token.NewFileSet(), header: 1}, imports: map[string]string{}}
	parse := func() {
		declarations, statements := split(strings.TrimPrefix(code, "\ufeff"))
		s.parse(stepFile, "package main\n"+declarations)
		s.parse(stepFile, "package main; func _() {\n"+strings.TrimRight(statements, " \t\r\n")+"\n}")
	}
	return s.run(parse, s.checkLimits, s.assemble, together(s.refuseSyntax, s.typeCheck, s.refuseTyped))
}

// split separates a block's package-level declarations from its statements.
// Each half has blanks in place of the other, so that positions stay as they were.
func split(code string) (declarations, statements string) {
	type chunk struct {
		start  int
		tokens []token.Token // those outside brackets
	}
	var chunks []chunk
	file := token.NewFileSet().AddFile("", -1, len(code))
	ended := true
	scan(file, code, func(pos token.Pos, tok token.Token, _ string, depth int) bool {
		if ended {
			chunks = append(chunks, chunk{start: file.Offset(pos)})
		}
		if depth == 0 {
			chunks[len(chunks)-1].tokens = append(chunks[len(chunks)-1].tokens, tok)
		}
		ended = depth == 0 && tok == token.SEMICOLON
		return true
	})
	blank := []byte(code)
	for i, c := range blank {
		if c != '\n' {
			blank[i] = ' '
		}
	}
	outer, inner := blank, slices.Clone(blank)
	begun := false
	for i, c := range chunks {
		end := len(code)
		if i+1 < len(chunks) {
			end = chunks[i+1].start
		}
		switch first := c.tokens[0]; {
		case first == token.PACKAGE, first == token.SEMICOLON && !begun:
		case first == token.IMPORT, first == token.TYPE, first == token.CONST, declaresFunc(c.tokens), first == token.VAR && !begun:
			copy(outer[c.start:], code[c.start:end])
		default:
			begun = true
			copy(inner[c.start:], code[c.start:end])
		}
	}
	return string(outer), string(inner)
}

// declaresFunc tells func name( and func (receiver) name( from a function literal.
func declaresFunc(tokens []token.Token) bool {
	begins := func(prefix ...token.Token) bool {
		return len(tokens) >= len(prefix) && slices.Equal(tokens[:len(prefix)], prefix)
	}
	return begins(token.FUNC, token.IDENT) || begins(token.FUNC, token.LPAREN, token.RPAREN, token.IDENT, token.LPAREN)
}

func (s *step) assemble() {
	outer, inner := s.Files[0], s.Files[1]
	if len(inner.Decls) > 1 {
		s.refuse(inner.Decls[0].End()-1, "this } closes nothing; remove it")
		return
	}
	entry := inner.Decls[0].(*ast.FuncDecl)
	entry.Name.Name, s.body = stepEntry, entry.Body
	for _, spec := range outer.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		if spec.Name != nil {
			s.imports[spec.Name.Name] = importPath
		} else {
			s.imports[path.Base(strings.TrimSuffix(importPath, "/v2"))] = importPath
		}
	}
	outer.Decls = slices.DeleteFunc(outer.Decls, func(decl ast.Decl) bool {
		general, ok := decl.(*ast.GenDecl)
		return ok && general.Tok == token.IMPORT
	})
	s.returnValues()
	s.callMain()
	s.importUsed(outer)
	s.importUsed(inner)
}

func returning(pos token.Pos, values ...ast.Expr) ast.Expr {
	end := values[len(values)-1].End()
	return &ast.CallExpr{Fun: &ast.Ident{NamePos: pos, Name: stepReturn}, Lparen: pos, Args: values, Rparen: end}
}

// returnValues hands the runner the values of the block's return statements and of its last expression.
func (s *step) returnValues() {
	rewrite := func(list []ast.Stmt) {
		for i := range list {
			statement := &list[i]
			if labeled, ok := list[i].(*ast.LabeledStmt); ok {
				statement = &labeled.Stmt
			}
			if r, ok := (*statement).(*ast.ReturnStmt); ok && len(r.Results) > 0 {
				*statement = &ast.ExprStmt{X: returning(r.Pos(), r.Results...)}
			}
		}
	}
	if n := len(s.body.List); n > 0 {
		if last, ok := s.body.List[n-1].(*ast.ExprStmt); ok && !printsOnly(last.X) {
			s.last, s.bare = last, last.X
			last.X = returning(last.Pos(), last.X)
		}
	}
	ast.Inspect(s.body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.BlockStmt:
			rewrite(n.List)
		case *ast.CaseClause:
			rewrite(n.Body)
		case *ast.FuncLit:
			return false
		}
		return true
	})
}

// printsOnly reports whether e is a call whose count of bytes nobody means as a value.
func printsOnly(e ast.Expr) bool {
	call, ok := e.(*ast.CallExpr)
	if !ok {
		return false
	}
	name := types.ExprString(call.Fun)
	return strings.HasPrefix(name, "fmt.Print") || strings.HasPrefix(name, "fmt.Fprint")
}

func (s *step) callMain() {
	for _, d := range s.declarations() {
		if function, ok := d.node.(*ast.FuncDecl); ok && function.Recv == nil && d.name.Name == "main" && len(s.body.List) == 0 {
			at := d.name.Pos()
			s.body.List = append(s.body.List, &ast.ExprStmt{X: &ast.CallExpr{Fun: &ast.Ident{NamePos: at, Name: "main"}, Lparen: at, Rparen: at}})
		}
	}
}

// importUsed imports the exposed packages that a file seems to use. A local name hides one as usual.
func (s *step) importUsed(file *ast.File) {
	importable := append(library.Standard(), "os")
	available := map[string]string{}
	for _, importPath := range importable {
		available[path.Base(importPath)] = importPath
	}
	for name, importPath := range s.imports {
		if available[name] = importPath; !slices.Contains(importable, importPath) {
			delete(available, name)
		}
	}
	for _, d := range s.declarations() {
		if !d.isMethod() {
			delete(available, d.name.Name)
		}
	}
	imports := &ast.GenDecl{Tok: token.IMPORT, TokPos: file.Package}
	for n := range ast.Preorder(file) {
		if selector, ok := n.(*ast.SelectorExpr); ok {
			if name, ok := selector.X.(*ast.Ident); ok && available[name.Name] != "" {
				imports.Specs = append(imports.Specs, &ast.ImportSpec{
					Name: &ast.Ident{NamePos: file.Package, Name: name.Name},
					Path: &ast.BasicLit{ValuePos: file.Package, Kind: token.STRING, Value: strconv.Quote(available[name.Name])},
				})
				delete(available, name.Name)
			}
		}
	}
	if len(imports.Specs) > 0 {
		file.Decls = append([]ast.Decl{imports}, file.Decls...)
	}
}

func (s *step) typeCheck() {
	// Only types can tell whether the last call has a value. If it has none, check again with it bare.
	if before := len(s.problems); s.typeCheckOnce() {
		s.problems, s.last.X, s.last = s.problems[:before], s.bare, nil
		s.typeCheckOnce()
	}
	s.Entry, _ = s.Types.Scope().Lookup(stepEntry).(*types.Func)
}

func (s *step) typeCheckOnce() (lastIsVoid bool) {
	explained := map[string]bool{}
	s.Package.typeCheck(s.scope(), stepImporter{library.NewImporter()}, func(e types.Error) {
		name, isUndefined := strings.CutPrefix(e.Msg, "undefined: ")
		if strings.HasPrefix(name, "os.") {
			name = "os"
			e.Pos -= token.Pos(len("os."))
		}
		switch {
		case e.Soft && strings.Contains(e.Msg, "not used"):
		case s.last != nil && e.Pos == s.bare.Pos() && strings.HasSuffix(e.Msg, "(no value) used as value"):
			lastIsVoid = true
		case !isUndefined:
			s.typeError(e)
		case !explained[name]: // once for each name, so that repeats do not crowd out other problems
			explained[name] = true
			s.undefined(name, e)
		}
	})
	return lastIsVoid
}

func (s *step) undefined(name string, e types.Error) {
	switch {
	case strings.Contains(name, "."):
		s.typeError(e)
	case s.imports[name] != "":
		s.refuse(e.Pos, "%v", library.Unavailable(s.imports[name]))
	case !s.isQualifier(e.Pos):
		s.refuse(e.Pos, "undefined: %s; declare it in this block, since only State lasts from one block to the next", name)
	case library.Remedy(name) != "":
		s.refuse(e.Pos, "%v", library.Unavailable(name))
	default:
		s.refuse(e.Pos, "undefined: %s; declare it in this block, or use one of the packages %s", name, strings.Join(library.Standard(), ", "))
	}
}

// isQualifier reports whether the name at pos is used as a package's is, before a dot and a capital letter.
func (s *step) isQualifier(pos token.Pos) (found bool) {
	s.inspect(func(n, _ ast.Node) {
		if selector, ok := n.(*ast.SelectorExpr); ok && selector.X.Pos() == pos && selector.Sel.IsExported() {
			_, isName := selector.X.(*ast.Ident)
			found = found || isName
		}
	})
	return found
}

// stepImporter adds a package os with only Stdout and Stderr, so that an encoder or a table can be printed.
type stepImporter struct{ *library.Importer }

func (i stepImporter) Import(importPath string) (*types.Package, error) {
	if importPath != "os" {
		return i.Importer.Import(importPath)
	}
	streams, err := i.Importer.Import("io")
	if err != nil {
		return nil, err
	}
	pkg := types.NewPackage("os", "os")
	for _, name := range []string{"Stdout", "Stderr"} {
		pkg.Scope().Insert(types.NewVar(token.NoPos, pkg, name, streams.Scope().Lookup("Writer").Type()))
	}
	pkg.MarkComplete()
	return pkg, nil
}

// scope returns a package that already holds what the runner supplies, except names that the block declares itself.
func (s *step) scope() *types.Package {
	var (
		runner  = types.NewPackage("step", "step")
		text    = types.Typ[types.String]
		value   = types.Universe.Lookup("any").Type()
		failure = types.Universe.Lookup("error").Type()
		object  = types.NewMap(text, value)
	)
	function := func(name string, in, out []types.Type) types.Object {
		return types.NewFunc(token.NoPos, runner, name, Signature(in, out, name == stepReturn))
	}
	pkg := types.NewPackage(library.SourcePath, "main")
	declared := s.declarations()
	for _, supplied := range []types.Object{
		function("Call", []types.Type{text, object}, []types.Type{value, failure}),
		function("Ask", []types.Type{text}, []types.Type{text}),
		function("FINAL", []types.Type{value}, nil),
		function(stepReturn, []types.Type{types.NewSlice(value)}, nil),
		types.NewVar(token.NoPos, runner, "State", object),
	} {
		if !slices.ContainsFunc(declared, func(d declaration) bool { return !d.isMethod() && d.name.Name == supplied.Name() }) {
			pkg.Scope().Insert(supplied)
		}
	}
	return pkg
}

// Signature returns the type of a function with these parameters and results.
func Signature(in, out []types.Type, variadic bool) *types.Signature {
	tuple := func(list []types.Type) *types.Tuple {
		variables := make([]*types.Var, len(list))
		for i, t := range list {
			variables[i] = types.NewParam(token.NoPos, nil, "", t)
		}
		return types.NewTuple(variables...)
	}
	return types.NewSignatureType(nil, nil, nil, tuple(in), tuple(out), variadic)
}
