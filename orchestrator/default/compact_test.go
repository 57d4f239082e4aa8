package orchestrator

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/skein/skein/host"
)

var smallModel = host.Settings{ContextTokens: 10_000}

const smallWindow = 40_000 // bytes

func outputsOf(bytes int) func(int, host.Call) host.Result {
	return func(n int, _ host.Call) host.Result {
		return host.Result{Output: fmt.Sprintf("<%d>", n) + strings.Repeat("é", bytes/2)}
	}
}

func holds(messages []host.Message, text string) bool {
	return slices.ContainsFunc(messages, func(m host.Message) bool { return strings.Contains(m.Text, text) })
}

func TestCompactionKeepsWhatMattersAndAFollowUpReusesIt(t *testing.T) {
	got := play(t, script{
		settings: smallModel, window: smallWindow, replies: lookups(14), result: outputsOf(3000),
		signals: map[int]host.Signals{1: {Messages: []host.Message{host.User("first wish")}}, 2: {Messages: []host.Message{host.User("latest wish")}}},
	})
	got.wantEnding(t, "done")
	breaks := 0
	for n := 1; n < len(got.requests); n++ {
		before, now := got.requests[n-1], got.requests[n]
		if len(now) < len(before) || !reflect.DeepEqual(now[:len(before)], before) {
			breaks++
			if sizeOf(before)+3100 < smallWindow*85/100 {
				t.Errorf("compacted early, after a request of %d bytes", sizeOf(before))
			}
		}
	}
	final := got.requests[len(got.requests)-1]
	if breaks != 1 || len(got.requests) != 15 {
		t.Errorf("%d requests, whose prefix changed %d times", len(got.requests), breaks)
	}
	if !reflect.DeepEqual(final[:2], got.requests[0]) || !final[2].Untrusted || !holds(final[2:3], "SUMMARY") ||
		final[3].Text != "latest wish" || final[4].Role != host.RoleAssistant || holds(final, "<0>") || !holds(got.asides[0], "first wish") {
		t.Errorf("the last request:\n%.600s", formatTranscript(final))
	}

	next := play(t, script{
		settings: smallModel, window: smallWindow, replies: lookups(0),
		history: append(got.history[1:], host.User("follow-up")), checkpoint: got.saved,
	})
	kept := slices.Delete(final, 3, 4) // the follow-up is the latest request now
	if len(next.asides) != 0 || !reflect.DeepEqual(next.requests[0][:len(kept)], kept) {
		t.Errorf("the follow-up made %d asides, and asked:\n%.600s", len(next.asides), formatTranscript(next.requests[0]))
	}
}

func TestOtherCheckpointsAreIgnored(t *testing.T) {
	for _, checkpoint := range []string{`{"turn":2}`, checkpointPrefix + "99\nSUMMARY", checkpointPrefix} {
		got := play(t, script{history: []host.Message{say("hi").Message, host.User("more")}, checkpoint: checkpoint, replies: lookups(0)})
		if !reflect.DeepEqual(got.requests[0][1:], got.history[:3]) {
			t.Errorf("%q changed the request: %+v", checkpoint, got.requests[0])
		}
	}
}

func longHistory(turns, bytes int) (history []host.Message) {
	for n := range turns {
		history = append(history, say(outputsOf(bytes)(n, host.Call{}).Output).Message, host.User("go on"))
	}
	return history
}

func TestAnOldPartTooLongForOneAsideIsAllRead(t *testing.T) {
	got := play(t, script{settings: smallModel, window: smallWindow, history: longHistory(30, 4000), replies: lookups(0)})
	got.wantEnding(t, "done")
	seen := formatTranscript(slices.Concat(slices.Concat(got.asides...), got.requests[0]))
	for n := range 30 {
		if !strings.Contains(seen, fmt.Sprintf("<%d>", n)) {
			t.Errorf("turn %d reached neither a summary nor the request", n)
		}
	}
	if !holds(got.asides[1], "SUMMARY") {
		t.Error("the second aside lacks the first one's summary")
	}
}

func TestCompactionUnderStrain(t *testing.T) {
	long := longHistory(30, 4000)
	answer := func(reply host.Reply) func(host.Request) host.Reply {
		return func(host.Request) host.Reply { return reply }
	}
	for name, c := range map[string]struct {
		script
		ending string
	}{
		"the window is unknown":      {script{replies: lookups(30), result: outputsOf(3000)}, "done"},
		"the window is overstated":   {script{settings: host.Settings{ContextTokens: 1e6}, history: long}, "done"},
		"one result is too long":     {script{settings: smallModel, replies: lookups(2), result: outputsOf(100_000)}, "done"},
		"the same, window unknown":   {script{replies: lookups(2), result: outputsOf(100_000)}, "done"},
		"one call is too long":       {script{settings: smallModel, replies: replies(ask(`lookup "`+strings.Repeat("x", 50_000)+`"`), say("done"))}, "done"},
		"the asides run out":         {script{settings: smallModel, history: longHistory(100, 10_000)}, "done"},
		"the summary is blank":       {script{settings: smallModel, history: long, aside: answer(say(""))}, "done"},
		"the summary is too long":    {script{settings: smallModel, history: long, aside: answer(say(strings.Repeat("é", 50_000)))}, "done"},
		"the aside is invalid":       {script{settings: smallModel, history: long, aside: answer(host.Reply{Error: host.ModelInvalid})}, "done"},
		"an outage during a summary": {script{settings: smallModel, history: long, aside: answer(host.Reply{Error: host.ModelUnavailable})}, "model_unavailable"},
		"a stop during a summary":    {script{settings: smallModel, history: long, aside: answer(host.Reply{Error: host.ModelStopped})}, "stopped"},
		"a summary spends the budget": {script{settings: smallModel, history: long, budget: func(calls int) host.Budget {
			return host.Budget{Exhausted: []host.Reason{"", host.ReasonTokenBudget}[calls]}
		}}, "token_budget"},
		"the request itself is too long": {script{settings: smallModel, history: []host.Message{host.User(strings.Repeat("x", 50_000))}}, "model_error"},
	} {
		t.Run(name, func(t *testing.T) {
			c.window = smallWindow
			if c.replies == nil {
				c.replies = lookups(0)
			}
			got := play(t, c.script)
			got.wantEnding(t, c.ending)
			if c.ending != "done" && got.saved != "" {
				t.Errorf("saved %q", got.saved)
			}
		})
	}
}

// The fake kernel checks each request: no call is parted from its result.
func TestAnyBatchesFitAfterCompaction(t *testing.T) {
	batches := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 60_000), 1, 4), 1, 8)
	for seed := range 25 {
		var all []host.Reply
		var sizes []int
		for _, batch := range batches.Example(seed) {
			all = append(all, ask(slices.Repeat([]string{"lookup {}"}, len(batch))...))
			sizes = append(sizes, batch...)
		}
		got := play(t, script{
			settings: host.Settings{ContextTokens: seed % 2 * smallModel.ContextTokens}, window: smallWindow, replies: append(all, say("done")),
			result: func(n int, call host.Call) host.Result { return outputsOf(sizes[n])(n, call) },
		})
		got.wantEnding(t, "done")
		for _, request := range got.requests {
			if request[1].Text != goal {
				t.Fatalf("seed %d: the goal is gone", seed)
			}
		}
	}
}
