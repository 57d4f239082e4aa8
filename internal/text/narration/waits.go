package narration

import (
	"fmt"
	"strings"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/protocol"
)

// Awaited completes "waits …" for a thread, such as `for the event "reply" until 2030-01-04 09:00:00 UTC`.
func Awaited(w protocol.Waiting) string {
	var what []string
	switch {
	case w.WaitingFor == protocol.WaitApproval:
		what = append(what, "for a decision")
	case w.Question != "":
		what = append(what, "for an answer")
	case w.WaitingFor == protocol.WaitMessage:
		what = append(what, "for a message")
	case w.WaitingFor == protocol.WaitResult:
		what = append(what, "for a tool's result")
	}
	if w.Event != "" {
		what = append(what, fmt.Sprintf("for the event %q", w.Event))
	}
	text := strings.Join(what, " or ")
	if !w.Until.IsZero() {
		text += " until " + w.Until.UTC().Format(time.DateTime+" MST")
	}
	return strings.TrimSpace(text)
}

// waitBegan narrates the start of a wait.
func waitBegan(at time.Time, wait events.Wait) Step {
	return Step{Tone: Waiting, Title: "waits " + Awaited(wait.Waiting(at)), Text: wait.Question}
}

func childWaiting(child *events.ChildWaiting) Step {
	step := Step{Kind: Progress, Index: child.Index, Tone: Waiting, Title: strings.TrimSpace("a child waits " + Awaited(child.Waiting))}
	if len(child.Approvals) > 0 {
		step.Title = "a child waits for " + display.Count(len(child.Approvals), "approval")
	}
	return step
}

func waitEnded(ended *events.WaitEnded) Step {
	return Step{Kind: Note, Title: map[host.WakeCause]string{
		host.ByMessage: "took the message", host.ByEvent: "took the event", host.ByTime: "the time has come", host.ByStop: "the wait was cut short",
	}[ended.By]}
}
