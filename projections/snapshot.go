package projections

import (
	"sync"

	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/flatten"
)

var stateCodec = sync.OnceValue(func() flatten.Codec[State] { return flatten.New[State](events.BodyTypes()...) })

// Snapshot returns bytes from which FromSnapshot makes s.Trimmed() again. Only the same build of skein may read them.
func (s *State) Snapshot() []byte { return stateCodec().Encode(s.Trimmed()) }

// FromSnapshot returns the state after a snapshot and the events that follow it. The state keeps parts of data.
func FromSnapshot(data []byte, tail []events.Event) (*State, error) {
	s, err := stateCodec().Decode(data)
	if err != nil {
		return nil, err
	}
	return s.fold(tail)
}

// Trimmed returns the state without what a thread never needs to go on: the steps and requests of a run
// that has ended, and the repaired transcripts, which the next request makes again. It shares memory with s.
func (s *State) Trimmed() *State {
	if s.Run == nil {
		return s
	}
	state, run := *s, *s.Run
	state.Run = &run
	if run.Ended != nil {
		run.Steps, run.Input.History, run.requests = nil, nil, requests{trusted: run.requests.trusted}
	}
	run.requests.conversation = transcript{raw: run.requests.conversation.raw}
	if aside := run.requests.aside; aside != nil {
		run.requests.aside = &transcript{raw: aside.raw}
	}
	return &state
}
