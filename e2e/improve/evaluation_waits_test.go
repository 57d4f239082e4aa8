package improve

import (
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/testsupport/standin"
)

func TestEvaluationOfThreadsThatWait(t *testing.T) {
	w := start(t, "[agents.default]\nactions = ['ask_user', 'sleep', 'wait_for_event']\n")
	ask := calls(call("ask_user", arguments{"question": "Which city?"}))
	// The candidate's calls have other arguments, so none has a recorded result.
	stored := w.run(client.Goal{Text: w.part("waiter", func(r standin.Request) standin.Reply {
		replies := []standin.Reply{ask, calls(call("sleep", arguments{"duration": "1ms"})), calls(call("wait_for_event", arguments{"name": "paid"}))}
		if hinted(r) {
			replies = []standin.Reply{
				calls(call("sleep", arguments{"duration": "3d"})), calls(call("ask_user", arguments{"question": "Where?"})),
				calls(call("wait_for_event", arguments{"name": "paid", "timeout": "1d"})), calls(call("wait_for_event", arguments{"name": "sent", "timeout": "9d"})),
			}
		}
		if r.Turn() < len(replies) {
			return replies[r.Turn()]
		}
		return say(told(r))
	})}, client.Thread{Status: client.StatusWaiting})
	rig.Must(w.admin.Send(w.ctx, stored.ID, "Paris"))
	rig.Must(w.admin.SendEvent(w.ctx, stored.ID, "paid", "receipt 7"))
	w.wait(stored.ID, completed)
	w.Skein("score", stored.ID, "1", "--expect", "Paris")

	report, asked := w.evaluate(client.Evaluate{Files: withNote(hint)})
	if report.Same != 1 || report.Candidate.Score != 1 || report.Simulated != 0 || asked != 5 || report.Candidate.Seconds > 3600 {
		t.Errorf("after %d requests: %+v", asked, report)
	}
	has(t, report.Results[0].Candidate.Answer, "Paris", "receipt 7", "The time ran out")
	w.Skein("replay", report.Results[0].Candidate.Thread)

	for want, reply := range map[string]standin.Reply{"Which city?": ask, "event refund": calls(call("wait_for_event", arguments{"name": "refund"}))} {
		goal := w.part("stranded", func(r standin.Request) standin.Reply {
			if hinted(r) {
				return reply
			}
			return say("Paris")
		})
		report, _ = w.evaluate(client.Evaluate{Files: withNote(hint), Cases: casesOf(goal+want, 1)})
		if has(t, report.Results[0].Candidate.Note, want); report.Worse != 1 {
			t.Errorf("%+v", report)
		}
	}
}
