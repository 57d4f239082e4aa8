package orchestratortest

import (
	"bytes"
	"errors"
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/replay/rehearsal"
	"github.com/skein/skein/protocol"
)

// Thread is a thread that has ended, waits or is suspended. A panic or a broken
// rule of the host shows as its Reason and Detail; nothing rescues it.
type Thread struct {
	protocol.Thread
	Events []events.Event
	// Requests are all that reached the model, asides included.
	Requests []Request

	t         testing.TB
	rehearsal *rehearsal.Rehearsal
}

// Play runs a scenario's goal until the thread has settled and no cue is left.
// A wait that no cue ends runs out at once, on a simulated clock.
// It fails the test if the scenario is invalid, or if a cue could not be carried out.
func Play(t testing.TB, loop Loop, scenario Scenario) *Thread {
	t.Helper()
	played, err := rehearsal.Play(t.Context(), loop.loop, scenario)
	if err != nil {
		t.Fatalf("cannot play the scenario: %v", err)
	}
	thread := &Thread{t: t, rehearsal: played}
	thread.refresh()
	if err := errors.Join(played.Missed...); err != nil {
		t.Fatalf("%v\nThe thread is %s. %s", err, thread.Status, thread.Detail)
	}
	return thread
}

// Do sends a signal or decides an approval, and returns once the thread has settled again. It fails the test if the thread cannot take it.
func (th *Thread) Do(input Deed, text string) {
	th.t.Helper()
	th.take(Cue{Do: input, Text: text})
}

// SendEvent is Do for a named event.
func (th *Thread) SendEvent(name, text string) {
	th.t.Helper()
	th.take(Cue{Do: Event, Name: name, Text: text})
}

func (th *Thread) take(cue Cue) {
	th.t.Helper()
	if err := th.rehearsal.Do(th.t.Context(), cue); err != nil {
		th.t.Fatalf("cannot %s: %v", cue.Do, err)
	}
	th.refresh()
}

// Export returns the thread as "skein export" writes one, so that "skein replay --file FILE --step" can walk through it.
// A thread that a Native loop played holds no source: replay it with --orchestrator.
func (th *Thread) Export() []byte {
	th.t.Helper()
	var file bytes.Buffer
	if err := replay.Export(th.t.Context(), &file, &replay.File{Thread: th.ID, Events: th.Events, Blobs: th.rehearsal.Blobs()}, th.ID); err != nil {
		th.t.Fatalf("cannot export the thread: %v", err)
	}
	return file.Bytes()
}

func (th *Thread) refresh() {
	th.Thread, th.Events, th.Requests = th.rehearsal.Thread(), th.rehearsal.Events, th.rehearsal.Requests
}

// Ran returns the calls that started, in order. Those that were refused or denied are not among them.
func (th *Thread) Ran() []host.Call {
	var ran, batch []host.Call
	for _, e := range th.Events {
		switch body := e.Body.(type) {
		case *events.ActionsRequested:
			batch = body.Calls
		case *events.ActionStarted:
			ran = append(ran, batch[body.Index])
		}
	}
	return ran
}
