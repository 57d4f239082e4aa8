// Package orchestratortest tests an orchestrator under "go test". The kernel is
// the real one, in the test's own process. The model and the actions are scripted,
// and there is no NATS, no network and no data folder.
//
//	func TestAnswers(t *testing.T) {
//		thread := orchestratortest.Play(t, orchestratortest.Source(t, "."), orchestratortest.Scenario{
//			Replies: []orchestratortest.Reply{{Text: "It is 42."}},
//		})
//		if thread.Answer != "It is 42." {
//			t.Errorf("the thread is %s: %s", thread.Status, thread.Detail)
//		}
//	}
//
// The folder example holds a small orchestrator with its tests.
package orchestratortest

import (
	"sync"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/dialect"
	"github.com/skein/skein/internal/replay/executor"
	"github.com/skein/skein/internal/replay/rehearsal"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/orchestrator"
)

// workers is shared, so that source is compiled once for all tests. They end with the test binary.
var workers = sync.OnceValue(func() *sandbox.Pool { return sandbox.NewPool(sandbox.Options{}) })

// Loop is an orchestrator under test. Parallel tests may share one.
type Loop struct{ loop rehearsal.Loop }

// Native calls a compiled Run, so debuggers, coverage and printing work. Nothing
// checks that a node would accept its source, and maps are ranged over in Go's random order.
func Native(run func(*host.Host, host.Input) host.Outcome) Loop {
	return Loop{rehearsal.Loop{Source: events.SourceBlob(nil), Start: executor.Native(run), Pool: workers()}}
}

// Source interprets a Go file, or a folder of them, in a sandboxed worker as a
// node does. It fails the test if a node would refuse the source.
func Source(t testing.TB, path string) Loop {
	t.Helper()
	files, err := orchestrator.ReadSource(path)
	if err == nil {
		err = dialect.Check(files)
	}
	if err != nil {
		t.Fatalf("the orchestrator in %s is refused:\n%v", path, err)
	}
	return Loop{rehearsal.Loop{Source: events.SourceBlob(files), Start: executor.Sandboxed(workers()), Pool: workers()}}
}
