package console_test

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

func TestThreads(t *testing.T) {
	t.Parallel()
	s := start(t, newConfig(t))
	v := s.as(natsconf.Client)
	empty := v.get("/").is(http.StatusOK, "No threads yet")
	v.get("/", "If-None-Match", empty.header.Get("ETag")).is(http.StatusNotModified)

	id := v.post("/threads", "labels=team%3Da,b, x%3Dy&goal=Two%0D%0Alines").is(http.StatusOK).thread()
	if thread := must(s.Wait(t.Context(), id)); thread.Goal != "Two\nlines" || thread.Labels["team"] != "a,b" || thread.Labels["x"] != "y" {
		t.Errorf("the form made %+v", thread)
	}
	s.run("broken", "fail")
	for i := range 50 {
		must(s.Submit(t.Context(), client.Goal{Text: fmt.Sprint("Filler ", i)}))
	}
	first := v.get("/").is(http.StatusOK, "Filler 49", "Filler 0").lacks(id)
	older := regexp.MustCompile(`rel="next" href="([^"]+)`).FindStringSubmatch(first.body)[1]
	v.get(html.UnescapeString(older)).is(http.StatusOK, id, "broken", "Newest").lacks("Filler", "Older")
	v.get("/?status=failed").is(http.StatusOK, "broken", "model_auth").lacks("Filler")
	v.get("/?label=x%3Dy").is(http.StatusOK, id).lacks("Filler")
	v.get("/?agent=nobody").is(http.StatusOK, "No threads match")
	v.get("/?since=soon").is(http.StatusBadRequest, "is not an age", `value="soon"`)
	for _, since := range []string{"1+hour", "1H", "2+Days+ago", "last+week", "2020-01-31+09:00"} {
		v.get("/?status=failed&since="+since).is(http.StatusOK, "t-broken")
	}
	retried := url.QueryEscape(time.Now().UTC().Format(time.RFC3339Nano))
	v.post("/threads/broken/signal", "signal=retry")
	must(s.Wait(t.Context(), "broken"))
	v.get("/?status=failed&since="+retried).is(http.StatusOK, "t-broken")
	v.get("/?status=failed&time=started&since="+retried).is(http.StatusOK, "No threads match")
	v.get("/overview").is(http.StatusOK, "<dd>52</dd>", "1 of ", "reason=model_auth").lacks("NaN")
	v.get("/overview?period=30+days&agent=nobody").is(http.StatusOK, "<dd>0</dd>").lacks("NaN")
	v.get("/agents").is(http.StatusOK, "<dd>52</dd>", "10,000 iterations")
	v.get("/?label=x").is(http.StatusBadRequest, "KEY=VALUE")
	v.post("/threads", "goal=+").is(http.StatusBadRequest, "the goal is empty")
	v.post("/threads", "goal="+strings.Repeat("a", protocol.MaxGoalBytes+1)).is(http.StatusRequestEntityTooLarge)
}

func seqOf[Body events.Body](s *site, id string) int {
	for event, err := range s.Events(s.Context(), id, 0) {
		if _, is := must(event, err).Body.(Body); is {
			return event.Seq
		}
	}
	panic("no such event")
}

