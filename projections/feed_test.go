package projections

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// chatStep is a new event of the log, a piece of the reply, or the start of another try.
type chatStep struct {
	body  events.Body
	piece protocol.TextPiece
}

func chatSteps() (steps []chatStep) {
	log := func(bodies ...events.Body) {
		for _, body := range bodies {
			steps = append(steps, chatStep{body: body})
		}
	}
	write := func(reasoning string, texts ...string) {
		steps = append(steps, chatStep{piece: protocol.TextPiece{Reasoning: reasoning}})
		for _, text := range texts {
			steps = append(steps, chatStep{piece: protocol.TextPiece{Text: text}})
		}
	}
	calls := []host.Call{{Name: "skill"}, {Name: "pay", Arguments: `{"cents":5}`}}
	log(&events.ThreadCreated{Goal: protocol.Goal{Text: "Pay.", History: []protocol.Turn{{Role: host.RoleUser, Text: "Hi."}, {Role: host.RoleAssistant, Text: "Hello."}}}},
		&events.RunStarted{}, &events.ModelRequested{})
	write("Hm.", "I ", "won't")
	steps = append(steps, chatStep{piece: protocol.TextPiece{Reset: true}})
	write("So.\n", "I ", "will ")
	log(&events.SignalReceived{Signal: protocol.SignalInject, Text: "Quickly."})
	steps = append(steps, chatStep{piece: protocol.TextPiece{Text: "pay."}})
	log(&events.ModelReplied{Text: "I will pay.", Reasoning: "So.", Calls: calls}, &events.ActionsRequested{Calls: calls},
		&events.ActionFinished{Action: "skill", Output: "Steps.", Trusted: true}, &events.ApprovalRequested{Index: 1, Action: "pay"},
		&events.ModelRequested{Waiting: true})
	write("Wait.", "It is ", "waiting")
	log(&events.ApprovalDecided{Request: 8, Approved: true}, &events.ActionFinished{Index: 1, Action: "pay", Output: "Paid."},
		&events.ModelRequested{Aside: true}, &events.ModelReplied{Text: "A summary."},
		&events.RunEnded{Status: host.StatusCompleted, Answer: "Paid."})
	return steps
}

// screen is what a chat would show.
type screen struct{ lines []protocol.StreamEvent }

func (s *screen) add(event protocol.StreamEvent) {
	for i := len(s.lines) - 1; i >= 0 && event.Reply != 0; i-- {
		switch line := &s.lines[i]; {
		case line.Reply == event.Reply && event.Type == protocol.StreamReset:
			s.lines = append(s.lines[:i], s.lines[i+1:]...)
		case line.Reply == event.Reply && line.Type == event.Type:
			line.Text += event.Text
			return
		}
	}
	if event.ID, event.Seq = "", 0; event.Type != protocol.StreamReset {
		s.lines = append(s.lines, event)
	}
}

// String puts replies last, since one that is read live may begin before a message that precedes it in the log.
func (s *screen) String() string {
	var whole, replies []string
	for _, line := range s.lines {
		if line.Reply != 0 {
			replies = append(replies, fmt.Sprint(line.Type, ":", strings.TrimSpace(line.Text)))
		} else {
			whole = append(whole, string(protocol.Marshal(line)))
		}
	}
	slices.Sort(replies)
	return strings.Join(append(whole, replies...), "\n")
}

// watchChat plays the steps to a reader who, with some probability, misses a step or loses the connection after an event.
func watchChat(t *testing.T, random *rand.Rand, trouble float64, endUser bool) string {
	var log []events.Event
	var draft protocol.TextPiece
	var shown screen
	feed, lastID := NewFeed(Position{}, endUser), ""
	catchUp := func() {
		for _, e := range log[feed.Read():] {
			feed.Apply(e)
		}
		feed.Draft(draft.Seq, draft.Text, draft.Reasoning)
	}
	deliver := func() {
		for queue := feed.Take(); len(queue) > 0; {
			shown.add(queue[0])
			if lastID, queue = queue[0].ID, queue[1:]; random.Float64() < trouble {
				from, err := ParsePosition(lastID)
				if err != nil {
					t.Fatal(err)
				}
				feed = NewFeed(from, endUser)
				catchUp()
				queue = feed.Take()
			}
		}
	}
	for _, step := range chatSteps() {
		piece := step.piece
		if piece.Seq, piece.Offset = draft.Seq, len(draft.Text); piece.Reasoning != "" {
			piece.Offset = len(draft.Reasoning)
		}
		if draft.Text, draft.Reasoning = draft.Text+piece.Text, draft.Reasoning+piece.Reasoning; piece.Reset {
			draft = protocol.TextPiece{Seq: draft.Seq}
		}
		if step.body != nil {
			log = append(log, events.Event{Thread: "t", Seq: len(log) + 1, Body: step.body})
		}
		if _, asks := step.body.(*events.ModelRequested); asks {
			draft = protocol.TextPiece{Seq: len(log)}
		}
		if random.Float64() >= trouble && (step.body != nil || !feed.Piece(piece)) {
			catchUp()
		}
		deliver()
	}
	catchUp()
	deliver()
	return shown.String()
}

func TestTrimmedReasoningWithdrawsNothing(t *testing.T) {
	feed := NewFeed(Position{}, false)
	feed.Apply(events.Event{Seq: 1, Body: &events.ModelRequested{}})
	feed.Draft(1, "Yes", "\nFirst.Second.\n")
	feed.Take()
	feed.Apply(events.Event{Seq: 2, Body: &events.ModelReplied{Text: "Yes.", Reasoning: "First.\n\nSecond."}})
	if rest := feed.Take(); len(rest) != 1 || rest[0].Text != "." {
		t.Errorf("the rest is %+v", rest)
	}
}

func TestAReaderEndsUpWithTheSameWhateverItMisses(t *testing.T) {
	for endUser, reply := range map[bool]string{false: "\nreasoning:So.\ntext:I will pay.", true: "}\ntext:I will pay."} {
		want := watchChat(t, rand.New(rand.NewPCG(0, 0)), 0, endUser)
		if !strings.HasSuffix(want, reply) || strings.Contains(want, "Steps.") == endUser || strings.Contains(want, "summary") ||
			!strings.Contains(want, `"arguments":{"cents":5}`) || !strings.Contains(want, `"role":"assistant","text":"Paid."`) {
			t.Fatalf("an end user (%v) sees:\n%s", endUser, want)
		}
		for seed := range uint64(500) {
			if got := watchChat(t, rand.New(rand.NewPCG(seed, 0)), 0.4, endUser); got != want {
				t.Fatalf("seed %d:\n%s\nnot:\n%s", seed, got, want)
			}
		}
	}
}
