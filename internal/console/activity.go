package console

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/internal/text/narration"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// activity is what a thread is doing or waiting for.
type activity struct {
	service.Draft
	Tone narration.Tone
	What string
	// Since is when a running thread began this, and Until when a wait ends by itself.
	Since, Until time.Time
	// Writing is the thread's seq while a model call is in flight, and otherwise 0. The script then asks for the draft.
	Writing int
}

func activityOf(thread protocol.Thread, clock projections.Clock, draft service.Draft) activity {
	a := activity{Tone: narration.ToneOf(thread.Status), What: capitalised(string(thread.Status))}
	switch thread.Status {
	case host.StatusCreated:
		a.What = "Waits for its turn to start"
	case host.StatusWaiting:
		a.What, a.Until = awaited(thread.Waiting), thread.Until
	case host.StatusFailed:
		a.What = display.Dotted(a.What, string(thread.Reason))
	case host.StatusRunning:
		if clock.Doing == projections.InModel {
			return modelActivity(thread, clock.Asked, draft)
		}
		a.What, a.Since = "Running the loop", clock.Last
		if running := clock.Running(); len(running) > 0 {
			a.What = "Running " + strings.Join(running, ", ")
			if slices.Contains(running, draft.Action) {
				a.Progress = draft.Progress
				if len(running) > 1 {
					a.Progress = draft.Action + ": " + a.Progress
				}
			}
		} else if clock.Doing == projections.Waiting {
			a.What = "Sleeping"
		}
		if draft.Seq == 0 && draft.Notice != "" {
			a.Tone, a.What, a.Draft = narration.Waiting, "A call waits for its server", draft
		}
	default:
	}
	return a
}

func modelActivity(thread protocol.Thread, asked time.Time, draft service.Draft) activity {
	a := activity{Draft: draft, Tone: narration.Busy, What: "Waiting for the model", Since: asked, Writing: thread.Seq}
	switch {
	case draft.Notice != "":
		a.Tone = narration.Waiting
	case draft.Text != "":
		a.What = "The model is writing"
	case draft.Reasoning != "":
		a.What = "The model is thinking"
	}
	return a
}

// awaited says what a thread waits for. It leaves out until when, which a page shows in the visitor's own time.
func awaited(w protocol.Waiting) string {
	if w.WaitingFor == protocol.WaitTime {
		return "Sleeps"
	}
	w.Until = time.Time{}
	return "Waits " + narration.Awaited(w)
}

// draft sends only the parts of a thread's page that change while the model writes, which takes no reading of the log.
// If the thread has moved on from the page's seq, the status tells the script to ask for the whole page.
func (v *visit) draft() error {
	thread, draft, err := v.service.Draft(v.ctx, v.caller, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	asked, _ := time.Parse(time.RFC3339, v.word("since")) // without it, the page shows no time
	if strconv.Itoa(thread.Seq) != v.word("seq") {
		v.w.WriteHeader(http.StatusResetContent)
		return nil
	}
	return render(v, http.StatusOK, "draft", modelActivity(thread, asked, draft))
}
