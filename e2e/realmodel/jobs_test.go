//go:build realmodel

package realmodel

import (
	"encoding/json"
	"errors"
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
	play(t, func(s *site) error {
		id := s.submit(client.Goal{Text: readmeGoal()})
		thread := s.settled(id)
		if thread.Usage.InputTokens == 0 || thread.Usage.OutputTokens == 0 || thread.Usage.Estimated {
			t.Errorf("the usage is not the server's own count: %+v", thread.Usage)
		}
		if err := answers(thread, departure); err != nil {
			return err
		}

		before := logged[*events.ModelReplied](s, id)
		s.Skein("send", id, "From which pier does it leave?")
		thread = s.settled(id)
		last, next := before[len(before)-1].Usage, logged[*events.ModelReplied](s, id)[len(before)].Usage
		if next.InputTokens <= last.InputTokens || next.CachedTokens < last.InputTokens/2 {
			t.Errorf("the follow-up should add to the request before it and find that in the cache: %+v after %+v", next, last)
		}
		return answers(thread, "")
	})
}

// llama-server answers a request whose tools it cannot turn into a grammar, but lets the model write any arguments.
func TestServerTakesEveryBuiltInTool(t *testing.T) {
	s := start(t, `actions = ["read_file", "write_file"]`, "", "max_output_tokens = 512", "max_output_tokens = 16")
	s.settled(s.submit(client.Goal{Text: "Say hello.", Budget: client.Budget{Iterations: new(1)}}))
	if log := string(rig.Must(os.ReadFile(os.Getenv("LOCAL_MODEL_LOG")))); strings.Contains(log, "failed to parse grammar") {
		t.Errorf("the server could not constrain calls:\n%s", log)
	}
}

func TestApproval(t *testing.T) {
	play(t, func(s *site) error {
		id := s.submit(client.Goal{Text: `Write the text "Order rope" to the file todo.txt.`, Actions: []string{"write_file"}})
		thread := s.settled(id)
		if _, err := os.Stat(s.Path("files/todo.txt")); err == nil {
			t.Fatal("the file was written with no approval")
		}
		if len(thread.Approvals) == 0 {
			return errors.New("it made no call that can run")
		}
		var shown struct{ Path, Content string }
		rig.Check(t, json.Unmarshal(thread.Approvals[0].Arguments, &shown))
		if strings.TrimPrefix(shown.Path, s.Path("files")+"/") != "todo.txt" {
			return fmt.Errorf("it asks to write %s", shown.Path)
		}

		s.Skein("approve", thread.Approvals[0].ID)
		thread = s.settled(id)
		if got := s.Read("files/todo.txt"); got != shown.Content {
			t.Errorf("the file has %q, but %q was approved", got, shown.Content)
		}
		return answers(thread, "")
	})
}

func TestStructuredAnswer(t *testing.T) {
	const schema = `{"type": "object", "properties": {"pier": {"type": "integer"}}, "required": ["pier"], "additionalProperties": false}`
	for name, goal := range map[string]client.Goal{
		"with no tools": {Text: "The boat leaves from pier 9. Which pier is that?", Actions: []string{}},
		"after a call":  {Text: "Read the file notes.txt. From which pier does the boat leave?", Actions: []string{"read_file"}},
	} {
		t.Run(name, func(t *testing.T) {
			goal.OutputSchema = []byte(schema)
			play(t, func(s *site) error {
				thread := s.settled(s.submit(goal))
				if thread.Reason == host.ReasonInvalidOutput || thread.Status == client.StatusCompleted && host.CheckOutput(schema, string(thread.Output)) != "" {
					t.Fatalf("the server did not hold the model to the schema: %s %s", thread.Output, thread.Detail)
				}
				return answers(thread, "9")
			})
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

// overstated gives the model more context than the server has, so that only the server can notice an overflow.
var overstated = []string{"context_tokens = 8192", "context_tokens = 100000"}

func overflowed(s *site, id string) bool {
	return slices.ContainsFunc(logged[*events.ModelReplied](s, id), func(r *events.ModelReplied) bool { return r.Error == host.ModelContextTooLong })
}

func TestGoalTooLongForTheServer(t *testing.T) {
	s := start(t, overstated...)
	id := s.submit(client.Goal{Text: "Sum this up:\n" + logbook(500), Actions: []string{}})
	if thread := s.settled(id); thread.Reason != host.ReasonModelError || !overflowed(s, id) || !strings.Contains(thread.Detail, "8192") {
		t.Errorf("the goal should be refused with the server's window, but is %s %s: %s", thread.Status, thread.Reason, thread.Detail)
	}
}

func TestResultTooLongForTheServer(t *testing.T) {
	play(t, func(s *site) error {
		s.Write("files/log.txt", strings.ReplaceAll(logbook(500), "\n", " ")) // one line, whatever limit the model asks for
		id := s.submit(client.Goal{Text: "Read the file log.txt. What was the wind on day 1?", Actions: []string{"read_file"}})
		thread := s.settled(id)
		if !overflowed(s, id) {
			return errors.New("it did not read the file")
		}
		if thread.Reason == host.ReasonModelError {
			t.Fatalf("the loop did not recover from the overflow: %s", thread.Detail)
		}
		return answers(thread, "")
	}, overstated...)
}

func TestKillInMidStream(t *testing.T) {
	play(t, func(s *site) error {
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
			return fmt.Errorf("its reply was over before the kill: %s", output)
		}

		s.up()
		thread := s.settled(id)
		if replies := logged[*events.ModelReplied](s, id); len(replies) == 1 && strings.TrimSpace(replies[0].Text) != thread.Answer {
			t.Errorf("the answer %q is not the reply %q", thread.Answer, replies[0].Text)
		}
		if strings.Count(thread.Answer, "1, 2, 3,") > 1 {
			t.Errorf("the part before the kill is in the answer too: %q", thread.Answer)
		}
		return answers(thread, "39, 40")
	})
}
