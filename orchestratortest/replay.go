package orchestratortest

import (
	"os"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/replay"
)

// Replay runs a loop on a file that "skein export" wrote, and fails the test if
// it crashes or does anything other than what was recorded. Where a recorded run
// ended in a fault, the loop must get past that point.
func Replay(t testing.TB, loop Loop, file string) {
	t.Helper()
	replayFile(t, loop, file, true)
}

// Survive is Replay for a loop that is meant to differ: only a crash fails the
// test. It goes on past a difference for as long as the recorded answers fit.
func Survive(t testing.TB, loop Loop, file string) {
	t.Helper()
	replayFile(t, loop, file, false)
}

func replayFile(t testing.TB, loop Loop, path string, exactly bool) {
	t.Helper()
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatalf("%v", err)
		}
	}
	in, err := os.Open(path)
	must(err)
	defer in.Close()
	file, err := replay.Read(path, in)
	must(err)
	replayer := replay.New(file, loop.loop.Start)
	thread, err := replayer.Open(t.Context(), file.Thread)
	must(err)
	report, err := replayer.Thread(t.Context(), thread, replay.Options{Candidate: &loop.loop.Source, Onward: !exactly})
	must(err)

	for _, result := range report.Runs {
		switch {
		case result.Fault != "":
			t.Errorf("%s: the run from event %d crashes: %s", path, result.Run, result.Fault)
		case exactly && result.Verdict == replay.Differs && !isFault(thread.Log[result.Seq-1]):
			t.Errorf("%s: the loop differs at event %d %s\n%s", path, result.Seq, result.Position, result.Diff)
		}
	}
}

func isFault(e events.Event) bool {
	ended, ok := e.Body.(*events.RunEnded)
	return ok && ended.Verdict == events.VerdictFault
}
