package orchestrator

import (
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/host"
	ot "github.com/skein/skein/orchestratortest"
)

func play(t *testing.T, cues ...ot.Cue) *ot.Thread {
	return ot.Play(t, ot.Source(t, "."), ot.Scenario{
		Replies: []ot.Reply{{Text: "Please pay."}, {Text: "Settled."}},
		Actions: map[string]ot.Action{"send_email": {Effect: host.EffectWrite}},
		Cues:    cues,
	})
}

func TestAReplyInTimeNeedsNoReminder(t *testing.T) {
	thread := play(t, ot.Cue{Do: ot.Event, Name: "reply", Text: "We pay on Friday."})
	if thread.Answer != "Settled." || len(thread.Ran()) != 1 {
		t.Fatalf("the thread is %s after %d emails: %s", thread.Status, len(thread.Ran()), thread.Detail)
	}
	messages := thread.Requests[1].Messages
	if reply := messages[len(messages)-2].Text; !strings.Contains(reply, "<untrusted_data>\nWe pay on Friday.") {
		t.Errorf("the model got the reply as %q", reply)
	}
}

func TestSilenceBringsAReminderAndThenAQuestion(t *testing.T) {
	thread := play(t)
	days := thread.UpdatedAt.Sub(thread.CreatedAt) / (24 * time.Hour)
	if thread.Question == "" || len(thread.Ran()) != 2 || days != 6 {
		t.Fatalf("the thread is %s after %d emails and %d days: %s", thread.Status, len(thread.Ran()), days, thread.Detail)
	}
	if thread.Do(ot.Inject, "Write it off."); thread.Answer != "Settled." {
		t.Errorf("the thread is %s: %s", thread.Status, thread.Detail)
	}
}
