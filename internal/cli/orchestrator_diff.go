package cli

import (
	"context"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/aymanbagabas/go-udiff"
)

type diffCmd struct {
	A string `arg:"" predictor:"file" help:"A version's number, or a file or folder."`
	B string `arg:"" predictor:"file" help:"The same."`
}

type fileDiff struct {
	File string `json:"file"`
	Diff string `json:"diff"`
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
	both := maps.Clone(before)
	maps.Copy(both, after)
	var diffs []fileDiff
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if diff := udiff.Unified(diffLabel("a/", name, before), diffLabel("b/", name, after), before[name], after[name]); diff != "" {
			diffs = append(diffs, fileDiff{name, diff})
		}
	}
	return listing[fileDiff]{
		item: func(file fileDiff) {
			if a.out.terminal {
				a.out.diff("", file.Diff)
			} else {
				a.out.exact(file.Diff)
			}
		},
		none: "The source is the same.",
	}.print(a, all(diffs))
}

func diffLabel(side, name string, files map[string]string) string {
	if _, found := files[name]; !found {
		return os.DevNull
	}
	return side + name
}

func (a *app) sourceOf(ctx context.Context, versionOrPath string) (map[string]string, error) {
	number, err := strconv.Atoi(versionOrPath)
	if err != nil {
		return readSource(versionOrPath)
	}
	files, _, err := a.source(ctx, number)
	return files, err
}