func TestThread(t *testing.T) {
	t.Parallel()
	s := start(t, newConfig(t))
	v := s.as(natsconf.Client)
	last := s.run("t", `echo {"text":"ping"};spawn_thread {"goal":"From the child."};All done.`).Seq
	v.get("/threads/t").is(http.StatusOK, "Turn 2", "All done.", "From the child.", "Own cost</dt><dd>$0.0060", "Children's cost</dt><dd>$0.0020", "total cost")
	for seq := 1; seq <= last; seq++ {
		v.get(fmt.Sprint("/threads/t?at=", seq)).is(http.StatusOK, fmt.Sprint("Event ", seq, " "))
	}
	v.get(fmt.Sprint("/threads/t/requests/", seqOf[*events.ModelRequested](s, "t"))).is(http.StatusOK, `"role": "system"`, "Say it back.").lacks(`"role": "tool"`)
	v.get(fmt.Sprint("/threads/t/requests/", last)).is(http.StatusOK, `"role": "tool"`)
	v.get("/threads/t/requests/1").is(http.StatusNotFound)
	v.get("/threads/t?at=0").is(http.StatusBadRequest, "has no event 0")
	v.get("/threads/t?at=x").is(http.StatusBadRequest, "whole number")
	v.get("/threads/none").is(http.StatusNotFound)

	fork := v.post("/threads/t/fork", fmt.Sprint("result=pong&at=", seqOf[*events.ActionFinished](s, "t"))).is(http.StatusOK).thread()
	must(s.Wait(t.Context(), fork))
	v.get("/threads/"+fork).is(http.StatusOK, "Forked from t at event", "pong", "All done.")
	live := v.post("/threads/t/fork", "at=1&live=on").is(http.StatusOK).thread()
	for id, asks := range map[string]bool{fork: true, live: false} {
		for event, err := range s.Events(t.Context(), id, 0) {
			if forked, ok := must(event, err).Body.(*events.ThreadForked); ok && forked.Settings.ConfirmWrites != asks {
				t.Errorf("the writes of fork %s ask: %t, want %t", id, !asks, asks)
			}
		}
	}
	must(s.Wait(t.Context(), live))
	v.post("/threads/t/signal", "signal=inject&text=One+more").is(http.StatusOK, "One more")

	// An answer is whole, whatever has come after it.
	must(s.Score(t.Context(), client.Score{ID: s.run("long", strings.Repeat("word ", 10_000)+"last.").ID, Value: new(1.0)}))
	v.get("/threads/long").is(http.StatusOK, "word last.</pre>", `<a href="/threads/long/events/1">Read all of it`)

	s.run("w", writeGoal)
	v.get("/threads/w").is(http.StatusOK, `<span class="add">&#43;one`, "a.txt", `value="stop"`)
	v.post("/threads/w/signal", "signal=stop").is(http.StatusOK, "pill stopped", `value="retry"`)
	v.post("/threads/w/signal", "signal=retry").is(http.StatusOK, "Signal retry")

	must(s.Wait(t.Context(), "t"))
	must(s.Delete(t.Context(), client.Delete{IDs: []string{"t"}}))
	v.get("/threads/t").is(http.StatusNotFound).lacks("ping")
}

func TestAToolsProgressIsShown(t *testing.T) {
	t.Parallel()
	reported := make(chan struct{})
	s := start(t, newConfig(t), skein.NewAction("render", "Render it.", host.EffectRead, func(ctx context.Context, call skein.Invocation, _ struct{}) (string, error) {
		call.Progress("Frame 3 of <8>")
		close(reported)
		<-ctx.Done()
		return "", ctx.Err()
	}))
	must(s.Submit(t.Context(), client.Goal{ID: "t", Text: "render {};Done."}))
	<-reported
	v := s.as(natsconf.Client)
	v.get("/threads/t").is(http.StatusOK, "Running render", "Frame 3 of &lt;8&gt;")
	must(s.Stop(t.Context(), "t"))
	must(s.Wait(t.Context(), "t"))
	v.get("/threads/t").lacks("Frame 3")
}

func TestLongThreadIsPaged(t *testing.T) {
	t.Parallel()
	s := start(t, newConfig(t))
	s.run("t", "loop 70;Done.")
	v, seen := s.as(natsconf.Client), map[string]int{}
	for at := []string{"", ""}; at != nil; {
		body := v.get("/threads/t" + at[1]).is(http.StatusOK).body
		for _, turn := range regexp.MustCompile(`<b>Turn \d+`).FindAllString(body, -1) {
			seen[turn]++
		}
		at = regexp.MustCompile(`href="(\?at=\d+)">↑ Earlier`).FindStringSubmatch(body)
	}
	for turn := 1; turn <= 70; turn++ {
		if times := seen[fmt.Sprint("<b>Turn ", turn)]; times != 1 {
			t.Errorf("turn %d is on %d pages", turn, times)
		}
	}
}

