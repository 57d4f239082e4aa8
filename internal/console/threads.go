package console

import (
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

const threadsPerPage = 50

type threadsPage struct {
	frame
	Threads []protocol.Thread
	Filter  filterForm
	Tabs    []tab
	Reasons []host.Reason
	Waits   []protocol.WaitKind
	// DefaultTime is "started" or "ended": what the period is about, unless the visitor chooses.
	DefaultTime string
	ByEnd       bool
}

type tab struct {
	Name, Address string
	Current       bool
}

func (v *visit) threads() error {
	page := threadsPage{Reasons: protocol.Reasons(), Waits: protocol.WaitKinds(), DefaultTime: v.defaultTime(), ByEnd: v.filtersByEnd()}
	form, status, err := v.listFiltered(func(filter protocol.Filter) (int, string, error) {
		filter.Limit = threadsPerPage
		found, err := call(v.ctx, v.backend, service.Threads, filter)
		page.Threads = found.Threads
		return len(found.Threads), found.Cursor, err
	})
	if err != nil {
		return err
	}
	page.frame, page.Filter, page.Tabs = v.frame("Threads", "Threads"), form, []tab{{"all", v.listAddress("status", ""), v.word("status") == ""}}
	for _, s := range protocol.Statuses() {
		page.Tabs = append(page.Tabs, tab{string(s), v.listAddress("status", string(s)), string(s) == v.word("status")})
	}
	return render(v, status, "threads", page)
}

func (v *visit) submit() error {
	labels, err := parseLabels(v.word("labels"))
	if err != nil {
		return err
	}
	return v.showThread(call(v.ctx, v.backend, service.Submit, protocol.Goal{ID: v.idempotencyKey(), Text: v.text("goal"), Agent: v.word("agent"), Labels: labels}))
}

// showThread sends the browser to the thread that an operation has returned.
func (v *visit) showThread(thread protocol.Thread, err error) error {
	if err != nil {
		return err
	}
	return v.redirect("/threads/" + thread.ID)
}
