package display

import (
	"maps"
	"os"
	"slices"

	"github.com/aymanbagabas/go-udiff"
)

// FileDiff is how one file has changed, as a unified diff.
type FileDiff struct {
	File string `json:"file"`
	Diff string `json:"diff"`
}

// SourceDiff returns the files that differ between two versions, by name.
func SourceDiff(before, after map[string]string) []FileDiff {
	both := map[string]string{}
	maps.Copy(both, before)
	maps.Copy(both, after)
	var diffs []FileDiff
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if diff := udiff.Unified(label("a/", name, before), label("b/", name, after), before[name], after[name]); diff != "" {
			diffs = append(diffs, FileDiff{name, diff})
		}
	}
	return diffs
}

func label(side, name string, files map[string]string) string {
	if _, found := files[name]; !found {
		return os.DevNull
	}
	return side + name
}
