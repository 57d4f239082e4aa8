// Package dialect runs Go source that may be replaced at any time: orchestrators
// and a model's code steps. Source that it accepts means what it means in Go.
// Anything else is refused, with its position and what to write instead.
//
// yaegi alone would miscompute ordinary programs and compile broken ones, so
// source passes through four packages: check accepts or refuses it, lower
// rewrites it in the few forms that yaegi gets right, link hands it to yaegi,
// and rt serves it while it runs. Package library is all that it can import.
//
// Nothing here limits time or memory. Check is safe anywhere; Compile, Run and
// RunStep execute the source and belong in a worker process.
package dialect

import (
	"fmt"
	"io"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/dialect/check"
	"github.com/skein/skein/internal/dialect/link"
	"github.com/skein/skein/internal/dialect/lower"
	"github.com/skein/skein/internal/dialect/rt"
	"github.com/skein/skein/internal/notes"
)

// Engine changes whenever accepted source may behave differently.
const Engine = "2"

// Check reports why the files of package orchestrator, given by name, are not
// accepted: one problem a line, as "loop.go:12:3: ...". It runs none of them.
// The files may include a version's notes.
func Check(files map[string]string) error {
	if err := notes.Check(files); err != nil {
		return err
	}
	_, err := check.Orchestrator(notes.Code(files))
	return err
}

// Options are those of Compile.
type Options struct {
	// Trace makes a slower Program that reports to the functions given to Observe.
	Trace bool
}

// Program is a compiled orchestrator. Its runs share nothing that can change.
type Program struct {
	code
	run   func(*rt.Site, *host.Host, host.Input) host.Outcome
	at    func(position string)
	print func(text string)
}

// Compile checks and compiles an orchestrator, and initializes its package variables.
func Compile(files map[string]string, o Options) (*Program, error) {
	pkg, err := check.Orchestrator(notes.Code(files))
	if err != nil {
		return nil, err
	}
	p := &Program{}
	environment := link.Environment{Stdout: io.Discard}
	if o.Trace {
		environment = link.Environment{Stdout: printer{p}, Supplied: map[string]any{lower.Observe: p.observe}}
	}
	if p.code, err = compile(pkg, o.Trace, environment); err != nil {
		return nil, err
	}
	p.run = p.Entry.(func(*rt.Site, *host.Host, host.Input) host.Outcome)
	if err := p.guard(p.Init); err != nil {
		return nil, err
	}
	return p, nil
}

// Run runs the orchestrator once. Many goroutines may call it at once. A panic
// comes back as an error with the author's file and line. A host call may end
// the goroutine with runtime.Goexit.
func (p *Program) Run(h *host.Host, in host.Input) (outcome host.Outcome, err error) {
	err = p.guard(func(site *rt.Site) { outcome = p.run(site, h, in) })
	return outcome, err
}

// Observe has a Program that was compiled with Trace call at with "file.go:LINE"
// before each host call, and print with what fmt.Print and its kin print.
// Either may be nil. It must not be called during a run.
func (p *Program) Observe(at func(position string), print func(text string)) {
	p.at, p.print = at, print
}

func (p *Program) observe(receiver any, position string) {
	if _, isHost := receiver.(*host.Host); isHost && p.at != nil {
		p.at(position)
	}
}

type printer struct{ *Program }

func (p printer) Write(text []byte) (int, error) {
	if p.print != nil {
		p.print(string(text))
	}
	return len(text), nil
}

// code is accepted source, ready to run.
type code struct {
	*link.Module
	sites []string
}

func compile(pkg *check.Package, trace bool, environment link.Environment) (c code, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
		if err != nil {
			err = fmt.Errorf("skein accepted this source and then could not compile it, which is a fault in skein; please report it: %w", err)
		}
	}()
	unit := lower.Lower(pkg, trace)
	c.sites = unit.Sites
	c.Module, err = link.Link(unit, environment)
	return c, err
}

// guard calls lowered code and turns its panic into an error.
func (c code) guard(call func(*rt.Site)) (err error) {
	site := new(rt.Site)
	defer func() {
		if r := recover(); r != nil && r != (rt.Exit{}) {
			err = fmt.Errorf("%s: panic: %s", c.sites[*site], rt.Explain(r))
		}
	}()
	call(site)
	return nil
}
