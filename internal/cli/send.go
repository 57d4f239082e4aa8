package cli

import (
	"context"
	"errors"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/text/narration"
	"github.com/skein/skein/protocol"
)

type sendCmd struct {
	ThreadArg
	AttachFlag
	Text  string  `arg:"" optional:"" help:"The message; - reads it from stdin."`
	Event *string `placeholder:"NAME" help:"Send an event of this name, whose text may be empty, instead of a message."`
}

func (c *sendCmd) Run(ctx context.Context, a *app) error {
	text, err := a.text(ctx, c.Text)
	if err != nil {
		return err
	}
	signal := client.Signal{ID: c.ID, Signal: protocol.SignalInject, Text: text}
	if signal.Attachments, err = c.attachments(); err != nil {
		return err
	}
	if c.Event != nil {
		signal.Signal, signal.Name = protocol.SignalEvent, *c.Event
	}
	if err := signal.Validate(); err != nil {
		return usageError{err}
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	before, err := s.Thread(ctx, c.ID)
	if err != nil {
		return err
	}
	thread, err := s.Signal(ctx, signal)
	if err != nil {
		return err
	}
	// If the thread is running on another command's node, that command is already waiting for it.
	unattended := s.hosts() || s.temporary.Load() && before.Status != client.StatusRunning
	asleep := thread.Settled() && thread.Status == before.Status
	if c.Event == nil && len(before.Approvals) > 0 {
		// The model replies, and the call goes on waiting, which is no failure of this command.
		if err := s.await(ctx, c.ID, before.Seq); !errors.Is(err, statusPending) {
			return err
		}
		return nil
	}
	switch {
	case c.Event == nil && (before.Status.Final() || before.Question != ""), unattended && !asleep:
		return s.await(ctx, c.ID, before.Seq)
	case c.Event == nil && thread.Status == client.StatusWaiting && thread.WaitingFor != "":
		a.acknowledge(thread, "Sent to thread %s, which waits %s. The model gets it after that.", c.ID, narration.Awaited(thread.Waiting))
	case c.Event == nil:
		a.acknowledge(thread, "Sent to thread %s, which is %s. The model gets it before its next turn.", c.ID, thread.Status)
	case before.Event == *c.Event:
		a.acknowledge(thread, "Sent to thread %s, which was waiting for it.", c.ID)
	default:
		a.acknowledge(thread, "Sent to thread %s, which is %s. The event is kept until the thread waits for it.", c.ID, thread.Status)
	}
	return nil
}
