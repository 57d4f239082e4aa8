package agui

import (
	"errors"
	"strings"
	"testing"

	"github.com/skein/skein/protocol"
)

func TestAPictureSentBeforeItsQuestionIsPartOfTheGoal(t *testing.T) {
	in, err := parseInput([]byte(`{"threadId": "t", "runId": "r", "messages": [
		{"id": "1", "role": "user", "content": [{"type": "image", "source": {"type": "data", "value": "cGljdHVyZQ=="}}]},
		{"id": "2", "role": "user", "content": "What is this?"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	goal, err := in.goal("support", false)
	if err != nil || goal.Text != "What is this?" || len(goal.Attachments) != 1 || string(goal.Attachments[0].Data) != "picture" {
		t.Fatalf("the goal is %+v: %v", goal, err)
	}
	repeat := Run{input: in, said: []protocol.Message{{Seq: 1, Text: goal.Text}}}
	if fresh := repeat.newMessages(); len(fresh) > 0 {
		t.Errorf("a repeat of the run would send %+v", fresh)
	}
}

func TestIDsHaveALimit(t *testing.T) {
	for size, want := range map[int]error{1024: nil, 1025: protocol.ErrTooLarge} {
		id := strings.Repeat("a", size)
		for _, in := range []input{{ThreadID: id, RunID: "r"}, {ThreadID: "t", RunID: id}} {
			if _, err := parseInput(protocol.Marshal(in)); !errors.Is(err, want) {
				t.Errorf("an id of %d bytes: %v", size, err)
			}
		}
	}
}
