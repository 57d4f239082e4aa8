package replay

import (
	"github.com/skein/skein/host"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

// Moment is a thread as it was just after one of its events.
type Moment struct {
	Thread     protocol.Thread `json:"thread"`
	Iterations int             `json:"iterations"`
	Checkpoint string          `json:"checkpoint,omitzero"`
	// Unread holds the messages that no run had been given.
	Unread []host.Message `json:"unread,omitempty"`
	// Request is the run's latest, if it had made one.
	Request *Request `json:"request,omitzero"`
}

// Request is a question to the model as it left the kernel: whole, repaired and marked.
type Request struct {
	Messages []host.Message `json:"messages"`
	Actions  []host.Action  `json:"actions"`
	Aside    bool           `json:"aside,omitzero"`
}

// At returns the thread as of an event.
func (t *Thread) At(seq int) (Moment, error) {
	if seq < 1 || seq > len(t.Log) {
		return Moment{}, protocol.ErrInvalid.Errorf("thread %s has no event %d; its events are 1 to %d", t.ID, seq, len(t.Log))
	}
	if seq == len(t.Log) {
		return t.latest(), nil
	}
	return t.moment(t.stateAt(seq)), nil
}

func (t *Thread) moment(state *projections.State) Moment {
	return Moment{
		Thread: state.Thread(), Iterations: state.Spending.Spent.Iterations, Checkpoint: state.Checkpoint, Unread: state.Inbox,
		Request: t.request(state),
	}
}

func (t *Thread) request(state *projections.State) *Request {
	if state.Run == nil {
		return nil
	}
	request, made := state.Run.Request()
	if !made {
		return nil
	}
	surface := t.surfaces[request.Surface]
	if len(request.Only) > 0 {
		surface = surface.Only(request.Only)
	}
	return &Request{Messages: request.Messages, Actions: surface.List(), Aside: request.Aside}
}