// runMarkup puts markup in every place that a user, a model or a tool can write, and returns the pages that show it.
func (s *site) runMarkup() []string {
	quoted := string(protocol.Marshal(markup))
	must(s.Run(s.Context(), client.Goal{ID: "said", Text: `echo {"text":` + quoted + `};` + markup, Labels: map[string]string{"k": `"><img src=/x>`}}))
	s.run("asks", `write_file {"path":"a.html","content":`+quoted+`};Done.`)
	s.deploy(markup, "return host.Completed(`<script>window.broken=1</script>`)")
	return []string{"/", "/threads/said", "/threads/asks", "/approvals", "/versions", "/versions/1"}
}

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	s := start(t, newConfig(t))
	v := s.as(natsconf.Admin)
	for _, path := range s.runMarkup() {
		v.get(path).is(http.StatusOK, "&lt;script&gt;").lacks("<script>", `<img src="/x`, "<img src=/x", "\u202e", "\x1b")
	}
	v.get("/?agent=" + url.QueryEscape(markup)).is(http.StatusOK).lacks("<script>")
	if kind := v.get("/threads/said/events/1").is(http.StatusOK, "<script>").header.Get("Content-Type"); !strings.HasPrefix(kind, "text/plain") {
		t.Errorf("an event is served as %s", kind)
	}
}

func TestVersions(t *testing.T) {
	t.Parallel()
	s := start(t, newConfig(t))
	v := s.as(natsconf.Admin)
	v.get("/versions").is(http.StatusOK, "Nothing has been deployed", "no runs").lacks("Roll back", "NaN")
	v.get("/versions/0").is(http.StatusOK, "func Run(")
	s.deploy("First try", `return host.Completed("one")`)
	s.run("a", "x")
	s.deploy("Second try", `return host.Completed("two")`)
	v.get("/versions/2").is(http.StatusOK, `<span class="del">-	return host.Completed(&#34;one&#34;)`, `<span class="add">&#43;	return host.Completed(&#34;two&#34;)`)
	v.get("/versions/2?against=2").is(http.StatusOK).lacks(`class="add"`)
	v.get("/versions/3").is(http.StatusNotFound)
	v.post("/versions/rollback", "version=2").is(http.StatusOK, "An admin rolled version 2 back to 1", `class="gone"`, "1/1").lacks("NaN")
	v.post("/versions/rollback", "version=2").is(http.StatusConflict, "nothing was rolled back")
}

func TestVersionsOfAnotherOrchestrator(t *testing.T) {
	t.Parallel()
	s := start(t, newConfig(t))
	v := s.as(natsconf.Admin)
	s.deploy("For main", `return host.Completed("one")`)
	must(s.Deploy(s.Context(), client.Deploy{Name: "planner", Files: map[string]string{"notes/default.md": "<b>Plan.</b>"}, Note: "For the planner", Force: true}))
	v.get("/versions").is(http.StatusOK, "For main", "/versions?name=planner", "Roll back version 1").lacks("For the planner")
	v.get("/versions?name=planner").is(http.StatusOK, "For the planner", "Roll back version 2").lacks("For main", "NaN")
	v.get("/versions/2").is(http.StatusOK, "notes/default.md", "&lt;b&gt;Plan.").lacks("<b>Plan.")
	v.get("/versions?name=a+b").is(http.StatusBadRequest)
	v.post("/versions/rollback", "name=planner&version=2").is(http.StatusOK, "An admin rolled version 2 back to 0").lacks("For main")
}

func TestOnlyTheLatestEvaluationsAreKept(t *testing.T) {
	t.Parallel()
	s := start(t, newConfig(t))
	candidate := map[string]string{"run.go": loop(`return host.Completed("Yes.")`)}
	for i := range 21 {
		goal := protocol.Goal{ID: fmt.Sprint("case-", i), Text: "No."}
		must(s.Evaluate(t.Context(), client.Evaluate{ID: fmt.Sprint("e", i), Files: candidate, Cases: []protocol.Case{{Goal: goal, Expect: "Yes"}}}, nil))
	}
	v := s.as(natsconf.Client)
	v.get("/evaluations").is(http.StatusOK, `"r-e1"`, `"r-e20"`).lacks(`"r-e0"`)
	v.get("/evaluations/e0").is(http.StatusNotFound, "run it again")
	// The newest has taken over the place of the oldest.
	cases := regexp.MustCompile(`/evaluations/e20/[\w-]+`).FindAllString(v.get("/evaluations/e20").is(http.StatusOK).body, -1)
	if len(cases) != 1 {
		t.Fatalf("the report has the cases %v", cases)
	}
	v.get(cases[0]).is(http.StatusOK, "Case case-20", "No.", "Yes.")
}
