package console

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/protocol"
)

// shownMessages is how many of a request's last messages a page holds.
const shownMessages = 30

type threadPage struct {
	frame
	protocol.Thread
	Approvals []approval
	Children  protocol.ThreadPage
	Story     *transcript
	Timeline  timeline
	Moment    moment
	Models    []string
}

// moment is the event that the slider is on.
type moment struct {
	replay.Moment
	Event     events.Event
	Described string
	// Result is set if the event is an action's result, which a fork may replace.
	Result *events.ActionFinished
	// Skipped counts the request's first messages, which are left out.
	Skipped int
}

func (v *visit) openThread() (*replay.Thread, error) {
	return v.replayers[v.caller.Role].Open(v.ctx, v.r.PathValue("id"))
}

func (v *visit) thread() error {
	thread, err := v.openThread()
	if err != nil {
		return err
	}
	now, err := thread.At(len(thread.Log))
	if err != nil {
		return err
	}
	then := now
	if at := v.word("at"); at != "" {
		if then, err = momentAt(thread, at); err != nil {
			return err
		}
	}
	page := threadPage{
		frame: v.frame("threads", thread.ID), Thread: now.Thread, Approvals: v.offer(now.Thread.Approvals), Models: slices.Sorted(maps.Keys(v.Config().Models)),
		Story: tell(thread.Log, then.Thread.Seq), Timeline: draw(thread.Log, then.Thread.Seq), Moment: describe(thread, then),
	}
	page.Slow = now.Thread.Status.Final()
	if page.Story.Spawned {
		if page.Children, err = call(v.ctx, v.backend, service.Threads, protocol.Filter{Parent: thread.ID, Limit: protocol.MaxChildren}); err != nil {
			return err
		}
	}
	return render(v, http.StatusOK, "thread", page)
}

func momentAt(thread *replay.Thread, seq string) (replay.Moment, error) {
	at, err := number("an event's seq", seq)
	if err != nil {
		return replay.Moment{}, err
	}
	return thread.At(at)
}

func describe(thread *replay.Thread, at replay.Moment) moment {
	m := moment{Moment: at, Event: thread.Log[at.Thread.Seq-1]}
	_, m.Described, _ = strings.Cut(replay.Describe(m.Event.Body), "\n")
	m.Result, _ = m.Event.Body.(*events.ActionFinished)
	if m.Request != nil {
		m.Skipped = max(len(m.Request.Messages)-shownMessages, 0)
	}
	return m
}

func eventAddress(e events.Event) string {
	return fmt.Sprintf("/threads/%s/events/%d", e.Thread, e.Seq)
}

// openMoment returns the moment that the address names.
func (v *visit) openMoment() (moment, error) {
	thread, err := v.openThread()
	if err != nil {
		return moment{}, err
	}
	at, err := momentAt(thread, v.r.PathValue("seq"))
	if err != nil {
		return moment{}, err
	}
	return describe(thread, at), nil
}

func (v *visit) wholeEvent() error {
	at, err := v.openMoment()
	if err == nil {
		v.send(http.StatusOK, "text/plain", []byte(replay.Describe(at.Event.Body)))
	}
	return err
}

func (v *visit) wholeRequest() error {
	at, err := v.openMoment()
	if err != nil {
		return err
	}
	if at.Request == nil {
		return protocol.ErrNotFound.Errorf("by event %d the run had not asked the model", at.Event.Seq)
	}
	v.send(http.StatusOK, "application/json", []byte(indented(string(protocol.Marshal(at.Request)))))
	return nil
}

func (v *visit) wholeOutput() error {
	blob, err := v.Blob(v.ctx, v.r.PathValue("id"), v.r.PathValue("hash"))
	if err == nil {
		v.send(http.StatusOK, "text/plain", blob.Data)
	}
	return err
}

func (v *visit) signal() error {
	signal := protocol.Signal{ID: v.r.PathValue("id"), Signal: protocol.SignalKind(v.word("signal")), Text: v.text("text"), Key: v.idempotencyKey()}
	thread, err := call(v.ctx, v.backend, service.Signal, signal)
	if err != nil {
		return err
	}
	return v.redirect("/threads/" + thread.ID)
}

func (v *visit) fork() (err error) {
	fork := protocol.Fork{ID: v.r.PathValue("id"), NewID: v.idempotencyKey(), Model: v.word("model"), Message: v.text("message"), Live: v.word("live") != ""}
	if fork.At, err = number("at", v.word("at")); err != nil {
		return err
	}
	if text := v.word("version"); text != "" {
		version, err := number("version", text)
		if err != nil {
			return err
		}
		fork.Version = &version
	}
	if result := v.text("result"); result != "" {
		fork.Result = &result
	}
	thread, err := call(v.ctx, v.backend, service.Fork, fork)
	if err != nil {
		return err
	}
	return v.redirect("/threads/" + thread.ID)
}
