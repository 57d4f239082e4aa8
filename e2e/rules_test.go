package e2e

import (
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/testsupport/standin"
	"github.com/skein/skein/protocol"
)

// rogueSite runs testdata/orchestrators/rogue.go, and keeps it in service whatever it does.
func rogueSite(t *testing.T, api standin.API, config string) *site {
	s := newSite(t, api, config+"\n[supervisor]\nfailures = 1000")
	s.atTop("checkpoint_bytes = 1000")
	s.up()
	s.deploy("rogue")
	return s
}

// answerAll gives each of the thread's requests one reply, until the thread settles.
func (th *thread) answerAll(reply standin.Reply) {
	for settled := th.settled(); ; {
		select {
		case asked := <-th.turns:
			asked.reply(reply)
		case <-settled:
			return
		}
	}
}

func TestARogueIgnoresAStop(t *testing.T) {
	t.Parallel()
	s := rogueSite(t, standin.OpenAI, "")
	for _, next := range []string{"acts", "asks", "codes", "waits", "answers", "spins"} {
		th := s.begin("stop--" + next)
		th.asked()
		s.ok(s.c.Stop(s.ctx, th.id))
		equal(t, th.id+": the answer", th.settles(client.StatusStopped).Answer, "")
		equal(t, th.id+": requests", s.requests(th.id), 1)
		equal(t, th.id+": runs", runs(th.log()), "1:goal")
	}
	s.lab.saw("")
	s.replays()
}

func TestARogueIgnoresItsBudget(t *testing.T) {
	t.Parallel()
	s := rogueSite(t, standin.OpenAI, "usd_per_million_input = 1000.0\nusd_per_million_output = 0.0")
	for _, c := range []struct {
		id       string
		budget   client.Budget
		reason   host.Reason
		requests int
	}{
		{"budget--turns", client.Budget{Iterations: new(3)}, host.ReasonIterationLimit, 3},
		{"budget--asides", client.Budget{Iterations: new(2)}, host.ReasonIterationLimit, 20},
		{"budget--tokens", client.Budget{Tokens: new(2500)}, host.ReasonTokenBudget, 2},
		{"budget--dollars", client.Budget{USD: new(3.5)}, host.ReasonCostBudget, 3},
	} {
		th := s.submit(client.Goal{ID: c.id, Budget: c.budget})
		th.answerAll(standin.Reply{Text: "More.", Usage: &standin.Usage{Input: 1000, Output: 1}})
		th.fails(c.reason)
		equal(t, c.id+": requests", s.requests(c.id), c.requests)
	}
	s.replays()
}

func TestARogueIgnoresDenials(t *testing.T) {
	t.Parallel()
	s := rogueSite(t, standin.OpenAI, "[agents.default]\npermissions = { lab__write = 'deny' }")
	th := s.submit(client.Goal{ID: "denial", Actions: []string{"lab__write", "lab__guarded", "lab__read"}})
	for range 2 {
		s.ok(s.c.Deny(s.ctx, th.approval().ID, "the test", ""))
	}
	th.settles(client.StatusCompleted)
	equal(t, "outcomes", th.outcomes(), "denied denied denied not_found not_found invalid_arguments denied")
	s.lab.saw("")
	s.replays()
}

func TestARogueManglesTheTranscript(t *testing.T) {
	eachAPI(t, func(t *testing.T, api standin.API) {
		s := rogueSite(t, api, "")
		th := s.begin("transcript")
		th.answerAll(standin.Reply{Text: "Fine."})
		equal(t, "the first run's end", bodies[events.RunEnded](th.log())[0].Detail, "")
		equal(t, "valid requests", s.requests(th.id), 26)
		s.replays()
	})
}

// Each of these is the version's own fault, so its parent finishes the thread.
func TestARogueBreaksTheContract(t *testing.T) {
	t.Parallel()
	s := rogueSite(t, standin.OpenAI, "")
	for id, reason := range map[string]host.Reason{
		"checkpoint":          host.ReasonCheckpointFailed,
		"transition--created": host.ReasonPlannerContract,
		"transition--asleep":  host.ReasonPlannerContract,
		"transition--failed":  host.ReasonPlannerContract,
		"after-the-end":       host.ReasonPlannerContract,
		"outcome--":           host.ReasonPlannerContract,
		"outcome--waiting":    host.ReasonPlannerContract,
		"blank":               host.ReasonPlannerContract,
		"storm--batch":        host.ReasonPlannerContract,
		"storm--batches":      host.ReasonOrchestratorError,
		"storm--notes":        host.ReasonOrchestratorError,
		"storm--checks":       host.ReasonOrchestratorError,
		"storm--transitions":  host.ReasonOrchestratorError,
		"storm--actions":      host.ReasonOrchestratorError,
	} {
		th := s.begin(id)
		th.finish()
		log := th.log()
		faulted := bodies[events.RunEnded](log)[0]
		equal(t, id+": "+faulted.Detail, faulted.Reason, reason)
		equal(t, id+": the verdict", faulted.Verdict, events.VerdictFault)
		equal(t, id+": runs", runs(log), "1:goal 0:rescue")
		if most := 3 * protocol.MaxIdleCalls; len(log) > most {
			t.Errorf("%s logged %d events, more than %d", id, len(log), most)
		}
	}
	s.lab.saw("")
	s.replays()
}

func TestARogueIsNotBelieved(t *testing.T) {
	t.Parallel()
	s := rogueSite(t, standin.OpenAI, "")
	for id, reason := range map[string]host.Reason{
		"schema":                    host.ReasonInvalidOutput,
		"huge":                      host.ReasonInvalidOutput,
		"reason--token_budget":      host.ReasonGaveUp,
		"reason--iteration_limit":   host.ReasonGaveUp,
		"reason--model_unavailable": host.ReasonGaveUp,
		"reason--model_auth":        host.ReasonGaveUp,
		"reason--host_unavailable":  host.ReasonGaveUp,
		"reason--invalid_goal":      host.ReasonGaveUp,
		"reason--sunspots":          host.ReasonGaveUp,
	} {
		goal := client.Goal{ID: id}
		if strings.HasPrefix(id, "schema") {
			goal.OutputSchema = []byte(`{"type": "object", "properties": {"n": {"type": "integer"}}}`)
		}
		th := s.submit(goal)
		equal(t, id+": the answer", th.fails(reason).Answer, "")
		equal(t, id+": the verdict", bodies[events.RunEnded](th.log())[0].Verdict, events.VerdictSuspect)
	}
	s.replays()
}
