package orchestratortest_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	orchestrator "github.com/skein/skein/orchestrator/default"
	ot "github.com/skein/skein/orchestratortest"
	"github.com/skein/skein/protocol"
)

var update = flag.Bool("update", false, "rewrite the expected events in testdata/loop")

const defaultLoop = "../orchestrator/default"

// Each file of testdata/loop holds pairs of sections: a scenario, and the events that the default loop must make of it.
func TestDefaultLoop(t *testing.T) {
	interpreted := ot.Source(t, defaultLoop)
	paths, _ := filepath.Glob("testdata/loop/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no scenarios")
	}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for i := 0; i < len(archive.Files); i += 2 {
			given, want := archive.Files[i], &archive.Files[i+1]
			t.Run(strings.TrimSuffix(filepath.Base(path), ".txt")+"/"+given.Name, func(t *testing.T) {
				scenario, err := protocol.Parse[ot.Scenario](path, given.Data)
				if err != nil {
					t.Fatal(err)
				}
				thread := playBothWays(t, interpreted, scenario)
				ot.Replay(t, interpreted, saved(t, thread.Export()))
				got := outline(thread.Events)
				if *update {
					want.Data = []byte(got + "\n")
				}
				if diff := udiff.Unified("want", "got", strings.TrimSpace(string(want.Data))+"\n", got); diff != "" {
					t.Error(diff)
				}
			})
		}
		if *update {
			if err := os.WriteFile(path, txtar.Format(archive), 0o666); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// playBothWays requires the compiled and the interpreted loop to log the same bytes, but for the name of their source.
func playBothWays(t *testing.T, interpreted ot.Loop, scenario ot.Scenario) *ot.Thread {
	t.Helper()
	text := func(thread *ot.Thread) string {
		var lines []byte
		for _, e := range thread.Events {
			if started, ok := e.Body.(*events.RunStarted); ok {
				e.Body = &events.RunStarted{Cause: started.Cause}
			}
			lines = append(e.AppendJSON(lines), '\n')
		}
		return string(lines)
	}
	thread := ot.Play(t, interpreted, scenario)
	if diff := udiff.Unified("compiled", "interpreted", text(ot.Play(t, ot.Native(orchestrator.Run), scenario)), text(thread)); diff != "" {
		t.Error(diff)
	}
	return thread
}

// outline gives a line to each event that tells the story, and to each message of the loop's own making.
func outline(log []events.Event) string {
	var b strings.Builder
	line := func(parts ...string) {
		b.WriteString(strings.Join(strings.Fields(strings.Join(parts, " ")), " ") + "\n")
	}
	sent := 0
	for _, e := range log {
		name := e.Body.Type()
		switch body := e.Body.(type) {
		case *events.RunStarted:
			if sent = 0; body.Cause != events.CauseGoal {
				line(name, string(body.Cause))
			}
		case *events.ModelRequested:
			b.WriteString(outlineRequest(*body, sent))
			if !body.Aside {
				sent = body.Keep + len(body.Add)
			}
		case *events.ModelReplied:
			line(name, string(body.Error), strings.TrimPrefix(string(body.Finish), "done"), brief(body.Text), names(body.Calls))
		case *events.ActionFinished:
			line(name, body.Action, string(body.Error), brief(body.Output))
		case *events.SignalReceived:
			line(name, string(body.Signal), brief(body.Text))
		case *events.SignalsChecked:
			if body.Messages > 0 || body.Stop {
				line(name, string(protocol.Marshal(body)))
			}
		case *events.ApprovalDecided:
			line(name, fmt.Sprint(body.Approved))
		case *events.CheckpointSaved:
			line(name, brief(body.State))
		case *events.CodeFinished:
			line(name, brief(body.Stdout+body.Return+body.Answer+body.Error))
		case *events.RunEnded:
			line(name, string(body.Status), string(body.Reason), brief(body.Answer+body.Detail))
		}
	}
	return b.String()
}

// outlineRequest leaves out a request that only passes on what has happened, and the instructions.
func outlineRequest(request events.ModelRequested, sent int) string {
	if request.Aside {
		return "model_requested aside\n"
	}
	text := ""
	if request.Keep < sent {
		text = fmt.Sprintf("model_requested keeps %d of %d messages, adds %d\n", request.Keep, sent, len(request.Add))
	}
	for _, m := range request.Add {
		if m.Seq == 0 && m.Role != host.RoleSystem {
			text += fmt.Sprintf("model_requested +%s %s\n", m.Role, brief(m.Text))
		}
	}
	return text
}

func brief(text string) string {
	const most = 80
	switch {
	case text == "":
		return ""
	case len(text) > most:
		return fmt.Sprintf("%q…", protocol.Cut(text, most))
	}
	return fmt.Sprintf("%q", text)
}

func names(calls []host.Call) (text string) {
	for _, call := range calls {
		text += " →" + call.Name
	}
	return text
}

func TestACorrectionIsAskedForWithoutTools(t *testing.T) {
	thread := ot.Play(t, ot.Native(orchestrator.Run), ot.Scenario{
		OutputSchema: `{"type":"object"}`, Actions: map[string]ot.Action{"look": {}}, Replies: []ot.Reply{{Text: "None."}, {Text: "{}"}},
	})
	if thread.Answer != "{}" || thread.Requests[0].Actions.Len() != 1 || thread.Requests[1].Actions.Len() != 0 {
		t.Errorf("the answer is %q, after %+v", thread.Answer, thread.Requests)
	}
}

func TestMoreToolsThanARequestHoldsAreFoundBySearch(t *testing.T) {
	scenario := ot.Scenario{
		Actions: map[string]ot.Action{"look": {}, "shop__refund": {Description: "Pay an order back.", Results: []ot.Result{{Output: "paid"}}}},
		Replies: []ot.Reply{ot.Calling("search_tools", `{"query":"pay back orders"}`), ot.Calling("shop__refund", "{}"), {Text: "Paid."}, {Text: "Yes."}},
		Cues:    []ot.Cue{{Do: ot.Inject, Text: "Really?"}},
	}
	for i := range host.MaxOffered - 2 {
		scenario.Actions[fmt.Sprint("crm__list_", i)] = ot.Action{Description: "List the orders of a region."}
	}
	if offered := ot.Play(t, ot.Native(orchestrator.Run), scenario).Requests[0].Actions; offered.Len() != host.MaxOffered || offered.Has("search_tools") {
		t.Errorf("tools that fit were offered as %v", offered.Names())
	}
	scenario.Actions["crm__one_more"] = ot.Action{}
	thread := playBothWays(t, ot.Source(t, defaultLoop), scenario)
	for i, request := range thread.Requests {
		if offered := request.Actions; offered.Len() > 12 || !offered.Has("look") || !offered.Has("search_tools") || offered.Has("shop__refund") != (i > 0) {
			t.Errorf("request %d offers %v", i, offered.Names())
		}
	}
	if story := outline(thread.Events); thread.Answer != "Yes." || !strings.Contains(story, `search_tools "shop__refund: Pay`) || !strings.Contains(story, `shop__refund "paid"`) {
		t.Error(story)
	}
}
