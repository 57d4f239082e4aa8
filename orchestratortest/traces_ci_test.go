//go:build ci

package orchestratortest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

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
			if !slices.EqualFunc(thread.Ran(), calls, func(a, b host.Call) bool { return a.Name == b.Name && a.Arguments == b.Arguments }) {
				t.Errorf("ran %v, want %v", thread.Ran(), calls)
			}
			if story := outline(thread.Events); strings.Contains(story, "model_requested") {
				t.Errorf("the loop nudged, warned or compacted:\n%s", story)
			}
		})
	}
}
