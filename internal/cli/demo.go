package cli

import (
	"context"
	"os"
	"time"

	"github.com/skein/skein/internal/cli/demo"
)

type demoCmd struct {
	Serve string `hidden:"" help:"Be the tour's node, on this folder."`
}

func (c *demoCmd) Run(ctx context.Context, a *app) error {
	if c.Serve != "" {
		return demo.Serve(ctx, c.Serve)
	}
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	if a.JSON {
		return demo.Run(ctx, binary, func(line demo.Line) { printJSON(a.out, line) })
	}
	a.out.line(bold.of("skein demo"), plain.of(": the real engine, with a script in place of a model."))
	a.out.note("It works in a scratch folder, and checks each ✓ before it prints it.")
	began := time.Now()
	if err := demo.Run(ctx, binary, func(line demo.Line) { printTourLine(a.out, line) }); err != nil {
		return err
	}
	a.out.printf("\nThat took %s. To go on with a real model:", elapsed(time.Since(began)))
	a.out.line(cyan.of("   skein init"))
	a.out.line(cyan.of("   skein run 'What is in this folder?'"))
	return nil
}

func printTourLine(out *screen, line demo.Line) {
	const margin = "   "
	mark, text := dim.of("·"), plain
	switch line.Kind {
	case demo.Heading:
		out.line(plain.of("\n"), bold.of(line.Text))
		return
	case demo.Diff:
		out.diff(margin+"    ", line.Text)
		return
	case demo.Goal:
		mark, text = cyan.of(">"), cyan
	case demo.Answer:
		mark, text = cyan.of("<"), cyan
	case demo.Trouble:
		mark, text = yellow.of("!"), yellow
	case demo.Checked:
		mark, text = green.of("✓"), green
	case demo.Step:
	}
	columns, _ := out.size()
	for row := range rows(line.Text, columns-len(margin)-2) {
		out.line(plain.of(margin), mark, text.of(" "+row))
		mark = plain.of(" ")
	}
}
