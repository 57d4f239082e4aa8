package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/skein/skein/internal/kernel/hostcall"
)

func TestAWorkerIsBehindItsWalls(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	r := start(t, testPool(t, nil), echo(), goal(""))
	r.expect(hostcall.Actions)
	want := map[string]string{"environ": `^$`, "limits": `Max core file size +0 +0 `}
	if slices.ContainsFunc(Walls(), func(w Wall) bool { return w.Name == "RLIMIT_DATA" && w.Stands }) {
		want["limits"] = `(?s)Max data size +1342177280 +1342177280 .*` + want["limits"]
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", r.pid()))
	for _, thread := range threads {
		want["task/"+filepath.Base(thread)+"/status"] = `NoNewPrivs:\s+1\nSeccomp:\s+2\n`
	}
	if len(threads) < 2 {
		t.Errorf("found the threads %v", threads)
	}
	for name, pattern := range want {
		if text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", r.pid(), name)); err != nil || !regexp.MustCompile(pattern).Match(text) {
			t.Errorf("%s does not match %q: %v\n%s", name, pattern, err, text)
		}
	}
}

func TestWallsAreReported(t *testing.T) {
	stands := map[string]bool{}
	for _, wall := range Walls() {
		t.Log(wall)
		stands[wall.Name] = wall.Stands
	}
	if len(stands) != 4 || !stands["seccomp"] || !stands["core dumps"] {
		t.Errorf("got %v", stands)
	}
}
