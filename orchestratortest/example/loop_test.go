package orchestrator

import (
	"strings"
	"testing"

	"github.com/skein/skein/host"
	ot "github.com/skein/skein/orchestratortest"
)

func TestAnswersFromAScript(t *testing.T) {
	thread := ot.Play(t, ot.Source(t, "."), ot.Scenario{Goal: "What is it?", ScriptFile: "testdata/script.json"})

	if thread.Answer != "It is 42." {
		t.Fatalf("the thread is %s with %q: %s", thread.Status, thread.Answer, thread.Detail)
	}
	if result := thread.Requests[1].Messages[2]; !strings.Contains(result.Text, "42") {
		t.Errorf("the model got %q, not the lookup's result", result.Text)
	}
}

func TestADeniedRefundDoesNotRun(t *testing.T) {
	thread := ot.Play(t, ot.Native(Run), ot.Scenario{
		Replies: []ot.Reply{ot.Calling("refund", `{"order":17}`), {Text: "I could not refund it."}},
		Actions: map[string]ot.Action{"refund": {Effect: host.EffectWrite, Ask: true}},
	})
	if thread.Status != host.StatusWaiting {
		t.Fatalf("the thread is %s; it should wait for approval", thread.Status)
	}

	thread.Do(ot.Deny, "Too late.")

	if thread.Status != host.StatusCompleted || len(thread.Ran()) > 0 {
		t.Errorf("the thread is %s, and ran %v", thread.Status, thread.Ran())
	}
}

func TestSteeringReachesTheNextRequest(t *testing.T) {
	thread := ot.Play(t, ot.Native(Run), ot.Scenario{
		Replies: []ot.Reply{ot.Calling("lookup", "{}"), {Text: "C'est 42."}},
		Actions: map[string]ot.Action{"lookup": ot.Returning("42")},
		Cues:    []ot.Cue{{After: "action_started", Do: ot.Inject, Text: "In French, please."}},
	})

	messages := thread.Requests[1].Messages
	if last := messages[len(messages)-1]; last.Text != "In French, please." {
		t.Errorf("the request ends with %q", last.Text)
	}
}
