package check

import (
	"errors"
	"fmt"
	"go/ast"
	"go/build"
	"go/scanner"
	"go/token"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/skein/skein/internal/dialect/library"
)

// Beyond size, these bound each shape of source on which go/types takes more
// than linear time or memory. They are applied before it runs, as it cannot be
// interrupted.
const (
	maxBytes    = 1 << 20
	maxFiles    = 64
	maxBrackets = 100
	maxDepth    = 400
	// maxNodes is the syntax of some 15,000 lines. It multiplies the cost that the limits below leave.
	maxNodes = 100_000
	// maxNames and maxReferences bound the ordering of initializers, which is cubic.
	maxNames      = 1024
	maxReferences = 4096
	// maxItems bounds a switch's cases, local types, instantiations, and the expressions that make a pointer type deeper.
	maxItems = 1024
	// maxParts bounds a type once it is written out, and with it the cost of each use.
	maxParts = 512
	// maxMethods bounds an interface, whose every use is quadratic in it.
	maxMethods = 64
	// maxConstantBytes bounds the text that constant expressions spell out, in all.
	maxConstantBytes = 64 << 20
	maxValueBytes    = 16 << 20

	maxProblems     = 20
	maxProblemBytes = 580
)

func checkFiles(files map[string]string) error {
	if len(files) == 0 {
		return errors.New("the orchestrator has no files; give it a .go file that declares Run")
	}
	if len(files) > maxFiles {
		return fmt.Errorf("the orchestrator has %d files and the limit is %d; merge some", len(files), maxFiles)
	}
	size := 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasSuffix(name, ".go") {
			return fmt.Errorf("%.80q does not end in .go, in lower case, so Go would not compile it; rename it", name)
		}
		if !isSourceName(name) {
			return fmt.Errorf("%.80q is not a file that Go would always compile; use a plain name such as loop.go, with no folder and no _test or platform suffix", name)
		}
		size += len(files[name])
	}
	return checkSize(size)
}

func isSourceName(name string) bool {
	nowhere := build.Context{OpenFile: func(string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("package p")), nil
	}}
	matches, _ := nowhere.MatchFile("", name)
	return matches && len(name) <= 255 && !strings.HasSuffix(name, "_test.go") &&
		!strings.ContainsAny(name, `/\`) && !strings.ContainsFunc(name, unicode.IsControl)
}

func checkSize(size int) error {
	if size > maxBytes {
		return fmt.Errorf("the source is %d bytes and the limit is %d; shorten it", size, maxBytes)
	}
	return nil
}

// scan calls visit with each token of text and the number of brackets around it, until visit returns false.
func scan(file *token.File, text string, visit func(pos token.Pos, tok token.Token, literal string, depth int) bool) {
	var s scanner.Scanner
	s.Init(file, []byte(text), nil, 0)
	depth := 0
	for {
		pos, tok, literal := s.Scan()
		if tok == token.RPAREN || tok == token.RBRACK || tok == token.RBRACE {
			depth = max(0, depth-1)
		}
		if tok == token.EOF || !visit(pos, tok, literal, depth) {
			return
		}
		if tok == token.LPAREN || tok == token.LBRACK || tok == token.LBRACE {
			depth++
		}
	}
}

func (p *Package) checkBrackets(name, text string) (shallow bool) {
	shallow = true
	scan(p.fset.AddFile(name, -1, len(text)), text, func(pos token.Pos, _ token.Token, _ string, depth int) bool {
		if shallow = depth <= maxBrackets; !shallow {
			p.refuse(pos, "brackets nest more than %d deep; move the inner part into a function or variable", maxBrackets)
		}
		return shallow
	})
	return shallow
}

// exceed refuses and stops the check, since what follows relies on the limit.
func (p *Package) exceed(pos token.Pos, format string, a ...any) {
	p.refuse(pos, format, a...)
	panic(enough{})
}

func (p *Package) checkLimits() {
	var nodes, pointers, typeNames, generics int
	for _, file := range p.Files {
		ast.PreorderStack(file, nil, func(n ast.Node, stack []ast.Node) bool {
			if len(stack) > maxDepth {
				p.exceed(n.Pos(), "this is nested or chained more than %d deep; split it into several statements", maxDepth)
			}
			if nodes++; nodes > maxNodes {
				p.exceed(n.Pos(), "the source has more than %d names, operators and statements; shorten it, or keep long data in a string", maxNodes)
			}
			switch n := n.(type) {
			case *ast.UnaryExpr:
				if _, isLiteral := n.X.(*ast.CompositeLit); n.Op == token.AND && !isLiteral {
					pointers++
				}
			case *ast.Ident:
				if n.Name == "new" {
					pointers++
				} else if n.IsExported() && library.MayBeGeneric(n.Name) {
					generics++
				}
			case *ast.TypeSpec:
				typeNames++
			case *ast.SwitchStmt:
				p.checkCases(n.Body)
			case *ast.TypeSwitchStmt:
				p.checkCases(n.Body)
			}
			if max(pointers, typeNames, generics) > maxItems {
				p.exceed(n.Pos(), "the source has more than %d types, uses of & and new, or uses of functions named like those of package slices; shorten it", maxItems)
			}
			return true
		})
	}
	p.checkReferences()
	p.checkExpansion()
}

func (p *Package) checkCases(body *ast.BlockStmt) {
	cases := 0
	for _, clause := range body.List {
		cases += len(clause.(*ast.CaseClause).List)
	}
	if cases > maxItems {
		p.exceed(body.Pos(), "this switch has more than %d cases; use a map", maxItems)
	}
}

// declaration is a package-level name with all that defines it.
type declaration struct {
	name *ast.Ident
	node ast.Node
}

func (d declaration) isMethod() bool {
	function, ok := d.node.(*ast.FuncDecl)
	return ok && function.Recv != nil
}

func (p *Package) declarations() []declaration {
	var all []declaration
	for _, file := range p.Files {
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				all = append(all, declaration{decl.Name, decl})
			case *ast.GenDecl:
				for _, spec := range decl.Specs {
					switch spec := spec.(type) {
					case *ast.TypeSpec:
						all = append(all, declaration{spec.Name, spec})
					case *ast.ValueSpec:
						for _, name := range spec.Names {
							all = append(all, declaration{name, spec})
						}
					}
				}
			}
		}
	}
	return all
}

func (p *Package) checkReferences() {
	all := p.declarations()
	if len(all) > maxNames {
		p.exceed(all[maxNames].name.Pos(), "the package declares more than %d names; move some into functions", maxNames)
	}
	declared := map[string]int{}
	for _, d := range all {
		declared[d.name.Name]++ // methods may share a name
	}
	references := 0
	mentions := map[ast.Node]int{}
	for _, d := range all {
		if _, counted := mentions[d.node]; !counted {
			seen := map[string]int{}
			for n := range ast.Preorder(d.node) {
				if name, ok := n.(*ast.Ident); ok && seen[name.Name] < declared[name.Name] {
					seen[name.Name]++
					mentions[d.node]++
				}
			}
		}
		if references += mentions[d.node]; references > maxReferences {
			p.exceed(d.name.Pos(), "the package's declarations refer to each other more than %d times; shorten it", maxReferences)
		}
	}
}
