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
	if slices.ContainsFunc(Protections(), func(w Protection) bool { return w.Name == "RLIMIT_DATA" && w.Active }) {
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
	active := map[string]bool{}
	for _, protection := range Protections() {
		t.Log(protection)
		active[protection.Name] = protection.Active
	}
	if len(active) != 4 || !active["seccomp"] || !active["core dumps"] {
		t.Errorf("got %v", active)
	}
}
