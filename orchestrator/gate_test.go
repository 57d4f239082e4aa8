package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/replay/executor"
	"github.com/skein/skein/internal/replay/rehearsal"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/protocol"
)

// recordings is Records in which each thread is a copy of one run of version 0.
type recordings struct {
	replay.File
	runs []events.RunRecord
}

func (s *recordings) RecentRuns(context.Context, int) ([]events.RunRecord, error) { return s.runs, nil }

func (s *recordings) Log(_ context.Context, thread string) ([]events.Event, error) {
	if thread == "deleted" {
		return nil, protocol.ErrNotFound.Errorf("it was deleted")
	}
	return s.Events, nil
}

func loopOf(t *testing.T, source events.Blob) rehearsal.Loop {
	pool := sandbox.NewPool(sandbox.Options{})
	t.Cleanup(pool.Close)
	return rehearsal.Loop{Source: source, Start: executor.Sandboxed(pool), Pool: pool}
}

func newRecordings(t *testing.T, threads int) *recordings {
	played, err := rehearsal.Play(t.Context(), loopOf(t, Builtin()), rehearsal.Scenario{
		Goal: "recorded", Actions: map[string]rehearsal.Action{"look": {Results: []rehearsal.Result{{Output: "rare"}}}},
		Replies: []rehearsal.Reply{{Calls: []host.Call{{Name: "look"}}}, {Text: "Seen."}},
	})
	if err != nil {
		t.Fatal(err)
	}
	s := &recordings{File: replay.File{Events: played.Events, Blobs: played.Blobs()}}
	for i := range threads {
		s.runs = append(s.runs, events.RunRecord{Thread: fmt.Sprint("t", i), Seq: len(played.Events), Verdict: events.VerdictAnswer})
	}
	return s
}

func running(statements string) events.Blob {
	return events.SourceBlob(map[string]string{"loop.go": `package orchestrator
import "github.com/skein/skein/host"
func Run(h *host.Host, in host.Input) host.Outcome { ` + statements + ` }`})
}

// patched returns version 0 with each old text replaced by the new one after it.
func patched(t *testing.T, pairs ...string) events.Blob {
	files, err := Builtin().Source()
	for name := range files {
		files[name] = strings.NewReplacer(pairs...).Replace(files[name])
	}
	source := events.SourceBlob(files)
	if err != nil || source.Hash == Builtin().Hash {
		t.Fatalf("the patch changes nothing: %v", err)
	}
	return source
}

func TestGate(t *testing.T) {
	const (
		format     = "\tmessage := result.Message()\n"
		onRare     = format + `if result.Output == "rare" { `
		batch      = "\t\tresult := &results[i]\n"
		prompt     = "Work on the user's request"
		everything = 200
	)
	records := newRecordings(t, everything+50)
	for _, c := range []struct {
		name                         string
		source                       events.Blob
		same, differ, crash, untried int
		// crashes is in the first finding of a candidate that is refused.
		crashes string
	}{
		{name: "version 0", source: Builtin(), same: everything},
		{name: "an echo", source: running(`return host.Completed("You asked: " + in.Goal)`), differ: everything},
		{name: "giving up", source: running(`return host.Failed("no")`), differ: everything, crashes: "does not (gave_up)"},
		{name: "the schema's condition inverted", source: patched(t, `r.settings.OutputSchema == "" ||`, `r.settings.OutputSchema != "" ||`), differ: everything, crashes: "active version completes"},
		{name: "only answers with a schema fail", source: patched(t, `problem == ""`, `problem != ""`), same: everything, crashes: "invalid_output"},
		{name: "a failure on recorded data", source: patched(t, batch, batch+`if result.Output == "rare" { end(r, host.Failed("odd")) }`+"\n"), differ: everything, crashes: "odd"},
		{name: "a second question", source: running(`h.LLMComplete(host.Request{Messages: in.History}); return host.Completed("Said: " + h.LLMComplete(host.Request{Messages: in.History}).Message.Text)`), differ: everything},
		{name: "waiting for ever", source: running(`for { h.TransitionTo(host.StatusWaiting); h.CheckSignals() }`), differ: everything},
		{name: "asking for ever", source: running(`for { h.LLMComplete(host.Request{Messages: in.History}) }`), differ: everything, crashes: "iteration_limit"},
		{name: "another prompt", source: patched(t, prompt, "Work"), differ: everything},
		{name: "a panic", source: running(`panic("oops")`), crash: everything, crashes: "loop.go:3: panic: oops"},
		{name: "a blank answer", source: running(`return host.Completed("")`), crash: everything, crashes: "blank answer"},
		{name: "a storm of calls", source: running(`for { h.EmitEvent("n", "") }`), crash: everything, crashes: "host calls"},
		{name: "a panic on a failed call", source: patched(t, format, format+"_ = result.Name[len(result.Error):]\n"), same: everything, crashes: "out of range"},
		{name: "a panic on recorded data, behind another prompt", source: patched(t, prompt, "Work", format, onRare+"panic(1) }\n"), crash: everything, crashes: "panic: 1"},
		{name: "an endless loop", source: running(`for {}`), untried: everything, crashes: "endless loop"},
		{name: "an endless loop on recorded data", source: patched(t, format, onRare+"for {} }\n"), crash: 1, untried: everything - 1, crashes: "endless loop"},
		{name: "a memory bomb", source: running(`for text := "boom"; ; { text += text }`), untried: everything, crashes: "memory"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			got, err := try(t.Context(), c.source, Builtin(), records)
			if err != nil {
				t.Fatal(err)
			}
			if got.Same != c.same || got.Differ != c.differ || got.Crash != c.crash || got.Untried != c.untried || got.Passed != (c.crashes == "") {
				t.Fatalf("got %+v", got)
			}
			if !got.Passed && (!got.Findings[0].Refuses() || !strings.Contains(got.Findings[0].Detail, c.crashes)) || len(got.Findings) > 4 {
				t.Errorf("got %+v", got.Findings)
			}
		})
	}
}

