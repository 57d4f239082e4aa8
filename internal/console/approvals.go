package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/internal/text/narration"
	"github.com/skein/skein/protocol"
)

// A decision covers all of a call's arguments, so a page shows them whole, and therefore holds few approvals.
const (
	approvalsPerPage = 25
	// proposalsAmong is how many of the newest approvals the versions' page looks through.
	proposalsAmong = 100
)

// approval is one that a page offers to its visitor.
type approval struct {
	protocol.Approval
	// Needs is the role that the visitor lacks, or "".
	Needs protocol.Role
	// Back is the page to return to.
	Back string
}

// Indented returns the arguments as indented JSON.
func (a approval) Indented() string { return indented(string(a.Arguments)) }

// Editable returns the arguments for the editor, with JSON's escapes for characters that cannot be seen.
// It is "" if they cannot be edited, or are too long for a text box.
func (a approval) Editable() string {
	if a.Admin || len(a.Arguments) > protocol.MaxShownBytes {
		return ""
	}
	var text strings.Builder
	for _, r := range a.Indented() {
		if r == '\n' || display.Printable(string(r)) == string(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String()
}

func (v *visit) offer(list []protocol.Approval) []approval {
	offered := make([]approval, len(list))
	for i, a := range list {
		var needs protocol.Role
		if a.Admin && v.caller.Role != protocol.RoleAdmin {
			needs = protocol.RoleAdmin
		} else if !service.Decide.Allows(v.caller.Role) {
			needs = service.Decide.Roles[0]
		}
		offered[i] = approval{a, needs, v.r.URL.Path}
	}
	return offered
}

func (v *visit) waiting(limit int) ([]protocol.Approval, error) {
	var list []protocol.Approval
	for filter := (protocol.ApprovalFilter{Filter: protocol.Filter{Limit: limit}}); ; {
		page, err := call(v.ctx, v.backend, service.Approvals, filter)
		if list = append(list, page.Approvals...); err != nil || len(list) >= limit || page.Cursor == "" {
			return list[:min(len(list), limit)], err
		}
		filter.Cursor = page.Cursor
	}
}

type approvalsPage struct {
	frame
	Approvals []approval
	More      bool
}

func (v *visit) approvals() error {
	list, err := v.waiting(approvalsPerPage + 1)
	if err != nil {
		return err
	}
	shown := list[:min(len(list), approvalsPerPage)]
	return render(v, http.StatusOK, "approvals", approvalsPage{v.frame("approvals", "Approvals"), v.offer(shown), len(shown) < len(list)})
}

// approvalOutcome tells the script, in a sentence, what became of an approval that is
// no longer on a page. If it still waits, the reply has no content.
func (v *visit) approvalOutcome() error {
	id := v.r.PathValue("id")
	thread, _, _ := strings.Cut(id, ".")
	seq, err := number("an approval's number", strings.TrimPrefix(id, thread+"."))
	if err != nil {
		return err
	}
	now, err := call(v.ctx, v.backend, service.Thread, protocol.ThreadRequest{ID: thread})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(now.Approvals, func(a protocol.Approval) bool { return a.ID == id }) {
		v.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	later, err := v.eventsAfter(v.ctx, thread, seq)
	if err != nil {
		return err
	}
	outcome := "No longer waiting: the thread is " + string(now.Status)
	for _, event := range later {
		if decided, ok := event.Body.(*events.ApprovalDecided); ok && decided.Request == seq {
			step := narration.Decided(decided)
			outcome = display.Dotted(capitalised(step.Title), step.Text)
		}
	}
	v.send(http.StatusOK, "text/plain", []byte(line(outcome)))
	return nil
}

func (v *visit) decide() error {
	choice := v.word("decision")
	if choice != "approve" && choice != "edit" && choice != "deny" {
		return protocol.ErrInvalid.Errorf("the decision must be approve, edit or deny")
	}
	decision := protocol.Decision{ID: v.r.PathValue("id"), Approve: new(choice != "deny"), Reason: v.word("reason")}
	decision.Always = *decision.Approve && v.word("always") != ""
	if choice == "edit" {
		if decision.Arguments = []byte(v.word("arguments")); !decision.Edits() {
			return protocol.ErrInvalid.Errorf("the edited arguments are empty; give a JSON object")
		}
	}
	if _, err := call(v.ctx, v.backend, service.Decide, decision); err != nil {
		return err
	}
	back := v.word("back")
	if id, ok := strings.CutPrefix(back, "/threads/"); back != "/versions" && (!ok || protocol.CheckID(id) != nil) {
		back = "/approvals"
	}
	return v.redirect(back)
}
