package cli

import (
	"context"
	"strconv"

	"github.com/skein/skein/internal/notes"
	"github.com/skein/skein/internal/text/display"
)

type diffCmd struct {
	A string `arg:"" predictor:"file" help:"A version's number, or a file or folder."`
	B string `arg:"" predictor:"file" help:"The same."`
}

func (c *diffCmd) Run(ctx context.Context, a *app) error {
	before, err := a.sourceOf(ctx, c.A)
	if err != nil {
		return err
	}
	after, err := a.sourceOf(ctx, c.B)
	if err != nil {
		return err
	}
	return listing[display.FileDiff]{
		item: func(file display.FileDiff) {
			if a.out.terminal {
				a.out.diff("", file.Diff)
			} else {
				a.out.exact(file.Diff)
			}
		},
		none: "The source is the same.",
	}.print(a, all(display.SourceDiff(notes.Over(after, before), notes.Over(before, after))))
}

func (a *app) sourceOf(ctx context.Context, versionOrPath string) (map[string]string, error) {
	number, err := strconv.Atoi(versionOrPath)
	if err != nil {
		return readSource(versionOrPath)
	}
	files, _, err := a.source(ctx, number)
	return files, err
}
