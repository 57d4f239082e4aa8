package store

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/skein/skein/protocol"
)

func TestServerRestartsDuringAppends(t *testing.T) {
	onBoth(t, map[string]func(*rig){"the journal's leader": func(r *rig) {
		s, p := r.own(0)
		var appends collected[bool]
		var runs collected[string]
		r.background(func(ctx context.Context) error { return followRuns(ctx, s, nil, &runs) })
		equal(r, "threads", r.ids(s, protocol.Filter{}), nil)
		ctx, stop := context.WithCancel(r.ctx)
		defer stop()
		wait := busy(ctx, p, "restart", func() { appends.add(true) })
		progress := func() {
			before := len(appends.all())
			r.until("appends go on", func() bool { return len(appends.all()) > before+300 })
		}
		progress()
		leader := 0
		if cluster := must(p.journal.info(r.ctx)).Cluster; len(r.servers) > 1 {
			leader = must(strconv.Atoi(cluster.Leader[1:]))
		}
		r.server(leader).Close()
		r.start(leader)
		progress()
		stop()
		acked, failures := wait()
		equal(r, "failures", len(failures), 0)
		r.checkKept(s, p, acked)
		total := len(appends.all())
		r.until("every run is followed", func() bool { return len(runs.all()) >= total })
		equal(r, "runs followed", len(slices.Compact(slices.Sorted(slices.Values(runs.all())))), len(runs.all()))
		must(s.catchUpIndex(r.ctx))
	}})
}

const victimThreads = 300

// The victim is this binary, as a node that appends until it is killed.
func TestMain(m *testing.M) {
	if dir := os.Getenv("SKEIN_VICTIM_DIR"); dir != "" {
		testing.Init()
		testing.Benchmark(func(b *testing.B) {
			r := newRigIn(b, dir, 1, nil)
			r.indexFile = filepath.Join(dir, "index.db")
			victim(r, os.Getenv("SKEIN_VICTIM_ROUND"), os.Getenv("SKEIN_VICTIM_DIES_AT"))
		})
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// victim prints each entry that is acknowledged. Once it is under way, it sends
// itself SIGKILL as soon as a stream's files grow, or with "the index" that file changes, which is inside a write.
func victim(r *rig, round, stream string) {
	s := r.inProcess()
	p := must(s.Own(r.ctx, 0))
	must(s.Directory(r.ctx))
	var underWay sync.WaitGroup
	underWay.Add(victimThreads)
	for i := range victimThreads {
		go func() {
			for id, seq := fmt.Sprint("k", round, "-", i), 1; ; seq += 2 {
				ok(r, appendNow(p, with(notes(id, seq, randomText(uint64(seq), 500), ""), completed)))
				fmt.Println(id, seq+1)
				if seq == 5 {
					underWay.Done()
				}
				ok(r, p.flush(r.ctx, &flushRequest{trim: true}))
			}
		}()
	}
	underWay.Wait()
	for before := must(os.Stat(r.indexFile)).ModTime(); stream == "the index"; {
		if must(os.Stat(r.indexFile)).ModTime() != before {
			ok(r, must(os.FindProcess(os.Getpid())).Kill())
		}
	}
	dir := must(filepath.Glob(filepath.Join(r.configs[0].Dir, "*", "jetstream", "*", "streams", stream, "msgs")))[0]
	for before := diskBytes(dir); ; {
		now := diskBytes(dir)
		if now > before+2000 {
			ok(r, must(os.FindProcess(os.Getpid())).Kill())
		}
		before = min(before, now)
	}
}

type batchNotices struct{ testing.TB }

func (t batchNotices) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "partial batch") {
		t.Log(string(line))
	}
	return len(line), nil
}

func TestSIGKILL(t *testing.T) {
	t.Parallel()
	dir, acked := t.TempDir(), map[string]int{}
	for round, diesAt := range []string{"SKEIN_JOURNAL_0", "SKEIN_LOG", "the index", "SKEIN_RESULTS", "SKEIN_LOG"} {
		cmd := exec.Command(must(os.Executable()))
		cmd.Env = append(os.Environ(), "SKEIN_VICTIM_DIR="+dir, "SKEIN_VICTIM_ROUND="+strconv.Itoa(round), "SKEIN_VICTIM_DIES_AT="+diesAt)
		cmd.Stderr = os.Stderr
		out := bufio.NewScanner(must(cmd.StdoutPipe()))
		ok(t, cmd.Start())
		for out.Scan() {
			id, seq, _ := strings.Cut(out.Text(), " ")
			acked[id] = must(strconv.Atoi(seq))
		}
		if err := cmd.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
			t.Fatalf("the victim ended with %v", err)
		}
		t.Run(fmt.Sprint("no batch is torn after a kill at ", diesAt), func(t *testing.T) {
			// The server finishes a batch that it had begun to store, and says so.
			notices := slog.NewTextHandler(batchNotices{t}, &slog.HandlerOptions{Level: slog.LevelDebug})
			r := newRigIn(t, dir, 1, slog.New(notices))
			last := must(r.open(0).shards[0].log.last(r.ctx, ">"))
			equal(t, "the log's last subject", last.Subject, markerSubject(0))
		})
	}
	r := newRigIn(t, dir, 1, nil)
	r.indexFile = filepath.Join(dir, "index.db")
	fileKept := stillThere(t, r.indexFile)
	s, p := r.own(0)
	runs, results, listed := map[string][]int{}, map[string][]int{}, map[string]int{}
	for _, run := range must(s.RecentRuns(r.ctx, 1<<30)) {
		runs[run.Thread] = append(runs[run.Thread], run.Seq)
	}
	for _, result := range r.results(s, "*") {
		if !slices.Contains(results[result.ID], result.Seq) {
			results[result.ID] = append(results[result.ID], result.Seq)
		}
	}
	ok(t, s.Each(r.ctx, protocol.Filter{}, func(thread protocol.Thread) bool {
		listed[thread.ID] = thread.Seq
		return true
	}))
	equal(t, "the index's file is kept", fileKept(), runtime.GOOS == "linux")
	if len(acked) != 5*victimThreads {
		t.Fatalf("only %d threads were acknowledged", len(acked))
	}
	for id, n := range acked {
		kept := len(r.texts(p, id))
		if kept != n && kept != n+2 {
			t.Fatalf("%s has %d events, and %d were acknowledged in entries of two", id, kept, n)
		}
		var ends []int
		for seq := 2; seq <= kept; seq += 2 {
			ends = append(ends, seq)
		}
		equal(t, "runs of "+id, runs[id], ends)
		equal(t, "results of "+id, results[id], ends)
		equal(t, "the listed seq of "+id, listed[id], kept)
	}
}
