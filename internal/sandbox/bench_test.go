package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/kernel/hostcall"
)

// A mailbox hands calls to a goroutine of the run's own, as an actor's would.
type mailbox chan []hostcall.Call

func (m mailbox) Calls(calls []hostcall.Call) { m <- calls }
func (m mailbox) Fault(fault hostcall.Fault)  { panic(fault.Detail) }

// converse plays the kernel of a run in which the model calls an action so many times and then answers.
func converse(p *Pool, src events.Blob, turns int) {
	m := make(mailbox, 16)
	s := p.Start(src, hostcall.Run{Input: host.Input{
		Goal: "go", History: []host.Message{{Seq: 1, Role: host.RoleUser, Text: "go"}}, Settings: host.Settings{ContextTokens: 1 << 30},
	}}, m)
	surface := host.NewSurface("tools", []host.Action{{Name: "lookup", Parameters: "{}"}})
	view, seq := &hostcall.View{Quiet: true}, 1
	for calls := range m {
		call, answer := calls[len(calls)-1], hostcall.Answer{}
		switch seq++; call.Kind {
		case hostcall.Return:
			if call.Outcome.Status != host.StatusCompleted {
				panic(call.Outcome.Detail)
			}
			return
		case hostcall.Model:
			answer.Reply = &host.Reply{Message: host.Message{Seq: seq, Role: host.RoleAssistant, Text: "done"}, Finish: host.FinishDone}
			if turns--; turns >= 0 {
				id := fmt.Sprint(seq)
				answer.Reply.Message.Text, answer.Reply.Message.Calls = "", []host.Call{{ID: id, Name: "lookup", Arguments: `{"key":` + id + `}`}}
			}
		case hostcall.Actions:
			answer.Results = []host.Result{{Seq: seq, CallID: call.Calls[0].ID, Name: "lookup", Output: "the value of " + call.Calls[0].ID}}
		case hostcall.Surface:
			answer.Surface, view = &surface, &hostcall.View{Quiet: true, SameSurface: true}
		case hostcall.Budget:
			answer.Budget = &host.Budget{}
		}
		answer.View = view
		s.Answer(answer)
	}
}

// measure spreads b.N jobs over goroutines, and reports the CPU time of the node and its workers for each of a job's units.
func measure(b *testing.B, src events.Blob, atOnce, units int, unit string, job func(*Pool)) {
	p := NewPool(Options{})
	before := cpu(syscall.RUSAGE_CHILDREN)
	if err := p.Warm(b.Context(), src); err != nil {
		b.Fatal(err)
	}
	node := cpu(syscall.RUSAGE_SELF)
	b.ResetTimer()
	var jobs sync.WaitGroup
	var started atomic.Int64
	for range atOnce {
		jobs.Go(func() {
			for started.Add(1) <= int64(b.N) {
				job(p)
			}
		})
	}
	jobs.Wait()
	b.StopTimer()
	reportPeak(b, p, src)
	p.Close()
	each := func(d time.Duration) float64 { return float64(d.Microseconds()) / float64(b.N*units) }
	b.ReportMetric(each(b.Elapsed()), "µs/"+unit)
	b.ReportMetric(each(cpu(syscall.RUSAGE_SELF)-node), "node-µs/"+unit)
	b.ReportMetric(each(cpu(syscall.RUSAGE_CHILDREN)-before), "worker-µs/"+unit)
}

func cpu(who int) time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(who, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// reportPeak reports the first worker's peak resident memory, where /proc tells it.
func reportPeak(b *testing.B, p *Pool, src events.Blob) {
	workers := p.sources[src.Hash].shared
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", workers[0].process.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kB float64
	if _, err := fmt.Sscan(rest, &kB); err == nil {
		b.ReportMetric(kB/1024, "worker-MiB")
	}
	b.ReportMetric(float64(len(workers)), "workers")
}

// BenchmarkRoundTrip has runs that do nothing but call.
func BenchmarkRoundTrip(b *testing.B) {
	src := source(`
		request := host.Request{}
		for len(h.LLMComplete(request).Message.Text) == 0 { in.Goal = "" }
		return host.Completed("done")`)
	for _, atOnce := range []int{1, 64} {
		b.Run(fmt.Sprint(atOnce), func(b *testing.B) {
			measure(b, src, atOnce, 100, "trip", func(p *Pool) { converse(p, src, 99) })
		})
	}
}

func defaultLoop(b *testing.B) events.Blob {
	files := map[string]string{}
	paths, _ := filepath.Glob("../../orchestrator/default/*.go")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			b.Fatal(err)
		}
		if !strings.HasSuffix(path, "_test.go") {
			files[filepath.Base(path)] = string(text)
		}
	}
	return events.SourceBlob(files)
}

// BenchmarkDefaultLoop has runs of version 0 with ten calls of an action.
func BenchmarkDefaultLoop(b *testing.B) {
	src := defaultLoop(b)
	for _, atOnce := range []int{1, 64} {
		b.Run(fmt.Sprint(atOnce), func(b *testing.B) {
			measure(b, src, atOnce, 1, "run", func(p *Pool) { converse(p, src, 10) })
		})
	}
}

// BenchmarkWarm starts a worker and compiles version 0.
func BenchmarkWarm(b *testing.B) {
	src := defaultLoop(b)
	for b.Loop() {
		p := NewPool(Options{})
		if err := p.Warm(b.Context(), src); err != nil {
			b.Fatal(err)
		}
		p.Close()
	}
}

// BenchmarkCodeStep runs trivial steps back to back, when a spare has no time to get ready, and with a model's pause between them.
func BenchmarkCodeStep(b *testing.B) {
	for _, pause := range []time.Duration{0, 100 * time.Millisecond} {
		b.Run(fmt.Sprint("pause=", pause), func(b *testing.B) {
			p := testPool(b, nil)
			var paused time.Duration
			for b.Loop() {
				if got := startCode(b, p, hostcall.Code{Code: "1 + 2"}).expect(hostcall.CodeReturn).Code; got.Return != "3" {
					b.Fatalf("got %+v", got)
				}
				began := time.Now()
				time.Sleep(pause)
				paused += time.Since(began)
			}
			b.ReportMetric(float64(b.Elapsed()-paused)/float64(b.N), "ns/op")
		})
	}
}
