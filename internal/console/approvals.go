package console

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/internal/text/narration"
	"github.com/skein/skein/protocol"
)

// A decision covers all of a call's arguments, so a page shows them whole, and therefore holds few approvals.
const approvalsPerPage = 20

type approvalsPage struct {
	frame
	Approvals []approval
	Total     int
	Filter    filterForm
	// Questions counts the threads that wait for a message.
	Questions string
}

func (v *visit) approvals() error {
	var queue protocol.ApprovalPage
	form, status, err := v.listFiltered(func(filter protocol.Filter) (_ int, _ string, err error) {
		filter.Limit = approvalsPerPage
		queue, err = call(v.ctx, v.backend, service.Approvals, protocol.ApprovalFilter{Filter: filter, Action: v.word("action"), OldestFirst: true})
		return queue.Total, queue.Cursor, err
	})
	if err != nil {
		return err
	}
	page := approvalsPage{frame: v.frame("Approvals", "Approvals"), Total: queue.Total, Filter: form, Questions: v.countWaiting(protocol.WaitMessage)}
	if page.Approvals, err = v.offer(queue.Approvals); err != nil {
		return err
	}
	return render(v, status, "approvals", page)
}

// outcome is what became of an approval. Its text is "" while it waits.
type outcome struct {
	text string
	// running says that an approved call has no result yet.
	running bool
}

func (v *visit) outcomeOf(id string) (outcome, error) {
	thread, _, _ := strings.Cut(id, ".")
	seq, err := number("an approval's number", strings.TrimPrefix(id, thread+"."))
	if err != nil {
		return outcome{}, err
	}
	now, err := call(v.ctx, v.backend, service.Thread, protocol.ThreadRequest{ID: thread})
	if err != nil || slices.ContainsFunc(now.Approvals, func(a protocol.Approval) bool { return a.ID == id }) {
		return outcome{}, err
	}
	log, err := v.eventsAfter(v.ctx, thread, seq-1)
	if err != nil {
		return outcome{}, err
	}
	if len(log) > 0 {
		if request, ok := log[0].Body.(*events.ApprovalRequested); ok {
			return followRequest(request, log, now), nil
		}
	}
	return outcome{}, protocol.ErrNotFound.Errorf("there is no approval %.140q", id)
}

// followRequest reads a log that begins with the request.
func followRequest(request *events.ApprovalRequested, log []events.Event, now protocol.Thread) outcome {
	o := outcome{text: "No longer waiting: the thread is " + string(now.Status)}
	for _, e := range log {
		switch body := e.Body.(type) {
		case *events.ApprovalDecided:
			if body.Request == log[0].Seq {
				o = outcome{display.Dotted(capitalised(narration.Decided(body).Title), body.Reason), body.Approved}
			}
		case *events.ActionFinished:
			switch {
			case body.Index != request.Index:
				continue
			case !o.running:
			case body.Error != "" && request.Admin:
				o.text = display.Dotted(o.text, "but nothing was deployed: "+body.Output)
			case body.Error != "":
				o.text = display.Dotted(o.text, "but the call failed: "+body.Output)
			case request.Admin:
				o.text = display.Dotted(o.text, body.Output)
			}
			return outcome{text: o.text}
		}
	}
	return o
}

// approvalOutcome tells the script, in a sentence, what became of an approval. If it still waits, the reply has no content.
func (v *visit) approvalOutcome() error {
	switch o, err := v.outcomeOf(v.r.PathValue("id")); {
	case errors.Is(err, protocol.ErrNotFound):
		v.send(http.StatusOK, "text/plain", []byte("The thread has been deleted"))
	case err != nil:
		return err
	case o.text == "":
		v.w.WriteHeader(http.StatusNoContent)
	case o.running:
		v.send(http.StatusAccepted, "text/plain", []byte(sentence(o.text)))
	default:
		v.send(http.StatusOK, "text/plain", []byte(sentence(o.text)))
	}
	return nil
}

func (v *visit) decide() error {
	choice := v.word("decision")
	if choice != "approve" && choice != "edit" && choice != "deny" {
		return protocol.ErrInvalid.Errorf("the decision must be approve, edit or deny")
	}
	decision := protocol.Decision{ID: v.r.PathValue("id"), Approve: new(choice != "deny"), Reason: v.word("reason"), Key: v.idempotencyKey()}
	decision.Always = *decision.Approve && v.word("always") != ""
	if choice == "edit" {
		if decision.Arguments = []byte(v.word("arguments")); !decision.Edits() {
			return protocol.ErrInvalid.Errorf("the edited arguments are empty; give a JSON object")
		}
	}
	if _, err := call(v.ctx, v.backend, service.Decide, decision); err != nil {
		return err
	}
	back := v.backAddress("/approvals")
	query := back.Query()
	query.Set("decided", decision.ID)
	back.RawQuery = query.Encode()
	return v.redirect(back.String())
}

// backAddress returns the page that a form came from, which is always one of the console's.
func (v *visit) backAddress(otherwise string) *url.URL {
	back, err := url.Parse(v.word("back"))
	if err != nil {
		return &url.URL{Path: otherwise}
	}
	id, isThread := strings.CutPrefix(back.Path, "/threads/")
	if isThread && protocol.CheckID(id) == nil || slices.ContainsFunc(sections(), func(s section) bool { return s.Address == back.Path }) {
		return &url.URL{Path: back.Path, RawQuery: back.RawQuery}
	}
	return &url.URL{Path: otherwise}
}
