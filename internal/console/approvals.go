package console

import (
	"net/http"
	"strings"

	"github.com/skein/skein/client"
	"github.com/skein/skein/natsconf"
	"github.com/skein/skein/protocol"
)

// A page cuts no arguments, since a decision binds them all. So it holds few approvals.
const (
	approvalsPerPage = 25
	// proposalsAmong is how many of the newest approvals the versions' page looks through.
	proposalsAmong = 100
)

// approval is one that a page offers to its visitor.
type approval struct {
	client.Approval
	// Needs is the role that the visitor lacks, or "".
	Needs natsconf.Role
	// Back is the page to return to.
	Back string
}

// Laid is the arguments, laid out.
func (a approval) Laid() string { return indented(string(a.Arguments)) }

func (v *visit) offer(list []client.Approval) []approval {
	offered := make([]approval, len(list))
	for i, a := range list {
		needs := natsconf.Approver
		if a.Admin {
			needs = natsconf.Admin
		}
		if covers(v.role, needs) {
			needs = ""
		}
		offered[i] = approval{a, needs, v.r.URL.Path}
	}
	return offered
}

func (v *visit) waiting(limit int) ([]client.Approval, error) {
	var list []client.Approval
	for a, err := range v.Client.Approvals(v.ctx, client.Filter{Limit: limit}) {
		if err != nil {
			return nil, err
		}
		list = append(list, a)
	}
	return list, nil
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

func (v *visit) decide() error {
	choice := v.word("decision")
	if choice != "approve" && choice != "deny" {
		return client.ErrInvalid.Errorf("the decision must be approve or deny")
	}
	_, err := v.Decide(v.ctx, client.Decision{
		ID: v.r.PathValue("id"), Approve: new(choice == "approve"), By: string(v.role) + " in the console", Reason: v.word("reason"),
	})
	if err != nil {
		return err
	}
	back := v.word("back")
	if id, ok := strings.CutPrefix(back, "/threads/"); back != "/versions" && (!ok || protocol.CheckID(id) != nil) {
		back = "/approvals"
	}
	return v.redirect(back)
}
