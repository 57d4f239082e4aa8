//go:build realmodel

package realmodel

import (
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/protocol"
)

// Only the candidate's note has the facts that the cases ask for.
func TestEvaluation(t *testing.T) {
	play(t, func(s *site) error {
		s.Write("candidate/notes/default.md", "The shop is in Bergen. Its owner is called Ingrid. It closes on Tuesday. Answer in one short sentence.")
		s.Write("cases.jsonl", strings.Join([]string{
			`{"goal": "In which town is the shop? Answer in one sentence.", "actions": [], "expect": "Bergen"}`,
			`{"goal": "What is the shop's owner called? Answer in one sentence.", "actions": [], "expect": "Ingrid"}`,
			`{"goal": "On which day does the shop close? Answer in one sentence.", "actions": [], "expect": "Tuesday"}`,
			`{"goal": "What is the capital of France? Answer in one sentence.", "actions": [], "expect": "Paris"}`,
		}, "\n"))
		var report client.Evaluation
		rig.Check(t, protocol.Unmarshal([]byte(s.Skein("eval", "candidate", "--cases", "cases.jsonl", "--json")), &report))
		t.Log(s.Skein("eval", "candidate", "--cases", "cases.jsonl"))
		if report.Cases != 4 || report.Unscored != 0 || report.Verdict != protocol.Unclear || report.Usage.Tokens() == 0 {
			t.Errorf("four cases should all be scored, and prove nothing: %+v", report)
		}
		for _, result := range report.Results {
			s.Skein("replay", result.Candidate.Thread)
		}
		return rig.Unless(report.Better > report.Worse, "the note did not help: %d better, %d worse", report.Better, report.Worse)
	})
}
