package improve

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/natsconf"
)

// scored waits until a thread's latest answer has a score.
func (w *world) scored(id string) (thread client.Thread) {
	w.t.Helper()
	rig.Eventually(w.t, func() error {
		thread = rig.Must(w.admin.Thread(w.ctx, id))
		return rig.Unless(thread.Score != nil, "thread %s has no score", id)
	})
	return thread
}

func TestAScoreBelongsToOneAnswer(t *testing.T) {
	w := start(t, "")
	goal := client.Goal{Text: w.script("capital", say("Lyon"), say("Paris"))}
	wrong, right := w.run(goal, completed), w.run(goal, completed)
	w.run(goal, completed)
	w.Skein("score", wrong.ID, "0.9")
	for range 2 {
		w.Skein("score", wrong.ID, "0", "--note", "Not the \x1b[31mcapital.", "--expect", "Paris")
	}
	w.Skein("score", right.ID, "1")
	w.crash()
	if n := len(logged[*events.AnswerScored](w, wrong.ID)); n != 2 {
		t.Errorf("%d scores are logged", n)
	}
	if ids := w.Skein("threads", "--score-below", "1", "--ids"); ids != wrong.ID+"\n" {
		t.Errorf("below 1: %q", ids)
	}
	has(t, w.Skein("stats", "--by", "version", "--json"), `"score":0.5,"scored":2`)
	shown := w.Skein("show", wrong.ID)
	has(t, shown, "scored 0", "expected: Paris")
	lacks(t, shown, "\x1b")

	if fork := rig.Must(w.admin.Fork(w.ctx, client.Fork{ID: wrong.ID, At: w.scored(wrong.ID).Seq})); fork.Score != nil {
		t.Errorf("a fork has the original's score: %+v", fork)
	}
	w.Skein("send", wrong.ID, "Are you sure?")
	if thread := w.wait(wrong.ID, completed); thread.Answer != "Paris" || thread.Score != nil {
		t.Errorf("the next answer: %+v", thread)
	}
	w.Skein("replay", "--all")

	for _, value := range []string{"2", "NaN", "good", "0,5"} {
		if output, status := w.Try("score", right.ID, value); status != 2 || !strings.Contains(output, "0 (wrong) to 1 (right)") {
			t.Errorf("the score %s exits %d: %s", value, status, output)
		}
	}
	asking := w.run(client.Goal{Text: w.script("asking", calls(call("write_file", arguments{"path": "a", "content": "b"})))}, waiting)
	if _, err := w.admin.Score(w.ctx, client.Score{ID: asking.ID, Value: new(1.0)}); !errors.Is(err, client.ErrConflict) {
		t.Errorf("a thread with no answer: %v", err)
	}
}

func TestAJudgeScoresOffThePathAndThroughACrash(t *testing.T) {
	w := start(t, "[agents.default.scorer]\nrubric = '[part judge]'")
	asked, crashed := make(chan struct{}, 10), make(chan struct{})
	w.part("judge", func(standin.Request) standin.Reply {
		asked <- struct{}{}
		<-crashed
		return say(`{"note": "Vague.", "value": 0.25}`)
	})
	goal := client.Goal{Text: w.script("vague", say("Perhaps."))}
	first, overruled := w.run(goal, completed), w.run(goal, completed)
	<-asked
	w.Skein("score", overruled.ID, "1")
	w.Kill()
	close(crashed)
	w.Start()
	thread := w.scored(first.ID)
	if *thread.Score != 0.25 || thread.Scored.Note != "Vague." || thread.ScorerUsage.USD == 0 || thread.Usage != first.Usage.Add(thread.ScorerUsage) {
		t.Errorf("%+v", thread)
	}
	w.crash()
	w.scored(w.run(goal, completed).ID)
	if n := len(logged[*events.AnswerScored](w, first.ID)); n != 1 || *w.scored(overruled.ID).Score != 1 {
		t.Errorf("%d scores; a person's: %+v", n, w.scored(overruled.ID))
	}

	w.Stop()
	w.Skein("run", "--id", "alone", goal.Text)
	has(t, w.Skein("show", "alone", "--json"), `"score":0.25`)
}

func TestAServiceScoresASampleOnceItIsConfigured(t *testing.T) {
	w := start(t, "")
	var broken atomic.Bool
	tool := w.ConnAs(natsconf.Tool)
	rig.Must(tool.Subscribe("tools.score", func(m *nats.Msg) {
		has(t, string(m.Data), `"goal":"[part hello]"`, `"answer":"Hello."`, `"expect":""`, `{"role":"assistant","text":"Hello."}`)
		rig.Check(t, m.Respond([]byte(map[bool]string{false: `{"value":1}`, true: `{"value":7}`}[broken.Load()])))
	}))
	rig.Check(t, tool.Flush())
	goal := client.Goal{Text: w.script("hello", say("Hello."))}
	before := w.run(goal, completed)
	w.Write("skein.toml", w.Read("skein.toml")+"[agents.default.scorer]\nsubject = 'tools.score'\n[agents.half.scorer]\nsubject = 'tools.score'\nsample = 0.5\n")
	w.Skein("reload")

	const goals = 60
	for i := range goals {
		w.run(client.Goal{ID: fmt.Sprint("half", i), Agent: "half", Text: goal.Text}, completed)
	}
	w.scored(w.run(goal, completed).ID)
	var sampled int
	rig.Eventually(t, func() error {
		sampled = len(w.threads(client.Filter{Agent: "half", ScoreBelow: new(2.0)}))
		return rig.Unless(sampled >= 8, "%d are scored", sampled)
	})
	if sampled > goals-8 || len(logged[*events.AnswerScored](w, before.ID)) > 0 {
		t.Errorf("%d of %d are scored, or one from before the scorer", sampled, goals)
	}

	broken.Store(true)
	id := w.run(goal, completed).ID
	rig.Eventually(t, func() error {
		return rig.Unless(strings.Contains(w.Skein("show", id), "the scorer failed"), "no failure is shown")
	})
	if thread := w.wait(id, completed); thread.Score != nil {
		t.Errorf("a scorer that failed gave %v", *thread.Score)
	}
}
