package projections_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

func TestAFullRequestKeepsTheLastTurnsFilesThenTheUsers(t *testing.T) {
	file := func(n int) []protocol.Attachment {
		return []protocol.Attachment{{Name: fmt.Sprintf("%d\n].png", n), MediaType: "image/png", Hash: fmt.Sprintf("%032x", n), Size: 6 << 20}}
	}
	bodies := []events.Body{&events.ThreadCreated{Goal: protocol.Goal{Text: "Look.", Attachments: file(0)}}, &events.RunStarted{Cause: events.CauseGoal}}
	for n := 1; n <= 4; n++ {
		calls := []host.Call{{ID: fmt.Sprint(n), Name: "shoot"}}
		bodies = append(bodies, &events.ModelRequested{}, &events.ModelReplied{Calls: calls}, &events.ActionsRequested{Calls: calls},
			&events.ActionFinished{Output: file(n)[0].Reference(), Attachments: file(n)})
	}
	var state projections.State
	for i, body := range bodies {
		if err := state.Apply(events.Event{Seq: i + 1, Body: body}); err != nil {
			t.Fatal(err)
		}
	}
	var got []string
	for _, shown := range state.Shown(state.History.Messages) {
		if !shown.Omitted {
			got = append(got, fmt.Sprint(shown.Name[:1], " ", shown.Required))
		}
	}
	if want := []string{"0 true", "3 false", "4 false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if text, files := state.SplitAttachments(state.History.Messages[0].Text); text != "Look." || len(files) != 1 {
		t.Errorf("the goal splits into %q and %v", text, files)
	}
}

// FuzzAttachmentLines holds that a message splits into the text and the files that it was made of, whatever the files' names.
func FuzzAttachmentLines(f *testing.F) {
	first, second := fmt.Sprintf("%032x", 1), fmt.Sprintf("%032x", 2)
	f.Add("Look.", "a.png")
	f.Add("", "")
	f.Add("\n\n[attachment 1]\n", "\"]\n[x")
	f.Add("Look.", "[attachment "+second)
	f.Fuzz(func(t *testing.T, text, name string) {
		files := []protocol.Attachment{{Name: name, MediaType: "image/png", Hash: first}, {MediaType: "image/png", Hash: second}}
		if files[0].ReferencedIn(text) || files[1].ReferencedIn(text) {
			return // the writer has placed it
		}
		var state projections.State
		if err := state.Apply(events.Event{Seq: 1, Body: &events.ThreadCreated{Goal: protocol.Goal{Text: text, Attachments: files}}}); err != nil {
			t.Fatal(err)
		}
		message := state.History.Messages[0].Text
		if got, found := state.SplitAttachments(message); got != text || len(found) != 2 || found[0].Hash != first {
			t.Fatalf("%q splits into %q and %v", message, got, found)
		}
	})
}
