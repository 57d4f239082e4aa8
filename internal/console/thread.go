package console

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/protocol"
)

const shownForks = 20

type threadPage struct {
	frame
	protocol.Thread
	Activity        activity
	Approvals       []approval
	Origin          *origin
	Children, Forks protocol.ThreadPage
	Story           *transcript
	Timeline        timeline
	// Took is the time spent in runs, up to now.
	Took   time.Duration
	Moment moment
	Models []string
}

// origin says how a fork differs from the thread that it copied.
type origin struct {
	*events.ThreadForked
	Changes []string
}

func originOf(log []events.Event) *origin {
	for _, e := range slices.Backward(log) {
		fork, ok := e.Body.(*events.ThreadForked)
		if !ok {
			continue
		}
		o := &origin{ThreadForked: fork}
		if result, ok := log[fork.At-1].Body.(*events.ActionFinished); ok && fork.Edited {
			o.Changes = append(o.Changes, "another result for "+result.Action)
		}
		if fork.Message {
			o.Changes = append(o.Changes, "a message added")
		}
		if version := fork.Settings.Version; version != nil {
			o.Changes = append(o.Changes, fmt.Sprint("on version ", *version))
		}
		model, writes := "the same model", "writes follow the usual permissions"
		if fork.Settings.ModelPinned {
			model = "on the model " + fork.Settings.Model
		}
		if fork.Settings.ConfirmWrites {
			writes = "each write asks"
		}
		o.Changes = append(o.Changes, model, writes)
		return o
	}
	return nil
}

// Summary lists the changes on one line.
func (o *origin) Summary() string { return display.Dotted(o.Changes...) }

func (v *visit) openThread(id string) (*replay.Thread, error) {
	return v.replayers[v.caller.Role].Open(v.ctx, id)
}

func (v *visit) thread() error {
	thread, err := v.openThread(v.r.PathValue("id"))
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
		frame: v.frame("Threads", line(now.Thread.Goal)), Thread: now.Thread, Origin: originOf(thread.Log), Models: slices.Sorted(maps.Keys(v.Config().Models)),
		Story: tell(thread.Log, now, then.Thread.Seq), Timeline: draw(thread.Log, then.Thread.Seq), Moment: inspect(thread, then),
	}
	page.Slow, page.Took = page.Status.Final(), page.Timeline.Total
	var draft service.Draft
	if page.Status == host.StatusRunning {
		page.Took = (page.Took + time.Since(page.Story.Last)).Truncate(time.Second)
		_, draft, _ = v.service.Draft(v.ctx, v.caller, page.ID) // the page is still true without it
	}
	page.Activity = activityOf(page.Thread, page.Story.Clock, draft)
	if page.Approvals, err = v.offer(now.Thread.Approvals); err != nil {
		return err
	}
	if page.Story.Spawned {
		if page.Children, err = call(v.ctx, v.backend, service.Threads, protocol.Filter{Parent: page.ID, Limit: protocol.MaxChildren}); err != nil {
			return err
		}
	}
	if page.Forks, err = call(v.ctx, v.backend, service.Threads, protocol.Filter{ForkOf: page.ID, Limit: shownForks}); err != nil {
		return err
	}
	return render(v, http.StatusOK, "thread", page)
}

func (v *visit) signal() error {
	return v.showThread(call(v.ctx, v.backend, service.Signal, protocol.Signal{
		ID: v.r.PathValue("id"), Signal: protocol.SignalKind(v.word("signal")), Name: v.word("name"), Text: v.text("text"), Key: v.idempotencyKey(),
	}))
}

func (v *visit) score() (err error) {
	score := protocol.Score{ID: v.r.PathValue("id"), Note: v.text("note"), Expect: v.text("expect")}
	if score.Answer, err = number("answer", v.word("answer")); err != nil {
		return err
	}
	value := v.word("verdict") // a button's, which overrides the field
	if value == "" {
		value = v.word("value")
	}
	if score.Value, err = decimal(value); err != nil {
		return err
	}
	return v.showThread(call(v.ctx, v.backend, service.Score, score))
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
	// The form holds the original result, which is no edit.
	if result := v.text("result"); v.r.Form.Has("result") && events.Hash([]byte(result)) != v.word("original") {
		fork.Result = &result
	}
	return v.showThread(call(v.ctx, v.backend, service.Fork, fork))
}
