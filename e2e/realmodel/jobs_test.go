//go:build realmodel

package realmodel

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

// The time of departure is only in notes.txt, so an answer that has it came from the tool.
const departure = "06:40"

// readmeGoal is the goal of the README's first command.
func readmeGoal() string {
	return regexp.MustCompile(`(?m)^examples/local-model/run .* run "(.*)"$`).FindStringSubmatch(string(rig.Must(os.ReadFile("../../README.md"))))[1]
}

func TestToolCallThenFollowUp(t *testing.T) {
	s := start(t)
	id := s.submit(client.Goal{Text: readmeGoal()})
	thread := s.settled(id, completed)
	contains(t, "the answer", thread.Answer, departure)
	if thread.Usage.InputTokens == 0 || thread.Usage.OutputTokens == 0 || thread.Usage.Estimated {
		t.Errorf("the usage is not the server's own count: %+v", thread.Usage)
	}

	before := logged[*events.ModelReplied](s, id)
	s.Skein("send", id, "From which pier does it leave?")
	s.settled(id, completed)
	last, next := before[len(before)-1].Usage, logged[*events.ModelReplied](s, id)[len(before)].Usage
	if next.InputTokens <= last.InputTokens {
		t.Errorf("the follow-up has %d tokens, so it lacks the %d before it", next.InputTokens, last.InputTokens)
	}
}

func TestApproval(t *testing.T) {
	s := start(t)
	id := s.submit(client.Goal{Text: `Write the text "Order rope" to the file todo.txt.`, Actions: []string{"write_file"}})
	approval := s.settled(id, client.Thread{Status: client.StatusWaiting}).Approvals[0]
	var shown struct{ Path, Content string }
	rig.Check(t, json.Unmarshal(approval.Arguments, &shown))
	if _, err := os.Stat(s.Path("files/" + shown.Path)); err == nil {
		t.Fatal("the file was written before the approval")
	}

	s.Skein("approve", approval.ID)
	s.settled(id, completed)
	if got := s.Read("files/" + shown.Path); got != shown.Content {
		t.Errorf("the file has %q, but %q was approved", got, shown.Content)
	}
}

func TestStructuredAnswer(t *testing.T) {
	const schema = `{"type": "object", "properties": {"pier": {"type": "integer"}}, "required": ["pier"], "additionalProperties": false}`
	for name, goal := range map[string]client.Goal{
		"with no tools": {Text: "The boat leaves from pier 9. Which pier is that?", Actions: []string{}},
		"after a call":  {Text: "Read the file notes.txt. From which pier does the boat leave?", Actions: []string{"read_file"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			goal.OutputSchema = []byte(schema)
			var output struct{ Pier int }
			rig.Check(t, json.Unmarshal(s.settled(s.submit(goal), completed).Output, &output))
			if output.Pier != 9 {
				t.Errorf("the pier is %d, want 9", output.Pier)
			}
		})
	}
}

// logbook is about 25 tokens a line.
func logbook(lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "Day %d: wind %d knots, depth %d metres, heading %d degrees, all well.\n", i+1, 5+i%23, 40+i*7%90, i*37%360)
	}
	return text.String()
}

func TestGoalTooLongForTheServer(t *testing.T) {
	s := start(t, "context_tokens = 8192", "context_tokens = 100000") // so that only the server can know
	id := s.submit(client.Goal{Text: "Sum this up:\n" + logbook(500), Actions: []string{}})
	s.settled(id, client.Thread{Status: client.StatusFailed, Reason: host.ReasonModelError})
	if reply := logged[*events.ModelReplied](s, id)[0]; reply.Error != host.ModelContextTooLong {
		t.Errorf("the server's refusal is classed as %q: %s", reply.Error, reply.Detail)
	}
}

func TestResultTooLongForTheServer(t *testing.T) {
	s := start(t, "context_tokens = 8192", "context_tokens = 100000")
	s.Write("files/log.txt", strings.ReplaceAll(logbook(500), "\n", " ")) // one line, whatever limit the model asks for
	id := s.submit(client.Goal{Text: "Read the file log.txt. What was the wind on day 1?", Actions: []string{"read_file"}})
	s.settled(id, completed)
	if !slices.ContainsFunc(logged[*events.ModelReplied](s, id), func(r *events.ModelReplied) bool { return r.Error == host.ModelContextTooLong }) {
		t.Error("the context never overflowed")
	}
}

func TestKillInMidStream(t *testing.T) {
	s := start(t)
	const id = "count"
	pieces := rig.Must(s.c.Text(rig.Patient(t), id))
	s.submit(client.Goal{ID: id, Text: "List the numbers from 1 to 40, separated by commas.", Actions: []string{}})
	for piece := range pieces {
		if piece.Text != "" {
			break
		}
	}
	s.Kill()
	if output, _ := s.Try("show", "--json", id); !strings.Contains(output, `"status":"running"`) {
		t.Fatalf("the kill came too late: %s", output)
	}

	s.up()
	answer, replies := s.settled(id, completed).Answer, logged[*events.ModelReplied](s, id)
	if len(replies) != 1 || strings.TrimSpace(replies[0].Text) != strings.TrimSpace(answer) || strings.Count(answer, "1, 2, 3,") != 1 {
		t.Errorf("the answer is not one whole reply (of %d): %q", len(replies), answer)
	}
}
