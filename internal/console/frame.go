package console

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

const (
	// mostCounted is where a count of waiting threads stops.
	mostCounted = 99
	// countTime keeps a count from holding up a page while partitions move.
	countTime = 2 * time.Second
)

// section is an entry of the navigation. A visitor sees it only if the operation allows their role.
type section struct {
	Name, Address string
	operation     *service.Operation
}

func sections() []section {
	return []section{
		{"Overview", "/overview", service.Stats.Operation},
		{"Threads", "/", service.Threads.Operation},
		{"Approvals", "/approvals", service.Approvals.Operation},
		{"Agents", "/agents", service.Stats.Operation},
		{"Schedules", "/schedules", service.Schedules.Operation},
		{"Versions", "/versions", service.Versions.Operation},
		{"Evaluations", "/evaluations", service.Events.Operation},
		{"Keys", "/keys", service.Keys.Operation},
		{"Nodes", "/nodes", service.Status.Operation},
	}
}

// frame is what every page has around it.
type frame struct {
	Title, Section string
	Sections       []section
	Visitor        session
	// Undecided counts the threads that wait for an approval.
	Undecided string
	// Slow says that the page seldom changes, so the script may ask less often.
	Slow bool
	// Key goes in the page's forms; see idempotencyKey. Here is the page's own address, for a form to return to.
	Key, Here string
	// Confirmation says what became of the decision that led to this page.
	Confirmation string
}

// bareFrame asks the node nothing.
func (v *visit) bareFrame(current, title string) frame {
	f := frame{Title: title, Section: current, Visitor: v.session, Key: v.formKey, Here: v.r.URL.Path}
	f.Sections = slices.DeleteFunc(sections(), func(s section) bool { return !s.operation.Allows(v.caller.Role) })
	return f
}

func (v *visit) frame(current, title string) frame {
	f := v.bareFrame(current, title)
	f.Undecided = v.countWaiting(protocol.WaitApproval)
	if id := v.word("decided"); id != "" {
		decided, _ := v.outcomeOf(id) // the page is still true without it
		f.Confirmation = sentence(decided.text)
	}
	return f
}

// countWaiting returns "" for none, and for a node that does not answer, which the page itself reports.
func (v *visit) countWaiting(kind protocol.WaitKind) string {
	ctx, cancel := context.WithTimeout(v.ctx, countTime)
	defer cancel()
	waiting, _ := call(ctx, v.backend, service.Threads, protocol.Filter{Status: host.StatusWaiting, WaitingFor: kind, Limit: mostCounted})
	switch {
	case len(waiting.Threads) == 0:
		return ""
	case waiting.Cursor != "":
		return strconv.Itoa(len(waiting.Threads)) + "+"
	}
	return strconv.Itoa(len(waiting.Threads))
}
