package projections

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

// identities recognises a call when it is made again.
//
// A call is identified by its content, which is its action and arguments, and by how many calls with that content
// the thread has started before it. Event numbers and call ids play no part, because they differ when a restored
// thread makes the call again.
//
// A rescue or a retry calls Run from its beginning, so the new run may ask for writes that an earlier run has
// made. Each such request is matched with the earlier call, once.
type identities struct {
	// started counts the calls that have started, by content.
	started map[string]int
	// writes holds the writes and spawns since the goal, or since the last follow-up.
	writes []*Call
	// unmatched holds those of earlier runs that the open run may still ask for again.
	unmatched []*Call
	// sinceCheckpoint holds those that the open run has made or matched since its last checkpoint.
	sinceCheckpoint []*Call
}

// callIdentity is what identities keeps in each Call.
type callIdentity struct {
	content string
	// editedContent is set if an approver changed the arguments. A key stands for the arguments that ran.
	editedContent string
	// key is the idempotency key that the call started with. It is empty in a call that a fork copied.
	key string
	// keyedAt is when a call first started with that key.
	keyedAt time.Time
	// byModel is false for a call that the orchestrator made of its own accord.
	byModel bool
	// checkpointed is set once a checkpoint follows the call. A run that resumes from there is past the call.
	checkpointed bool
}

// ContentOf hashes a call's action and arguments. It ignores white space and the order of keys. Numbers stay as written, so large integers stay distinct.
func ContentOf(call host.Call) string {
	arguments := jsontext.Value(call.Arguments)
	_ = arguments.Format(jsontext.ReorderRawObjects(true)) // invalid JSON is hashed as it is, and never runs
	return events.Hash(slices.Concat([]byte(call.Name), []byte{0}, arguments))[:20]
}

// SameCall reports whether two calls have the same action and arguments.
func SameCall(a, b host.Call) bool { return ContentOf(a) == ContentOf(b) }

func (c *callIdentity) keyContent() string { return cmp.Or(c.editedContent, c.content) }

// NewKey returns the idempotency key for a call that is about to start.
func (s *State) NewKey(call *Call) string {
	if earlier := call.Resumes(); earlier != nil {
		return earlier.key
	}
	return s.keyPrefix() + call.keyContent() + "-" + strconv.Itoa(s.identities.started[call.keyContent()])
}

// keyPrefix names the thread, so that a completion finds it by the key alone.
func (s *State) keyPrefix() string { return protocol.CallKey(s.ID, s.Nonce+"-") }

// CallWithKey returns the call under way that has a key, or nil, and whether the key is one of this thread's.
func (s *State) CallWithKey(key string) (call *Call, own bool) {
	if s.Running() && s.Run.Batch() != nil {
		batch := s.Run.Batch()
		for i := range batch.Calls {
			if call := &batch.Calls[i]; call.Started != nil && call.Result == nil && s.Key(batch, i) == key {
				return call, true
			}
		}
	}
	return nil, strings.HasPrefix(key, s.keyPrefix())
}

// Key returns the idempotency key of a started call of the batch under way.
func (s *State) Key(batch *Batch, index int) string {
	if key := batch.Calls[index].key; key != "" {
		return key
	}
	return fmt.Sprintf("%s%d-%d", s.keyPrefix(), batch.Seq, index) // a read that a fork copied
}

// Resumes returns the earlier call whose key and child this call takes over if it starts, or nil.
func (c *Call) Resumes() *Call {
	if c.Earlier != nil && c.Earlier.key != "" && c.Earlier.keyContent() == c.keyContent() {
		return c.Earlier
	}
	return nil
}

// FirstStarted returns when a started call, or the earliest one that it resumes, started.
func (c *Call) FirstStarted() time.Time { return c.keyedAt }

// MayHaveTakenEffect reports whether a started call succeeded, or is a write whose outcome is unknown.
func (c *Call) MayHaveTakenEffect() bool {
	return c.Result.Error == "" || c.Result.Error == host.ActionUnknown && c.Started.Effect == host.EffectWrite && c.Started.Child == ""
}

func (ids *identities) runStarted(cause events.Cause, hasCheckpoint bool) {
	if cause == events.CauseGoal || cause == events.CauseFollowUp {
		ids.writes = nil
	}
	ids.unmatched, ids.sinceCheckpoint = nil, nil
	succeeded := map[string]bool{}
	for _, call := range slices.Backward(ids.writes) {
		call.checkpointed = call.checkpointed && hasCheckpoint
		switch {
		case call.checkpointed || call.Result == nil:
			continue
		case call.MayHaveTakenEffect():
			succeeded[call.content] = true
		case cause == events.CauseRetry && succeeded[call.content]:
			continue // a retry would make this failed attempt again, though a later one succeeded
		}
		ids.unmatched = append(ids.unmatched, call)
	}
	slices.Reverse(ids.unmatched)
}

// requested identifies a new call, and matches it with an earlier run's if it repeats one.
func (ids *identities) requested(call *Call, run *Run) {
	call.content, call.byModel = ContentOf(call.Call), run.modelAskedFor(call.Call)
	i := slices.IndexFunc(ids.unmatched, func(earlier *Call) bool {
		switch {
		case earlier.content != call.content:
			return false
		case call.byModel:
			// A model that has been shown the earlier result, and calls again, means to.
			return earlier.byModel && run.startedOver
		}
		return !earlier.byModel || earlier.ID == call.ID
	})
	if i >= 0 {
		call.Earlier = ids.unmatched[i]
		ids.unmatched = slices.Delete(ids.unmatched, i, i+1)
		ids.sinceCheckpoint = append(ids.sinceCheckpoint, call.Earlier)
	}
}

func (s *State) identifyStarted(batch *Batch, started *events.ActionStarted) {
	ids, call := &s.identities, &batch.Calls[started.Index]
	if call.key = started.Key; call.key == "" {
		// Older logs record no keys. Their calls were sent with this one, and a repeat must be too.
		call.key = fmt.Sprintf("%s-%d-%d", s.Nonce, batch.Seq, started.Index)
	}
	if earlier := call.Resumes(); earlier != nil {
		call.keyedAt = earlier.keyedAt
	} else {
		call.keyedAt = s.UpdatedAt
		if ids.started == nil {
			ids.started = map[string]int{}
		}
		ids.started[call.keyContent()]++
	}
	if call.Earlier != nil {
		ids.writes = slices.DeleteFunc(ids.writes, func(c *Call) bool { return c == call.Earlier })
	}
	if started.Effect != host.EffectRead || started.Child != "" {
		ids.writes, ids.sinceCheckpoint = append(ids.writes, call), append(ids.sinceCheckpoint, call)
	}
}

func (ids *identities) checkpointSaved() {
	for _, call := range ids.sinceCheckpoint {
		call.checkpointed = true
	}
	ids.sinceCheckpoint = nil
}

// forked leaves the copied calls' keys and children to the original.
func (ids *identities) forked() {
	for _, call := range ids.writes {
		call.key = ""
	}
}

// modelAskedFor reports whether a call comes from the run's latest reply, directly or through its code.
func (r *Run) modelAskedFor(call host.Call) bool {
	if step := r.Code(); step != nil {
		started, _ := step.Event.Body.(*events.CodeStarted)
		firstLine, _, _ := strings.Cut(strings.TrimSpace(started.Code), "\n")
		return len(r.lastReply.Calls) > 0 || strings.Contains(r.lastReply.Text, firstLine)
	}
	return slices.ContainsFunc(r.lastReply.Calls, func(asked host.Call) bool {
		return asked.ID == call.ID || asked.Name == call.Name && asked.Arguments == call.Arguments
	})
}
