package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/protocol"
)

// shownMessages is how many of a request's last messages a page holds.
const shownMessages = 30

// moment is the event that the slider is on.
type moment struct {
	replay.Moment
	Event     events.Event
	Described string
	// Result is set if the event is an action's result, which a fork may replace.
	Result *editableResult
	// Asked is the model's request to show, or nil.
	Asked *shownRequest
}

type editableResult struct {
	Action, Text string
	// Hash is that of Text, which tells the form's handler whether the visitor changed it.
	Hash string
}

type shownRequest struct {
	*replay.Request
	Address string
	// Later is the request's seq, if it came after the event.
	Later int
	// Unsent says that the event is a result which no request has held.
	Unsent bool
	// Skipped counts the first messages, which are left out. Newest begin with the model's own last turn.
	Skipped         int
	Earlier, Newest []host.Message
}

// shownMessage is a message, with the address of the request that holds all of it.
type shownMessage struct {
	host.Message
	Address string
}

// Show prepares one of the request's messages for its template.
func (r *shownRequest) Show(message host.Message) shownMessage {
	return shownMessage{message, r.Address}
}

func momentAt(thread *replay.Thread, seq string) (replay.Moment, error) {
	at, err := number("an event's seq", seq)
	if err != nil {
		return replay.Moment{}, err
	}
	return thread.At(at)
}

func inspect(thread *replay.Thread, at replay.Moment) moment {
	m := moment{Moment: at, Event: thread.Log[at.Thread.Seq-1]}
	_, m.Described, _ = strings.Cut(replay.Describe(m.Event.Body), "\n")
	result, isResult := m.Event.Body.(*events.ActionFinished)
	if isResult {
		text := display.Printable(result.Output)
		m.Result = &editableResult{result.Action, text, events.Hash([]byte(text))}
	}
	asked := shownRequest{Request: at.Request, Later: nextRequest(thread.Log, m.Event.Seq)}
	if asked.Later > 0 {
		later, _ := thread.At(asked.Later) // the log has that event
		asked.Request = later.Request
	}
	if asked.Request == nil {
		return m
	}
	asked.Address, asked.Unsent = fmt.Sprintf("/threads/%s/requests/%d", thread.ID, max(asked.Later, m.Event.Seq)), isResult && asked.Later == 0
	asked.Skipped = max(len(asked.Messages)-shownMessages, 0)
	shown := asked.Messages[asked.Skipped:]
	newest := max(len(shown)-1, 0)
	for i, message := range shown {
		if message.Role == host.RoleAssistant {
			newest = i
		}
	}
	asked.Earlier, asked.Newest, m.Asked = shown[:newest], shown[newest:], &asked
	return m
}

// nextRequest returns the first request to the model that could hold an event's text. It is 0
// if there is none yet, or if the event is itself part of a model call.
func nextRequest(log []events.Event, seq int) int {
	switch log[seq-1].Body.(type) {
	case *events.ModelRequested, *events.ModelReplied, *events.RunEnded:
		return 0
	}
	next := slices.IndexFunc(log[seq:], func(e events.Event) bool {
		request, ok := e.Body.(*events.ModelRequested)
		return ok && !request.Aside
	})
	if next < 0 {
		return 0
	}
	return seq + next + 1
}

func eventAddress(e events.Event) string {
	return fmt.Sprintf("/threads/%s/events/%d", e.Thread, e.Seq)
}

// openMoment returns the thread and the moment that the address names.
func (v *visit) openMoment() (*replay.Thread, replay.Moment, error) {
	thread, err := v.openThread(v.r.PathValue("id"))
	if err != nil {
		return nil, replay.Moment{}, err
	}
	at, err := momentAt(thread, v.r.PathValue("seq"))
	return thread, at, err
}

func (v *visit) wholeEvent() error {
	thread, at, err := v.openMoment()
	if err == nil {
		v.send(http.StatusOK, "text/plain", []byte(replay.Describe(thread.Log[at.Thread.Seq-1].Body)))
	}
	return err
}

func (v *visit) wholeRequest() error {
	_, at, err := v.openMoment()
	if err != nil {
		return err
	}
	if at.Request == nil {
		return protocol.ErrNotFound.Errorf("by event %d the run had not asked the model", at.Thread.Seq)
	}
	v.send(http.StatusOK, "application/json", []byte(display.Indented(string(protocol.Marshal(at.Request)))))
	return nil
}

func (v *visit) wholeOutput() error {
	blob, err := v.Blob(v.ctx, v.r.PathValue("id"), v.r.PathValue("hash"))
	if err == nil {
		v.send(http.StatusOK, "text/plain", blob.Data)
	}
	return err
}

// attachment sends a file under the type that the service has read from its data. A PDF is saved, and never opened on the console's origin.
func (v *visit) attachment() error {
	file, err := call(v.ctx, v.backend, service.Attachment, protocol.AttachmentRequest{ID: v.r.PathValue("id"), Hash: v.r.PathValue("hash")})
	if err != nil {
		return err
	}
	if file.MediaType == protocol.MediaTypePDF {
		v.w.Header().Set("Content-Disposition", "attachment")
	}
	v.w.Header().Set("Content-Type", file.MediaType)
	_, _ = v.w.Write(file.Data) // the visitor has gone
	return nil
}
