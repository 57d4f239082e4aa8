package kernel

import (
	"slices"
	"time"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// Origin is what a fork is made from.
type Origin struct {
	Request protocol.Fork
	// Log holds the original's events up to Request.At.
	Log []events.Event
	// Surfaces and Own hold the blobs that Log names: lists of actions, and whole outputs and attachments.
	Surfaces map[string]host.Surface
	Own      []events.Blob
	Nonce    string
	// By is who asked for the fork, if that is known.
	By string
	// ContextTokens and Priced describe Request.Model, if it is set.
	ContextTokens int
	Priced        bool
}

// Fork makes the thread a copy of the start of another, unless the same request
// has made it already. The open run carries on, by replay, unless there is a
// message, another version or a change to the agent: then a new run starts from the history. It does
// not wake the thread.
func (k *Kernel) Fork(now time.Time, origin Origin) error {
	request := origin.Request
	hash := events.Hash(protocol.Marshal(request))
	if s := k.state; s.Created != nil || s.Deleted {
		if s.Forked != nil && s.Forked.Request == hash {
			return nil
		}
		return protocol.ErrConflict.Errorf("the id %s is taken; choose another for the fork", k.id)
	}
	log, err := copyLog(k.id, origin)
	if err != nil {
		return err
	}
	k.surfaces, k.entry.Own = origin.Surfaces, origin.Own
	for _, e := range log {
		k.record(e)
	}
	k.now = k.state.UpdatedAt
	k.setTime(now)

	settings := k.state.Settings
	settings.ConfirmWrites = !request.Live
	if request.Model != "" {
		settings.Model, settings.ContextTokens, settings.ModelPinned = request.Model, origin.ContextTokens, true
	}
	if request.Version != nil {
		settings.Version = request.Version
	}
	k.emit(&events.ThreadForked{
		From: request.ID, At: request.At, Nonce: origin.Nonce, Settings: settings, Request: hash, By: origin.By, Edited: request.Result != nil, Message: request.Message != "",
	})
	k.abandonCopiedCalls()
	if k.state.Due == events.CauseReview {
		k.confirmFailure()
	}
	if request.Message != "" {
		k.emit(&events.SignalReceived{Signal: protocol.SignalInject, Text: request.Message, By: origin.By})
	}
	switch s := k.state; {
	case s.Running() && (request.Message != "" || k.agentChanged() || request.Version != nil && *request.Version != s.Run.Started.Version):
		k.endRun(events.RunEnded{Status: host.StatusStopped, Verdict: events.VerdictNeutral, Next: events.CauseFork})
	case s.Status.Final() && s.Due == "" && s.Status != host.StatusCompleted:
		k.emit(&events.SignalReceived{Signal: protocol.SignalRetry})
	case s.Status.Final() && s.Due == "":
		k.publishResult()
	}
	return nil
}

func copyLog(id string, origin Origin) ([]events.Event, error) {
	log := slices.Clone(origin.Log)
	for i := range log {
		log[i].Thread = id
	}
	if request := origin.Request; request.Result != nil {
		last := &log[len(log)-1]
		finished, ok := last.Body.(*events.ActionFinished)
		if !ok {
			return nil, protocol.ErrInvalid.Errorf("event %d of thread %s is %s; to edit a result, fork at an action_finished event", request.At, request.ID, last.Body.Type())
		}
		last.Body = &events.ActionFinished{Index: finished.Index, Action: finished.Action, Output: *request.Result, Spent: finished.Spent}
	}
	state, err := projections.Fold(log)
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(state.Settings.Grant.Private, events.PrivateMission):
		return nil, protocol.ErrInvalid.Errorf("a mission cannot be forked; start another with `skein improve`")
	case state.Settings.CheckpointBytes == 0:
		return nil, protocol.ErrInvalid.Errorf("thread %s only records a goal that was refused, so it cannot be forked", origin.Request.ID)
	case origin.Request.Model != "" && !origin.Priced && state.Settings.Budget.USD != nil:
		return nil, protocol.ErrInvalid.Errorf("the thread has a usd budget, but the price of model %q is not known; set its usd_per_million_input and usd_per_million_output", origin.Request.Model)
	}
	return log, nil
}

// abandonCopiedCalls settles the effects that were in flight at the fork: they are the original's, and are not repeated.
func (k *Kernel) abandonCopiedCalls() {
	if !k.state.Running() || k.state.Run.Batch() == nil {
		return
	}
	batch := k.state.Run.Batch()
	for i := range batch.Calls {
		call := &batch.Calls[i]
		if call.Result == nil && call.Started != nil && (call.Started.Effect != host.EffectRead || call.Started.Child != "") {
			k.refuse(i, call, host.ActionUnknown, "The thread was forked while this call was running, so its outcome is unknown here. Check before you repeat it.")
		}
	}
}
