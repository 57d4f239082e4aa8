package replay_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/replay/executor"
	"github.com/skein/skein/internal/replay/rehearsal"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/protocol"
)

type rig struct {
	t    testing.TB
	pool *sandbox.Pool
}

func newRig(t testing.TB) rig {
	pool := sandbox.NewPool(sandbox.Options{})
	t.Cleanup(pool.Close)
	return rig{t, pool}
}

func (r rig) must(err error) {
	if r.t.Helper(); err != nil {
		r.t.Fatal(err)
	}
}

// source puts statements on line 4 of loop.go.
func source(statements string) events.Blob {
	return events.SourceBlob(map[string]string{"loop.go": `package orchestrator
import ("fmt"; "strings"; "github.com/skein/skein/host")
func Run(h *host.Host, in host.Input) host.Outcome {
` + statements + `
}
func ask(h *host.Host, text string) string {
	return h.LLMComplete(host.Request{Messages: []host.Message{host.System("Be brief."), host.User(fmt.Sprint(strings.TrimSpace(text)))}}).Message.Text
}`})
}

func (r rig) record(source events.Blob, scenario rehearsal.Scenario) *replay.File {
	r.t.Helper()
	played, err := rehearsal.Play(r.t.Context(), rehearsal.Loop{Source: source, Start: executor.Sandboxed(r.pool), Pool: r.pool}, scenario)
	r.must(err)
	if len(played.Missed) > 0 {
		r.t.Fatal(played.Missed)
	}
	return &replay.File{Thread: played.Thread().ID, Events: played.Events, Blobs: played.Blobs()}
}

func (r rig) replay(file *replay.File, o replay.Options) (*replay.Thread, replay.Report) {
	r.t.Helper()
	replayer := replay.New(file, executor.Sandboxed(r.pool))
	thread, err := replayer.Open(r.t.Context(), file.Thread)
	r.must(err)
	report, err := replayer.Thread(r.t.Context(), thread, o)
	r.must(err)
	return thread, report
}

func calling(name string) rehearsal.Reply { return rehearsal.Reply{Calls: []host.Call{{Name: name}}} }

// eventful has a long output, an approval, a code step, steering, a stop and a retry.
func eventful() rehearsal.Scenario {
	return rehearsal.Scenario{
		Actions: map[string]rehearsal.Action{
			"read": {Results: []rehearsal.Result{{Output: "é", Times: 60_000}, {Output: "short"}}},
			"send": {Effect: host.EffectWrite, Ask: true},
		},
		Replies: []rehearsal.Reply{calling("read"), calling("send"), {Text: "```repl\nCall(\"read\", nil)\nAsk(\"why?\")\n```"}, {Text: "Done."}},
		Asides:  []rehearsal.Reply{{Text: "Because."}},
		Cues: []rehearsal.Cue{
			{After: "action_started", Do: rehearsal.Inject, Text: "Hurry."}, {Do: rehearsal.Approve},
			{After: "model_requested", Count: 5, Do: rehearsal.Stop}, {Do: rehearsal.Retry},
		},
	}
}

func TestAThreadIsTheSameWhereverItsLogEnds(t *testing.T) {
	r := newRig(t)
	file := r.record(orchestrator.Builtin(), eventful())
	var report replay.Report
	for log := file.Events; len(log) > 0; log = log[:len(log)-1] {
		_, got := r.replay(&replay.File{Thread: file.Thread, Events: log, Blobs: file.Blobs}, replay.Options{})
		if !got.Same {
			t.Fatalf("up to event %d: %+v", len(log), got)
		}
		if len(log) == len(file.Events) {
			report = got
		}
	}
	if len(report.Runs) != 2 || report.Runs[0].Calls < 20 || report.Runs[1].Calls < 5 {
		t.Errorf("too little was compared: %+v", report)
	}
}

