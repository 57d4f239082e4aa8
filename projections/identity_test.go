package projections_test

import (
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/protocol"
)

func TestWhichCallsHaveTheSameKey(t *testing.T) {
	key := func(name, arguments string) string {
		return running(t).write(host.Call{ID: arguments, Name: name, Arguments: arguments}, "")
	}
	equal(t, "spelling", key("a", `{"x":"é","y":[1]}`), key("a", `{ "y": [ 1 ], "x": "\u00e9" }`))
	equal(t, "no arguments", key("a", ""), key("a", "{}"))
	equal(t, "another action", key("a", "{}") == key("b", "{}"), false)
	equal(t, "large integers", key("a", `{"id":9007199254740993}`) == key("a", `{"id":9007199254740992}`), false)
}

func TestACallStartedByAnOlderReleaseKeepsItsKey(t *testing.T) {
	th := running(t)
	th.request(host.Call{Name: "charge"})
	th.add(&events.ActionStarted{Effect: host.EffectIdempotent})
	equal(t, "the key", th.Key(th.Run.Batch(), 0), "N-3-0")
}

func TestWhichCallsRepeatAnEarlierRuns(t *testing.T) {
	send := host.Call{Name: "send", Arguments: "{}"}
	asked := func(id string) host.Call { return host.Call{ID: id, Name: send.Name, Arguments: send.Arguments} }
	byLoop := func(th *thread) { th.write(send, "") }
	byModel := func(th *thread) {
		th.turn(nil, asked("first"))
		th.write(asked("first"), "")
	}
	loopAgain := func(*thread) host.Call { return send }
	for name, c := range map[string]struct {
		before  func(*thread)
		cause   events.Cause
		again   func(*thread) host.Call
		repeats bool
	}{
		"the loop, after a retry":     {byLoop, events.CauseRetry, loopAgain, true},
		"the loop, after a follow-up": {byLoop, events.CauseFollowUp, loopAgain, false},
		"the loop, after a new message": {byLoop, events.CauseRetry, func(th *thread) host.Call {
			th.add(&events.SignalReceived{Signal: protocol.SignalInject, Text: "again"}, &events.SignalsChecked{Messages: 1})
			return send
		}, false},
		"the loop, from a checkpoint":         {func(th *thread) { byLoop(th); th.add(&events.CheckpointSaved{State: "x"}) }, events.CauseRetry, loopAgain, false},
		"a rescuer, which gets no checkpoint": {func(th *thread) { byLoop(th); th.add(&events.CheckpointSaved{State: "x"}) }, events.CauseRescue, loopAgain, true},
		"the loop's own code": {byLoop, events.CauseRetry, func(th *thread) host.Call {
			th.add(&events.CodeStarted{Code: `Call("send", nil)`})
			return send
		}, true},
		"the loop, running an old reply again": {byModel, events.CauseRescue, func(*thread) host.Call { return asked("first") }, true},
		"a model that saw the result": {byModel, events.CauseRetry, func(th *thread) host.Call {
			th.turn(th.Run.Input.History, asked("second"))
			return asked("second")
		}, false},
		"a model that was shown only the goal": {byModel, events.CauseRetry, func(th *thread) host.Call {
			th.turn(th.Run.Input.History[:1], asked("second"))
			return asked("second")
		}, true},
	} {
		th := running(t)
		c.before(th)
		th.restart(c.cause)
		equal(t, name, th.request(c.again(th)).Earlier != nil, c.repeats)
	}
}

func TestARetryMatchesTheAttemptThatSucceeded(t *testing.T) {
	th, send := running(t), host.Call{Name: "send"}
	th.write(send, host.ActionFailed)
	key := th.write(send, "")
	th.restart(events.CauseRetry)
	equal(t, "the key", th.NewKey(th.request(send)), key)
}
