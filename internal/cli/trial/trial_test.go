package trial

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/skein/skein"
)

// proposing is a mission's model that makes an edit of the source with the bug.
func proposing(bug Bug, edits ...Edit) skein.ModelFunc {
	return func(_ context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		files, err := bug.Plant()
		if err != nil || request.Turn() > 0 || len(edits) == 0 {
			return say("That is all."), err
		}
		for _, edit := range edits {
			if files, err = edit.Apply(files); err != nil {
				return skein.ModelReply{}, err
			}
		}
		return say("", Call("memory_write", "title", "orchestrator:main", "file", edits[0].File, "content", files[edits[0].File])), nil
	}
}

func try(t *testing.T, bug Bug, model skein.ModelFunc) (Result, error) {
	t.Helper()
	trial, err := New(skein.Config{Model: skein.ModelConfig{Func: model}})
	if err != nil {
		t.Fatal(err)
	}
	return trial.Try(t.Context(), bug, slog.New(slog.DiscardHandler))
}

// Try itself insists that a bug fails its own goal, for its reason, and no other.
func TestEachBugFailsItsGoalAndCanBeFixed(t *testing.T) {
	for _, bug := range Bugs() {
		t.Run(bug.File, func(t *testing.T) {
			t.Parallel()
			result, err := try(t, bug, proposing(bug, bug.Undo()))
			if err != nil || !result.Fixed || !strings.Contains(result.Patch, "+++ b/"+bug.File) || result.Usage.Tokens() == 0 {
				t.Errorf("%+v, %v", result, err)
			}
		})
	}
}

func TestWhatIsNoFix(t *testing.T) {
	bug := Bugs()[0]
	for want, edits := range map[string][]Edit{
		"no patch; the mission said: That is all.": nil,
		"the patch does not help":                  {{"format.go", "= 500 ", "= 600 "}},
		"the patch breaks another goal":            {bug.Undo(), {"format.go", `step.Stdout != ""`, `step.Stdout == ""`}},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			if result, err := try(t, bug, proposing(bug, edits...)); err != nil || result.Fixed || !strings.HasPrefix(result.Detail, want) {
				t.Errorf("%+v, %v", result, err)
			}
		})
	}
}

func TestAnOutageIsNoScoreAndLeavesNothing(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	_, err := try(t, Bugs()[0], func(context.Context, skein.ModelRequest) (skein.ModelReply, error) {
		return skein.ModelReply{}, &skein.ModelError{Class: "auth", Detail: "wrong key"}
	})
	if err == nil || !strings.Contains(err.Error(), "wrong key") {
		t.Errorf("got %v", err)
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}