func TestVerdicts(t *testing.T) {
	const (
		asks     = `ask(h, "one"); return host.Completed(ask(h, "two"))`
		panics   = `return host.Completed(ask(h, "one")[:99])`
		oversize = `h.SaveCheckpoint(strings.Repeat("x", 1<<20)); return host.Completed("done")`
	)
	r := newRig(t)
	for _, c := range []struct {
		name, recorded, candidate string
		onward                    bool
		verdict                   replay.Verdict
		diff, fault, position     string
	}{
		{name: "the same", recorded: asks, verdict: replay.Same},
		{name: "another prompt", recorded: asks, candidate: `ask(h, "one"); return host.Completed(ask(h, "three"))`,
			verdict: replay.Differs, diff: "   Be brief.\n [user]\n-  two\n+  three\n", position: "loop.go:7"},
		{name: "another kind of call", recorded: asks, candidate: `h.EmitEvent("hello", "a\nb"); ` + asks,
			verdict: replay.Differs, diff: "-model_requested\n+note_emitted\n+  name: hello\n+  text:\n+    a\n+    b\n", position: "loop.go:4"},
		{name: "a call that the log's answer does not fit", recorded: asks, candidate: `h.CheckBudget(); ` + asks, onward: true,
			verdict: replay.Differs, diff: "+budget_checked", position: "loop.go:4"},
		{name: "an early return", recorded: asks, candidate: `return host.Failed("no")`, verdict: replay.Differs, diff: "+run_ended: failed\n"},
		{name: "another answer", recorded: asks, candidate: `ask(h, "one"); return host.Completed(ask(h, "two") + "!")`,
			verdict: replay.Differs, diff: "-  answer: reply\n+  answer: reply!\n"},
		{name: "a call after the last", recorded: asks, candidate: `ask(h, "one"); ask(h, "two"); return host.Completed(ask(h, "three"))`,
			verdict: replay.Differs, diff: "+model_requested", position: "loop.go:7"},
		{name: "a new panic", recorded: asks, candidate: panics, verdict: replay.Crashes, fault: "loop.go:4: panic"},
		{name: "a new breach", recorded: asks, candidate: `return host.Completed(" ")`, verdict: replay.Crashes, fault: "blank answer"},
		{name: "a panic behind a difference", recorded: asks, candidate: `ask(h, "changed"); h.EmitEvent("n", ""); ` + panics, onward: true,
			verdict: replay.Crashes, diff: "+  changed", fault: "panic"},
		{name: "a recorded panic", recorded: panics, verdict: replay.Same, fault: "panic"},
		{name: "a recorded panic that is fixed", recorded: panics, candidate: asks, verdict: replay.Differs, diff: "-  reason: orchestrator_error", position: "loop.go:7"},
		{name: "a recorded blank answer", recorded: `return host.Completed("")`, verdict: replay.Same, fault: "blank answer"},
		{name: "a recorded breach", recorded: oversize, verdict: replay.Same, fault: "checkpoint"},
		{name: "a recorded storm of calls", recorded: `for { h.CheckSignals() }`, verdict: replay.Same, fault: "without a turn of the model"},
		{name: "a recorded overflow", recorded: `var f func() int; f = func() int { return f() + 1 }; return host.Completed(fmt.Sprint(f()))`, verdict: replay.Same, fault: "recursion"},
		{name: "a run that its budget ended", recorded: `for { ask(h, "again") }`, verdict: replay.Same},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := rig{t, r.pool}
			o := replay.Options{Onward: c.onward}
			if c.candidate != "" {
				o.Candidate = new(source(c.candidate))
			}
			scenario := rehearsal.Scenario{Replies: []rehearsal.Reply{{Text: "reply", Repeat: 3}}, Budget: protocol.Budget{Iterations: new(3)}}
			_, report := r.replay(r.record(source(c.recorded), scenario), o)
			got := report.Runs[0]
			holds := func(text, part string) bool { return strings.Contains(text, part) && (text == "") == (part == "") }
			if got.Verdict != c.verdict || !holds(got.Diff, c.diff) || !holds(got.Fault, c.fault) || got.Position != c.position || report.Same != (c.verdict == replay.Same) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestATracedReplayShowsPrintsAndLines(t *testing.T) {
	r := newRig(t)
	file := r.record(source(`return host.Completed(ask(h, "one"))`), rehearsal.Scenario{Replies: []rehearsal.Reply{{Text: "reply"}}})
	_, report := r.replay(file, replay.Options{Trace: true, Candidate: new(source(
		`fmt.Print("a"); fmt.Print("b"); text := ask(h, "one"); fmt.Print(text); return host.Completed(text)`))})
	got := report.Runs[0]
	if text := fmt.Sprint(got.Verdict, got.Printed, got.Positions); text != "same[{3 ab} {5 reply}] map[3:loop.go:7]" {
		t.Errorf("got %s", text)
	}
}

func TestAMomentHoldsTheRequestThatTheModelSaw(t *testing.T) {
	r := newRig(t)
	played, err := rehearsal.Play(t.Context(), rehearsal.Loop{Source: orchestrator.Builtin(), Start: executor.Sandboxed(r.pool), Pool: r.pool}, eventful())
	r.must(err)
	thread, _ := r.replay(&replay.File{Thread: played.Thread().ID, Events: played.Events, Blobs: played.Blobs()}, replay.Options{})
	sent := played.Requests
	for _, e := range thread.Log {
		if _, asked := e.Body.(*events.ModelRequested); asked {
			at, err := thread.At(e.Seq)
			r.must(err)
			if want := (replay.Request{Messages: sent[0].Messages, Actions: sent[0].Actions.List(), Aside: sent[0].Aside}); !bytes.Equal(protocol.Marshal(at.Request), protocol.Marshal(want)) {
				t.Errorf("event %d: got\n%.2000s\nwant\n%.2000s", e.Seq, at.Request, &want)
			}
			sent = sent[1:]
		}
	}
	if _, err := thread.At(len(thread.Log) + 1); err == nil || len(sent) > 0 {
		t.Errorf("past the end: %v; %d requests are left", err, len(sent))
	}
}

func TestAnExportedFile(t *testing.T) {
	r := newRig(t)
	recorded := r.record(orchestrator.Builtin(), eventful())
	var out strings.Builder
	r.must(replay.Export(t.Context(), &out, recorded, recorded.Thread))
	text := out.String()

	for _, saved := range []string{text, strings.TrimSpace(text), "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n"} {
		file, err := replay.Read("f", strings.NewReader(saved))
		r.must(err)
		if _, report := r.replay(file, replay.Options{}); !report.Same || len(file.Blobs) != len(recorded.Blobs) || len(file.Events) != len(recorded.Events) {
			t.Errorf("got %d events, %d blobs and %+v", len(file.Events), len(file.Blobs), report)
		}
	}

	lines := strings.SplitAfter(text, "\n")
	for _, c := range [][2]string{
		{"", "f is not an exported thread"},
		{"{}\n", "f is not an exported thread"},
		{strings.Join(lines[1:], ""), "f is not an exported thread"},
		{strings.Join(lines[:5], ""), "f has been cut"},
		{strings.Join(lines[:len(lines)-2], ""), "f has been cut"},
		{text[:len(text)/2], "f has been cut in line"},
		{text[:len(text)-3], "f has been cut in line"},
		{strings.Replace(text, lines[4], "", 1), "f has been edited"},
		{strings.Replace(text, "Hurry.", "Relax.", 1), "f has been edited"},
		{text + text, "comes after its end"},
		{strings.Replace(text, fmt.Sprint(`"skein_export":`, events.Format), `"skein_export":99`, 1), "use a newer one"},
	} {
		if _, err := replay.Read("f", strings.NewReader(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%d bytes: got %v, want %q", len(c[0]), err, c[1])
		}
	}
}

// BenchmarkTenThousandEvents reads an exported file and replays it in a new worker.
func BenchmarkTenThousandEvents(b *testing.B) {
	const turns = 1250
	r, n := newRig(b), 0
	poll := calling("poll")
	poll.Repeat = turns
	recorded := r.record(orchestrator.Builtin(), rehearsal.Scenario{
		Budget: protocol.Budget{Iterations: new(turns + 1)}, Replies: []rehearsal.Reply{poll, {Text: "Done."}},
		Actions: map[string]rehearsal.Action{"poll": {Func: func(string) rehearsal.Result { n++; return rehearsal.Result{Output: fmt.Sprint(n)} }}},
	})
	var exported bytes.Buffer
	r.must(replay.Export(b.Context(), &exported, recorded, recorded.Thread))
	for b.Loop() {
		file, err := replay.Read("f", bytes.NewReader(exported.Bytes()))
		r.must(err)
		if _, report := newRig(b).replay(file, replay.Options{}); !report.Same || report.Events < 10_000 {
			b.Fatalf("got %+v", report)
		}
	}
}
