package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skein/skein/actors"
	"github.com/skein/skein/internal/kernel/policy"
	"github.com/skein/skein/protocol"
)

const (
	// moveTime is how long a command waits for its partition to have an owner again.
	moveTime = 3 * time.Second
	// NATS loses a request or a reply when a route breaks, so every request has a
	// timeout. After waitTime, a command that waits for a thread is sent again.
	answerTime = 10 * time.Second
	waitTime   = 30 * time.Second
	deleteTime = 10 * time.Minute
)

// answer is an owner's reply to a command.
type answer struct {
	Reply actors.Reply    `json:"reply,omitzero"`
	Error *protocol.Error `json:"error,omitzero"`
	// Untouched says that the command has certainly not been acted on.
	Untouched bool `json:"untouched,omitzero"`
	// UnknownAgent names the agent for the lack of which the owner refused a goal.
	UnknownAgent string `json:"unknown_agent,omitzero"`
}

func refusal(err error) answer {
	var unknown policy.UnknownAgent
	errors.As(err, &unknown)
	return answer{Error: protocol.AsError(err), UnknownAgent: unknown.Name}
}

func moving(c actors.Command) answer {
	return answer{Untouched: true, Error: protocol.ErrUnavailable.Errorf("thread %s is moving to another node; ask again", c.Thread)}
}

// forward takes a command to the partition's owner, which may be this node, and follows the partition if it moves.
func (m *peer) forward(partition int, c actors.Command, done actors.Done) {
	if c.Signal != nil {
		signal := *c.Signal
		signal.Key = cmp.Or(signal.Key, protocol.NewID()) // so that it can be repeated
		c.Signal = &signal
	}
	go func() {
		switch a := m.deliver(partition, c); {
		case a.UnknownAgent != "" && m.anyHasAgent(m.ctx, a.UnknownAgent):
			done(actors.Reply{}, actors.ErrAgentPending)
		case a.Error != nil:
			done(actors.Reply{}, a.Error)
		default:
			done(a.Reply, nil)
		}
	}()
}

func (m *peer) deliver(partition int, c actors.Command) answer {
	began := time.Now()
	giveUp := began.Add(moveTime)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		sent := time.Now()
		a := m.send(partition, c)
		if c.Wait && time.Since(sent) > heartbeatEvery { // an owner held the command until now, so restart the timeout
			giveUp = time.Now().Add(moveTime)
		}
		// Do not repeat a decision that may have been applied: the second would be refused.
		repeatable := a.Untouched || c.Op != actors.OpDecide
		abandoned := c.Patience > 0 && time.Since(began) > time.Duration(c.Patience)
		if a.Error == nil || a.Error.Code != protocol.ErrUnavailable || !repeatable || abandoned || time.Now().After(giveUp) {
			return a
		}
		select {
		case <-time.After(pause):
		case <-m.ctx.Done():
			return a
		}
	}
}

// send makes one try.
func (m *peer) send(partition int, c actors.Command) answer {
	v := m.view.Load()
	switch v.Leases[partition].Holder {
	case "":
		return moving(c)
	case m.id:
		answers := make(chan answer, 1)
		m.serve(c, func(a answer) { answers <- a })
		return <-answers
	}
	c.Patience = protocol.Duration(replyTimeout(c))
	ctx, cancel := context.WithTimeout(v.leaseContexts[partition].ctx, time.Duration(c.Patience))
	defer cancel()
	reply, err := m.Conn.RequestWithContext(ctx, commandPrefix+v.Leases[partition].Holder, protocol.Marshal(c))
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return moving(c)
	case errors.Is(err, nats.ErrMaxPayload):
		return refusal(protocol.ErrTooLarge.Errorf("the request is too large to pass to the node that runs thread %s", c.Thread))
	case err != nil:
		return refusal(protocol.ErrUnavailable.Errorf("the node that ran thread %s has gone or does not answer; ask again", c.Thread))
	}
	var a answer
	if err := protocol.Unmarshal(reply.Data, &a); err != nil {
		return refusal(err)
	}
	return a
}

func replyTimeout(c actors.Command) time.Duration {
	switch {
	case c.Op == actors.OpDelete:
		return deleteTime
	case c.Patience > 0:
		return min(time.Duration(c.Patience), waitTime)
	case c.Wait:
		return waitTime
	default:
		return answerTime
	}
}

// serve does not block. Without a valid lease it refuses even a read, which might be out of date.
func (m *peer) serve(c actors.Command, done func(answer)) {
	partition := m.Store.PartitionOf(c.Thread)
	if !m.holdings[partition].Load().valid() || m.Engine.Owned(partition) == nil {
		done(moving(c))
		return
	}
	m.Engine.SendLocal(c, func(reply actors.Reply, err error) {
		if err != nil {
			done(refusal(err))
			return
		}
		done(answer{Reply: reply})
	})
}

func (m *peer) serveCommand(request *nats.Msg) {
	respond := func(a answer) {
		// After any other failure, the sender times out.
		if errors.Is(request.Respond(protocol.Marshal(a)), nats.ErrMaxPayload) {
			_ = request.Respond(protocol.Marshal(refusal(protocol.ErrTooLarge.Errorf("the reply is too large to pass between nodes"))))
		}
	}
	var c actors.Command
	if err := protocol.Unmarshal(request.Data, &c); err != nil {
		respond(refusal(protocol.ErrInvalid.Errorf("the node %s cannot read a command: %v; check that all nodes run the same skein", m.Name, err)))
		return
	}
	m.serve(c, respond)
}
