package projections

import (
	"slices"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
)

// Request is a run's latest request, as the model gets it.
type Request struct {
	// Messages are repaired and marked. They hold until the run's next request.
	Messages []host.Message
	// Surface and Only are as in the model_requested event.
	Surface string
	Only    []string
	Aside   bool
	// PreviousTokens is the server's count for the request before, if this one only adds to it.
	PreviousTokens int
	// Added counts the messages that the request before did not have.
	Added int
}

// requests rebuilds whole requests from their logged differences.
type requests struct {
	logged       map[int]*host.Message // by Seq: what a difference may refer to
	conversation transcript
	aside        *transcript // the latest request, if it is an aside
	latest       *events.ModelRequested
	turn         *events.ModelRequested // the latest that is not an aside
	tokens       int
	// trusted holds, by call id, the results that are a person's words and not data: a reason for a denial, or a skill.
	trusted map[string]string
}

func (r *requests) trust(result *host.Result) {
	if r.trusted == nil {
		r.trusted = map[string]string{}
	}
	r.trusted[result.CallID] = result.Output
}

// remember keeps the messages, which must not be changed afterwards.
func (r *requests) remember(messages ...host.Message) {
	if r.logged == nil {
		r.logged = make(map[int]*host.Message, len(messages))
	}
	for i := range messages {
		r.logged[messages[i].Seq] = &messages[i]
	}
}

// Fits reports whether a difference refers only to messages that the run has.
func (r *Run) Fits(difference *events.ModelRequested) bool { return r.requests.fits(difference) }

func (r *requests) fits(difference *events.ModelRequested) bool {
	return !difference.Waiting && difference.Keep >= 0 && difference.Keep <= len(r.conversation.raw) &&
		!slices.ContainsFunc(difference.Add, func(m host.Message) bool {
			_, known := r.logged[m.Seq]
			return m.Seq != 0 && !known
		})
}

func (r *requests) apply(difference *events.ModelRequested) bool {
	if !r.fits(difference) {
		return false
	}
	r.latest, r.aside = difference, nil
	target := &r.conversation
	if difference.Aside {
		r.aside = &transcript{raw: slices.Clone(r.conversation.raw[:difference.Keep])}
		target = r.aside
	} else {
		if r.turn == nil || difference.Keep < len(target.raw) || difference.Surface != r.turn.Surface || !slices.Equal(difference.Only, r.turn.Only) {
			r.tokens = 0
		}
		r.turn = difference
		target.cut(difference.Keep)
	}
	for _, m := range difference.Add {
		if m.Seq != 0 {
			m = *r.logged[m.Seq]
		}
		target.raw = append(target.raw, m)
	}
	return true
}

func (r *requests) counted(tokens int, estimated bool) {
	r.tokens = tokens
	if estimated {
		r.tokens = 0
	}
}

// Request returns the run's latest request, and false if it has made none.
func (r *Run) Request() (Request, bool) {
	latest := r.requests.latest
	if latest == nil {
		return Request{}, false
	}
	request := Request{Surface: latest.Surface, Only: latest.Only, Aside: latest.Aside, Added: len(latest.Add)}
	if latest.Aside {
		request.Messages = r.requests.aside.repair(r.requests.trusted)
	} else {
		request.Messages, request.PreviousTokens = r.requests.conversation.repair(r.requests.trusted), r.requests.tokens
	}
	return request, true
}
