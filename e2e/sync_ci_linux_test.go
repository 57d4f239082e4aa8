//go:build ci

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/skein/skein/e2e/rig"
)

// A kill cannot show this, since the page cache outlives it. Each sync is slowed down, so that an action that did not wait would overtake it.
func TestAWriteStartsOnlyAfterItsIntentIsSynced(t *testing.T) {
	const writes = 5
	s := start(t, "")
	strace := s.Command(s.ctx, "strace", "-f", "-y", "-s", "100000", "-o", "trace", "-p", fmt.Sprint(s.Process.Process.Pid),
		"-e", "trace=write,writev,pwrite64,fsync,fdatasync,execve", "-e", "inject=fsync,fdatasync:delay_enter=100000")
	progress := rig.Must(os.Create(s.Path("strace")))
	defer progress.Close()
	strace.Stderr = progress
	rig.Check(t, strace.Start())
	contains(t, s.awaitFile("strace"), "attached")

	th := s.begin("a")
	for i := range writes {
		th.asked().call(shell(fmt.Sprintf("echo effect%d", i)))
	}
	th.finish()
	rig.Check(t, strace.Process.Signal(os.Interrupt))
	_ = strace.Wait() // it ends by the signal

	calls := systemCalls(s.Read("trace"))
	for i := range writes {
		first := func(from int, pattern string) systemCall {
			t.Helper()
			matches := regexp.MustCompile(pattern).MatchString
			for _, call := range calls {
				if call.began > from && matches(call.text) {
					return call
				}
			}
			t.Fatalf("no system call after line %d matches %s", from, pattern)
			return systemCall{}
		}
		intent := first(-1, fmt.Sprintf(`^p?write\w*\(\d+<[^>]*/SKEIN_JOURNAL_0/.*effect%d.*action_started`, i))
		file := regexp.MustCompile(`<[^>]*>`).FindString(intent.text)
		synced := first(intent.ended, `^f(data)?sync\(\d+`+regexp.QuoteMeta(file)+`.*= 0`)
		if effect := first(-1, fmt.Sprintf(`^execve\(.*effect%d`, i)); effect.began < synced.ended {
			t.Errorf("write %d began at line %d of the trace, and its intent was synced at line %d", i, effect.began, synced.ended)
		}
	}
}

// systemCall has the lines of the trace on which it began and ended.
type systemCall struct {
	text         string
	began, ended int
}

// systemCalls joins the halves in which strace prints a call that another thread's has interrupted.
func systemCalls(trace string) (calls []systemCall) {
	latest := map[string]int{}
	for n, line := range strings.Split(trace, "\n") {
		thread, text, _ := strings.Cut(line, " ")
		if text = strings.TrimSpace(text); strings.HasPrefix(text, "<... ") {
			call := &calls[latest[thread]]
			call.text, call.ended = call.text+text, n
			continue
		}
		latest[thread], calls = len(calls), append(calls, systemCall{text, n, n})
	}
	return calls
}