func TestTheGateTakesFailuresFirst(t *testing.T) {
	records := newRecordings(t, 300)
	records.runs[0].Reason = host.ReasonNoProgress
	records.runs[1].Reason, records.runs[1].Thread = host.ReasonNoProgress, "deleted"
	records.runs[2].Reason, records.runs[2].Mission = host.ReasonNoProgress, true
	got, err := try(t.Context(), running(`return host.Completed("no")`), Builtin(), records)
	if err != nil || got.Differ != mostRuns || len(got.Findings) != 1 || got.Findings[0].Thread != "t0" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestWhatTheParentFailsTooIsNoRegression(t *testing.T) {
	got, err := try(t.Context(), running(`return host.Failed("no")`), running(`return host.Failed("never")`), newRecordings(t, 1))
	if err != nil || !got.Passed {
		t.Errorf("got %+v, %v", got, err)
	}
}

// A cue that is missed, or a reply that is never asked for, would try nothing.
func TestVersionZeroPlaysEachScenarioToItsEnd(t *testing.T) {
	all, err := scenarios()
	if err != nil {
		t.Fatal(err)
	}
	loop, reached := loopOf(t, Builtin()), map[string]bool{}
	for _, s := range all {
		played, err := rehearsal.Play(t.Context(), loop, s.Scenario)
		if err != nil {
			t.Fatal(err)
		}
		thread := played.Thread()
		if err := errors.Join(played.Missed...); err != nil || len(played.Requests) < len(s.Replies) {
			t.Errorf("%s: %d requests, and the thread is %s: %v", s.Name, len(played.Requests), thread.Status, err)
		}
		reached[string(thread.Reason)] = true
		for _, e := range played.Events {
			reached[e.Body.Type()] = true
		}
	}
	for _, want := range []string{"iteration_limit", "no_progress", "checkpoint_saved", "code_finished", "approval_decided"} {
		if !reached[want] {
			t.Errorf("no scenario reaches %s", want)
		}
	}
}

func TestTheGateComparesACandidateWithItsParent(t *testing.T) {
	const prompt, comment = "Work on the user's request", "package orchestrator\n"
	parent := patched(t, prompt, "Work")
	for name, c := range map[string]struct {
		source events.Blob
		diff   string
	}{
		"a comment":                   {patched(t, prompt, "Work", comment, comment+"// A comment.\n"), ""},
		"another prompt":              {patched(t, prompt, "Toil"), "Toil"},
		"the recorded version, again": {Builtin(), prompt},
	} {
		got, err := try(t.Context(), c.source, parent, newRecordings(t, 3))
		if same := c.diff == ""; err != nil || same && got.Same != 3 || !same && (got.Differ != 3 || !strings.Contains(got.Findings[0].Detail, c.diff)) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestTheGateKeepsRightAnswers(t *testing.T) {
	records := newRecordings(t, 1)
	records.runs[0].Score = new(1.0)
	answering := func(text string) events.Blob { return running(fmt.Sprintf("return host.Completed(%q)", text)) }
	for name, c := range map[string]struct {
		source, parent events.Blob
		spoils         bool
	}{
		"a shrug":                  {answering("I do not know."), Builtin(), true},
		"part of a word":           {answering("Unseen."), Builtin(), true},
		"a signature":              {answering("**seen**!\n\nYours, Sam"), Builtin(), false},
		"the parent spoils it too": {answering("I do not know."), answering("No idea."), false},
	} {
		got, err := try(t.Context(), c.source, c.parent, records)
		if err != nil || got.Passed == c.spoils || got.Findings[0].Spoiled != c.spoils {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestANoteIsNotBlamedForItsParentsCrash(t *testing.T) {
	parent := running(`if in.Goal == "recorded" || in.Settings.Instructions == "Crash." { panic(1) }; return host.Completed("Done.")`)
	for note, passes := range map[string]bool{"Be brief.": true, "Crash.": false} {
		files, _ := parent.Source()
		files["notes/default.md"] = note
		if got, err := try(t.Context(), events.SourceBlob(files), parent, newRecordings(t, 1)); err != nil || got.Passed != passes {
			t.Errorf("%s: got %+v, %v", note, got, err)
		}
	}
}
