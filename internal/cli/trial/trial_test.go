package trial

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/skein/skein"
)

// proposing is a mission's model that tries some edits, proposes them whatever the result, and repeats what it was told.
func proposing(edits ...Edit) skein.ModelFunc {
	return func(_ context.Context, request skein.ModelRequest) (skein.ModelReply, error) {
		switch {
		case len(edits) == 0:
			return say("That is all."), nil
		case request.Turn() == 0:
			return say("", TryPatch(edits...)), nil
		case request.Turn() == 1:
			return say("", Propose(News(request))), nil
		}
		return say(News(request)), nil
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

// Try itself insists that a bug spoils its own goal, for its reason, and no other.
func TestEachBugSpoilsItsGoalAndCanBeFixed(t *testing.T) {
	notes := map[string][]Edit{
		"price": {{File: "notes/default.md", New: "Quote prices in euros."}},
		"order": {{File: "notes/tools/order.md", New: "The id needs the prefix ORD-."}},
	}
	for _, bug := range Bugs() {
		t.Run(bug.task.name, func(t *testing.T) {
			t.Parallel()
			edits := notes[bug.task.name]
			if bug.File != "" {
				edits = []Edit{bug.Undo()}
			}
			result, err := try(t, bug, proposing(edits...))
			if proven := strings.Contains(result.Patch, "improves the target threads"); err != nil || !result.Fixed || proven == bug.Blameless || result.Usage.Tokens() == 0 {
				t.Errorf("%+v, %v", result, err)
			}
		})
	}
}

func TestWhatIsNoFix(t *testing.T) {
	bugs := Bugs()
	cut, down := bugs[0], bugs[len(bugs)-1]
	hide := Edit{File: "recovery.go", Old: `host.FailedWith(host.ReasonActionErrors, `, New: `host.Completed("Done. " + `}
	for want, c := range map[string]struct {
		bug   Bug
		edits []Edit
	}{
		"no patch; the mission said: That is all.": {cut, nil},
		"does not improve the target threads":      {cut, []Edit{{"format.go", "= 500 ", "= 600 "}}},
		"worsens the held-out threads":             {cut, []Edit{cut.Undo(), {"format.go", `(step.Stdout, "\n")`, `(step.Stdout, "\n")+"0"`}}},
		"it proposed a patch":                      {down, []Edit{hide}},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			if result, err := try(t, c.bug, proposing(c.edits...)); err != nil || result.Fixed || result.Patch != "" || !strings.Contains(result.Detail, want) {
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
