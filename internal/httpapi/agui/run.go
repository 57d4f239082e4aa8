package agui

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

// maxInputs bounds the operations that one request causes.
const maxInputs = 100

// Run is one run in the protocol's sense: a request, and the events that answer it.
type Run struct {
	service *service.Service
	caller  service.Caller
	input   input
	// thread is as it was before the run's input.
	thread protocol.Thread
	// idPrefix starts the id of each message that skein makes. A seq follows, which shows how much the client has.
	idPrefix string
	// said holds the user's messages in the thread.
	said []protocol.Message
	// waits holds what each interrupt so far was about, by its id.
	waits map[string]protocol.StreamEvent
	// taken says that a message of this run has moved a settled thread on, and so was no repeat.
	taken bool
	// after is the seq from which the client gets events.
	after int
	transcript
}

// ResumeError is a fault in a run's resume entries, which the protocol reports as an event.
type ResumeError struct{ error }

// Unwrap returns the cause.
func (e ResumeError) Unwrap() error { return e.error }

// Start gives a thread what is new in a run's input, and creates the thread if there is none. Sending an input again changes nothing.
func Start(ctx context.Context, s *service.Service, caller service.Caller, agent string, body []byte) (*Run, error) {
	in, err := parseInput(body)
	if err != nil {
		return nil, err
	}
	r := &Run{service: s, caller: caller, input: in, waits: map[string]protocol.StreamEvent{}, transcript: newTranscript(in.Messages)}
	r.idPrefix = "skein-" + events.Hash([]byte(in.ThreadID))[:8] + "-"
	r.thread, err = service.Thread.Call(ctx, s, caller, protocol.ThreadRequest{ID: in.threadID()})
	switch r.caller.Counted = true; {
	case errors.Is(err, protocol.ErrNotFound) && len(in.Resume) > 0:
		return r, ResumeError{err}
	case errors.Is(err, protocol.ErrNotFound):
		return r, r.create(ctx, agent)
	case err != nil:
		return nil, err
	case r.thread.Agent != agent:
		return nil, protocol.ErrConflict.Errorf("thread %s belongs to the agent %s; use another threadId", in.ThreadID, r.thread.Agent)
	}
	return r, r.carryOn(ctx)
}

// OpenStream opens the thread's stream at the first event that the client may lack.
func (r *Run) OpenStream(ctx context.Context) (*service.StreamReader, error) {
	return r.service.OpenStream(ctx, r.caller, protocol.StreamRequest{ID: r.thread.ID, After: strconv.Itoa(r.after), Follow: true})
}

func (r *Run) create(ctx context.Context, agent string) error {
	// Many front ends send a system message unasked. An end user's is left out, since the service would refuse the run.
	goal, err := r.input.goal(agent, r.caller.Owner == "")
	if err == nil {
		r.thread, err = service.Submit.Call(ctx, r.service, r.caller, goal)
	}
	r.after = 1
	return err
}

func (r *Run) carryOn(ctx context.Context) error {
	if err := r.readPast(ctx); err != nil {
		return err
	}
	fresh := r.newMessages()
	if len(fresh)+len(r.input.Resume) > maxInputs {
		return protocol.ErrTooLarge.Errorf("a run may bring at most %d new messages and resume entries", maxInputs)
	}
	for _, entry := range r.input.Resume {
		if err := r.resume(ctx, entry, len(fresh) > 0); err != nil {
			return err
		}
	}
	for _, m := range fresh {
		attachments, err := m.attachments()
		if err == nil {
			err = r.send(ctx, m.ID, m.text(), attachments)
		}
		if err != nil {
			return err
		}
	}
	r.after = r.clientSeq()
	return nil
}

func (r *Run) readPast(ctx context.Context) error {
	reader, err := r.service.OpenStream(ctx, r.caller, protocol.StreamRequest{ID: r.thread.ID})
	if err != nil {
		return err
	}
	defer reader.Close()
	for reader.Behind() {
		page, err := reader.Read(ctx)
		if err != nil {
			return err
		}
		for _, event := range page.Events {
			if r.noteWait(event); event.Message != nil && event.Message.Role == host.RoleUser {
				r.said = append(r.said, *event.Message)
			}
		}
	}
	return nil
}

// newMessages returns the user's messages at the end of the input, without those that the goal was made of.
func (r *Run) newMessages() (fresh []message) {
	sent := 0
	// A client that sends only its latest message may repeat the goal's words later.
	whole := len(r.input.Messages) > 1 || r.said[len(r.said)-1].Seq == 1
	for _, m := range r.input.Messages {
		switch inGoal := whole && sent < len(r.said) && r.said[sent].Seq == 1; {
		case m.from(host.RoleUser) && inGoal && r.said[sent].Text == m.text():
			sent++
		case m.from(host.RoleUser) && inGoal && len(r.input.Messages) > 1 && strings.TrimSpace(m.text()) == "":
			// It has only files, so the goal's history left it out.
		case m.from(host.RoleUser):
			fresh, sent = append(fresh, m), sent+1
		case m.from(host.RoleAssistant), m.from(host.RoleTool):
			fresh = nil
		}
	}
	return fresh
}

// clientSeq returns the seq after which the client may lack something.
func (r *Run) clientSeq() int {
	latest := 0
	for _, m := range r.input.Messages {
		if rest, ours := strings.CutPrefix(m.ID, r.idPrefix); ours {
			number, _, _ := strings.Cut(rest, "-")
			seq, _ := strconv.Atoi(number) // 0 if the client made it up
			latest = max(latest, seq)
		}
	}
	if latest > 0 {
		return min(latest-1, r.thread.Seq)
	}
	// The client keeps no messages, so it gets what follows its input, also if it has sent that before.
	for _, entry := range r.input.Resume {
		if wait, known := r.waits[entry.InterruptID]; known {
			return wait.Seq
		}
	}
	switch {
	case len(r.input.Messages) == 0: // it has opened an old thread
		return 0
	case r.taken:
		return r.thread.Seq
	}
	return r.said[len(r.said)-1].Seq
}

func (r *Run) send(ctx context.Context, id, text string, attachments []protocol.Attachment) error {
	if id == "" {
		id = r.input.RunID + text
	}
	thread, err := service.Signal.Call(ctx, r.service, r.caller, protocol.Signal{
		ID: r.thread.ID, Signal: protocol.SignalInject, Text: text, Attachments: attachments, Key: "ag-ui-" + events.Hash([]byte(id)),
	})
	r.taken = r.taken || err == nil && thread.Seq > r.thread.Seq && r.thread.Settled()
	return err
}
