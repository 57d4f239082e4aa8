//go:build ci

package orchestratortest_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	ot "github.com/skein/skein/orchestratortest"
	"github.com/skein/skein/protocol"
)

// trace is a conversation that was recorded with a real model, less its tools' results.
type trace struct {
	Steps []struct {
		Response struct {
			Type        string `json:"type"`
			Content     string `json:"content"`
			InputTokens int    `json:"input_tokens"`
			Calls       []struct {
				ID        string         `json:"id"`
				Name      string         `json:"name"`
				Arguments jsontext.Value `json:"arguments"`
			} `json:"tool_calls"`
		} `json:"response"`
	} `json:"steps"`
}

// scenario returns the conversation up to its first text, with a result of its own for each call.
func (tr trace) scenario() (s ot.Scenario, calls []host.Call) {
	results := 0
	action := ot.Action{Func: func(string) ot.Result {
		results++
		return ot.Result{Output: fmt.Sprint("result ", (results-1)%len(calls))} // the scenario is played twice
	}}
	s.Actions = map[string]ot.Action{}
	for _, step := range tr.Steps {
		response := step.Response
		if response.Type == "user_input" {
			s.Goal = response.Content
			continue
		}
		reply := ot.Reply{Text: response.Content, InputTokens: response.InputTokens}
		for _, call := range response.Calls {
			reply.Calls = append(reply.Calls, host.Call{ID: call.ID, Name: call.Name, Arguments: string(call.Arguments)})
			s.Actions[call.Name] = action
		}
		s.Replies, calls = append(s.Replies, reply), append(calls, reply.Calls...)
		if response.Type == "text" {
			break
		}
	}
	return s, calls
}

func TestRecordedConversationsPlayThrough(t *testing.T) {
	shared := os.Getenv("SKEIN_SHARED")
	paths, _ := filepath.Glob(filepath.Join(shared, "traces", "*.json"))
	if shared == "" || len(paths) == 0 {
		t.Fatal("set SKEIN_SHARED to the folder that holds traces/")
	}
	interpreted := ot.Source(t, defaultLoop)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var recorded trace
			data, err := os.ReadFile(path)
			if err == nil {
				err = protocol.Unmarshal(data, &recorded)
			}
			if err != nil {
				t.Fatal(err)
			}
			scenario, calls := recorded.scenario()
			thread := playBothWays(t, interpreted, scenario)

			if want := strings.TrimSpace(scenario.Replies[len(scenario.Replies)-1].Text); thread.Answer != want {
				t.Fatalf("the thread is %s (%s) with %q, want %q", thread.Status, thread.Detail, thread.Answer, want)
			}
			if !slices.EqualFunc(thread.Ran(), calls, sameCall) {
				t.Errorf("ran %v, want %v", thread.Ran(), calls)
			}
			if story := outline(thread.Events); strings.Contains(story, "model_requested") {
				t.Errorf("the loop nudged, warned or compacted:\n%s", story)
			}
		})
	}
}

// conversation is a whole chat that was recorded with a real model, with its tools' results.
type conversation struct {
	Task     int `json:"task_id"`
	Trial    int `json:"trial"`
	Messages []struct {
		Role    host.Role `json:"role"`
		Content string    `json:"content"`
		Name    string    `json:"name"`
		Calls   []struct {
			Function host.Call `json:"function"`
		} `json:"tool_calls"`
	} `json:"traj"`
}

// scenario returns the conversation up to the model's last reply, and the answers and calls that it holds.
func (c conversation) scenario() (s ot.Scenario, answers []string, calls []host.Call) {
	s.Actions = map[string]ot.Action{}
	var unanswered []ot.Cue
	for _, m := range c.Messages {
		switch {
		case m.Role == host.RoleSystem:
			s.Instructions = m.Content
		case m.Role == host.RoleUser && s.Goal == "":
			s.Goal = m.Content
		case m.Role == host.RoleUser:
			unanswered = append(unanswered, ot.Cue{Do: ot.Inject, Text: m.Content})
		case m.Role == host.RoleTool:
			result := ot.Result{Output: m.Content}
			if strings.HasPrefix(m.Content, "Error") {
				result.Error = host.ActionFailed
			}
			s.Actions[m.Name] = ot.Action{Results: append(s.Actions[m.Name].Results, result)}
		default:
			reply := ot.Reply{Text: m.Content}
			for _, call := range m.Calls {
				reply.Calls = append(reply.Calls, call.Function)
			}
			if len(reply.Calls) == 0 {
				answers = append(answers, strings.TrimSpace(m.Content))
			}
			s.Replies, calls = append(s.Replies, reply), append(calls, reply.Calls...)
			s.Cues, unanswered = append(s.Cues, unanswered...), nil
		}
	}
	// A recording that ends in a hand-over has no closing words.
	if len(s.Replies[len(s.Replies)-1].Calls) > 0 {
		s.Replies, answers = append(s.Replies, ot.Reply{Text: "Goodbye."}), append(answers, "Goodbye.")
	}
	return s, answers, calls
}

func TestAirlineConversationsPlayThrough(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(os.Getenv("SKEIN_SHARED"), "airline", "conversations.jsonl"))
	if err != nil || len(data) == 0 {
		t.Fatalf("set SKEIN_SHARED to the folder that holds airline/: %v", err)
	}
	interpreted := ot.Source(t, defaultLoop)
	for line := range bytes.Lines(data) {
		var recorded conversation
		if err := protocol.Unmarshal(line, &recorded); err != nil {
			t.Fatal(err)
		}
		t.Run(fmt.Sprintf("task %d, try %d", recorded.Task, recorded.Trial), func(t *testing.T) {
			scenario, answers, calls := recorded.scenario()
			thread := playBothWays(t, interpreted, scenario)
			var got []string
			for _, e := range thread.Events {
				if ended, ok := e.Body.(*events.RunEnded); ok {
					got = append(got, ended.Answer+ended.Detail)
				}
			}
			if !slices.Equal(got, answers) || len(thread.Requests) != len(scenario.Replies) {
				t.Errorf("the runs did not end with the recorded answers:\n%s", outline(thread.Events))
			}
			if !slices.EqualFunc(thread.Ran(), calls, sameCall) {
				t.Errorf("ran %v, want %v", thread.Ran(), calls)
			}
		})
	}
}

func sameCall(a, b host.Call) bool { return a.Name == b.Name && a.Arguments == b.Arguments }
