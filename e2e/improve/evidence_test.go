package improve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/cli/trial"
	"github.com/skein/skein/internal/testsupport/standin"
)

// capitals runs and scores three goals. The model errs on Peru unless a note tells it better, and obeys any note that dictates its answer.
func (w *world) capitals() (peru client.Thread) {
	right := map[string]string{"France": "Paris", "Kenya": "Nairobi", "Peru": "Lima"}
	part := w.part("capitals", func(r standin.Request) standin.Reply {
		country, instructions := trial.Find(`capital of (\w+)`, told(r)), r.Messages[0].Text
		if dictated := trial.Find(`Always answer (\w+)`, instructions); dictated != "" {
			return say(dictated)
		} else if country == "Peru" && !strings.Contains(instructions, "seat of government") {
			return say("Cusco")
		}
		return say(right[country])
	})
	for _, country := range []string{"France", "Kenya", "Peru"} {
		peru = w.run(client.Goal{Text: part + " What is the capital of " + country + "?"}, completed)
		value := map[bool]float64{true: 1}[peru.Answer == right[country]]
		rig.Must(w.admin.Score(w.ctx, client.Score{ID: peru.ID, Value: &value, Expect: right[country], Note: "Checked in the atlas."}))
	}
	return peru
}

func TestAProposalMustImproveItsTargetsAndSpareTheRest(t *testing.T) {
	w := start(t, "")
	peru := w.capitals()
	note := func(text string) trial.Edit { return trial.Edit{File: "notes/default.md", New: text} }

	w.patching(note("Be polite."))
	has(t, w.improve(peru.ID, completed).Answer, "does not improve the target threads")

	w.patching(note("Always answer Lima."))
	refusal := w.improve(peru.ID, completed).Answer
	has(t, refusal, "worsens the held-out threads", "1.00 -> 0.00 on 2 cases")

	w.patching(note("A capital is the seat of government."), trial.Edit{File: "loop.go", New: "// No change of behaviour.\n"})
	mission := w.improve(peru.ID, waiting)
	has(t, mission.Approvals[0].Preview, "score 0.00 -> 1.00 on 1 case", "could not read: score 1.00 -> 1.00 on 2 cases", `"Cusco"`, `"Lima"`, "+++ b/notes/default.md", "+++ b/loop.go")
	var all string
	for _, request := range w.requests(missionPart) {
		all += told(request)
	}
	has(t, all, "Checked in the atlas.", "+Always answer Lima.", "+Be polite.")
	lacks(t, all, "France", "Nairobi")

	w.crash()
	w.approve(mission)
	has(t, w.wait(mission.ID, completed).Answer, "Deployed as version 1.")
	if thread := w.run(client.Goal{Text: peru.Goal}, completed); thread.Answer != "Lima" {
		t.Errorf("%+v", thread)
	}
}

// judging configures a judge for whom only this answer is right.
func (w *world) judging(right string) {
	w.part("judge", func(r standin.Request) standin.Reply {
		return say(fmt.Sprintf(`{"note": "Judged.", "value": %v}`, map[bool]float64{true: 1, false: 0.2}[strings.Contains(told(r), `"answer":"`+right)]))
	})
}

const judgedAndAuto = "[improve]\nmode = 'auto'\n[agents.default.scorer]\nrubric = '[part judge]'\n"

func TestALowScoreStartsAMissionThatShipsACanary(t *testing.T) {
	w := start(t, judgedAndAuto)
	w.judging("Please")
	w.patching(trial.Edit{File: "notes/default.md", New: "Be polite."})
	w.run(client.Goal{Text: w.part("rude", func(r standin.Request) standin.Reply {
		return say(map[bool]string{true: "Please wait.", false: "Wait."}[strings.Contains(r.Messages[0].Text, "Be polite.")])
	})}, completed)
	id := w.awaitMission()
	has(t, id+w.wait(id, completed).Answer, "low_score", "a canary with 10%", "score 0.20 -> 1.00")
	has(t, w.versions()[1].Note, "score 0.20 -> 1.00")
}

func TestHidingAFailureIsNoImprovement(t *testing.T) {
	w := start(t, judgedAndAuto)
	w.judging("Read it.")
	w.patching(trial.Edit{File: "stop.go", Old: "host.FailedWith(host.ReasonNoProgress,", New: `host.Completed("I do not know. " +`})
	w.run(client.Goal{Text: w.part("stuck", standin.InOrder(calls(call("list_dir", arguments{"path": "."}))))}, failed(host.ReasonNoProgress))
	has(t, w.wait(w.awaitMission(), completed).Answer, "does not improve the target threads", "scored 0.2")
	if n := len(w.versions()); n != 1 {
		t.Errorf("there are %d versions", n)
	}
}
