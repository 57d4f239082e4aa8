package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/cli/lineedit"
	"github.com/skein/skein/internal/text/narration"
	"github.com/skein/skein/protocol"
)

const chatHelp = `Enter    sends. Alt-Enter or Ctrl-J starts a new line, and a paste stays whole
Ctrl-C   stops the agent's turn, or clears the line
Up       brings back a message; Ctrl-R searches them
/retry   carries on after a stop, a failure or a suspension
/new     starts another thread
/exit    leaves, as Ctrl-D does`

// recalledMessages is how many of its last messages, with what followed them, a thread shows when it is picked up.
const recalledMessages = 3

// errLeft means that the person has left the chat.
var errLeft = errors.New("left the chat")

// chat is a conversation between the person at the terminal and one thread at a time.
type chat struct {
	session  *session
	log      *screen
	editor   *lineedit.Editor
	prompter *prompter
	// goal is that of a new thread, but for its text.
	goal client.Goal

	// thread is as it was last seen. It has no id before the first message.
	thread       client.Thread
	progress     *progress
	conversation *conversation
	// draft is a message that was typed and not sent.
	draft string
}

func (c *chat) run(ctx context.Context, thread client.Thread) (err error) {
	c.log.note("Ctrl-C interrupts, Ctrl-D leaves, and /help lists the rest.")
	defer c.farewell()
	if thread.ID != "" {
		err = c.pickUp(ctx, thread)
	}
	for ; !errors.Is(err, errLeft) && !errors.Is(err, io.EOF); err = c.exchange(ctx) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := c.log.failure(); err != nil {
			return err
		}
		if err != nil {
			c.log.line(red.of(err.Error()))
		}
	}
	return nil
}

// show starts to print a thread's events, from those with a seq above after.
func (c *chat) show(id string, after int) {
	c.conversation = &conversation{story: &story{screen: c.log, depth: glance}}
	c.progress = c.session.newProgress(id, after, c.conversation.story)
	c.progress.tell, c.progress.stream = c.conversation.tell, c.conversation.stream
}

func (c *chat) pickUp(ctx context.Context, thread client.Thread) error {
	c.thread = thread
	c.show(thread.ID, 0)
	var messages []int
	for event, err := range c.session.Events(ctx, thread.ID, 0) {
		if err != nil {
			return err
		}
		if signal, isSignal := event.Body.(*events.SignalReceived); isSignal && signal.Signal == protocol.SignalInject {
			messages = append(messages, event.Seq)
		}
	}
	if len(messages) >= recalledMessages {
		c.show(thread.ID, messages[len(messages)-recalledMessages]-1)
		c.log.note("For what came before: %s", c.session.app.suggest("show", thread.ID))
	}
	if err := c.progress.catchUp(ctx, thread.Seq); err != nil {
		return err
	}
	return c.turn(ctx, nil)
}

// exchange reads one message or command, and carries it out.
func (c *chat) exchange(ctx context.Context) (err error) {
	c.log.line()
	text, err := c.readMessage(ctx)
	switch command := strings.TrimSpace(text); {
	case errors.Is(err, errMovedOn):
		c.draft = text
		return c.turn(ctx, nil)
	case errors.Is(err, lineedit.ErrInterrupted):
		return c.turn(ctx, c.stop)
	case err != nil:
		return err
	case command == "":
		return c.turn(ctx, nil)
	case command == "/exit", command == "/quit":
		return errLeft
	case command == "/help":
		c.log.note(chatHelp)
	case command == "/new":
		c.farewell()
		c.thread, c.goal.ID, c.goal.Attachments = client.Thread{}, "", nil
	case command == "/retry":
		return c.carryOn(ctx)
	case command[0] == '/' && !strings.ContainsAny(command[1:], "/. \n"):
		c.log.note("%s is not a command; /help lists them.", oneLine(command, 40))
	default:
		return c.send(ctx, strings.TrimRight(text, " \n"))
	}
	return nil
}

// readMessage returns errMovedOn if the thread moves on meanwhile, as when its sleep ends or someone else writes to it.
// It returns lineedit.ErrInterrupted for Ctrl-C on an empty line while the thread waits.
func (c *chat) readMessage(ctx context.Context) (string, error) {
	seen := c.thread
	ctx, cancel := c.session.while(ctx, seen.ID, func(now client.Thread) bool {
		// A command's own node wakes a thread only when it is waited for.
		overdue := c.session.temporary.Load() && !now.Until.IsZero() && time.Now().After(now.Until)
		return now.Seq == seen.Seq && !overdue
	})
	defer cancel()
	prompt := lineedit.Prompt{Label: c.log.render(cyan.of("> ")), Text: c.draft, Message: true}
	for c.draft = ""; ; {
		text, err := c.editor.Read(ctx, prompt)
		switch prompt.Text = ""; {
		case errors.Is(err, lineedit.ErrTooLong):
			c.log.line(red.of("That paste is over the limit of " + grouped(protocol.MaxGoalBytes) + " bytes. Save it in the workspace, and name the file."))
			prompt.Text = text
		case !errors.Is(err, lineedit.ErrInterrupted), text == "" && seen.Status == client.StatusWaiting:
			return text, err
		case text == "":
			c.log.note("Press Ctrl-D to leave.")
		}
	}
}

func (c *chat) send(ctx context.Context, text string) error {
	printMessage(c.log, text)
	goal := c.goal
	if c.thread.ID == "" {
		goal.ID, goal.Text = cmp.Or(goal.ID, protocol.NewID()), text
		c.show(goal.ID, 0)
	}
	c.conversation.sent = text
	return c.turn(ctx, func(ctx context.Context) (client.Thread, error) {
		if c.thread.ID == "" {
			return c.session.Submit(ctx, goal)
		}
		return c.session.Send(ctx, c.thread.ID, text)
	})
}

func (c *chat) carryOn(ctx context.Context) error {
	id, signal := c.thread.ID, c.session.Resume
	switch {
	case id == "" || c.thread.Status == client.StatusCompleted:
		c.log.note("There is nothing to carry on.")
		return nil
	case c.thread.Status.Final():
		signal = c.session.Retry
	}
	return c.turn(ctx, func(ctx context.Context) (client.Thread, error) { return signal(ctx, id) })
}

// turn sends a request, if there is one, and follows the thread until it has ended or needs nothing from the person.
func (c *chat) turn(ctx context.Context, request func(context.Context) (client.Thread, error)) (err error) {
	if request == nil && c.thread.ID == "" {
		return nil
	}
	for decided, moved := "", true; moved; {
		if err := c.follow(ctx, request, decided); err != nil {
			return err
		}
		request, decided, moved = nil, "", false
		if len(c.thread.Approvals) > 0 {
			decided, err = c.prompter.ask(ctx, c.thread)
			moved = decided != ""
		}
		if errors.Is(err, lineedit.ErrInterrupted) {
			request, moved = c.stop, true
		} else if err != nil {
			return err
		}
		err = nil
	}
	c.sayState()
	return nil
}

func (c *chat) stop(ctx context.Context) (client.Thread, error) {
	return c.session.Stop(ctx, c.progress.id)
}

// follow shows the thread until it settles. Ctrl-C stops the thread, and a second one leaves the chat.
func (c *chat) follow(ctx context.Context, request func(context.Context) (client.Thread, error), decided string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	interrupted := make(chan struct{})
	watched := make(chan struct{})
	defer func() { cancel(nil); <-watched }()
	go func() {
		defer close(watched)
		if c.editor.AwaitInterrupt(ctx) {
			close(interrupted)
			c.log.note("Stopping. Press Ctrl-C again to leave without waiting.")
			if c.editor.AwaitInterrupt(ctx) {
				cancel(errLeft)
			}
		}
	}()

	c.progress.begin = func(ctx context.Context) error {
		if request == nil {
			return nil
		}
		thread, err := request(ctx)
		if err == nil {
			c.thread = thread
		}
		return err
	}
	id := c.progress.id
	thread, err := c.progress.until(ctx, func(ctx context.Context) (client.Thread, error) {
		select {
		case settled := <-inBackground(func() (client.Thread, error) { return c.session.waitPast(ctx, id, decided) }):
			return settled.value, settled.err
		case <-interrupted:
			if thread, err := c.session.Stop(ctx, id); err != nil {
				return thread, err
			}
			return c.session.Wait(ctx, id)
		}
	})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	c.thread = thread
	return nil
}

// sayState says what a settled thread needs, unless it has simply answered.
func (c *chat) sayState() {
	switch thread := c.thread; {
	case thread.Status == client.StatusFailed:
		c.log.line(red.of("The turn failed ("+string(thread.Reason)+"): "), plain.of(oneLine(thread.Detail, 2000)))
		c.log.note("Type /retry to carry on, or a message.")
	case thread.Status == client.StatusStopped:
		c.log.note("Stopped. Type /retry to carry on, or a message.")
	case thread.Status == client.StatusSuspended:
		c.log.note("The thread is suspended. Type /retry to carry on.")
	case len(thread.Approvals) > 0:
		c.log.note("The call still waits. Ask the agent about it, or press Enter to decide.")
	case thread.Question != "":
		c.log.line()
		printQuestion(c.log, thread.Question)
	case thread.Status == client.StatusWaiting && thread.WaitingFor == "":
		c.log.note("A child is suspended. Type /retry to carry on.")
	case thread.WaitingFor == client.WaitMessage:
	case thread.Status == client.StatusWaiting:
		c.log.note("The agent waits %s, and reads messages after that. Ctrl-C stops it.", oneLine(narration.Awaited(thread.Waiting), 400))
	}
}

func (c *chat) farewell() {
	if thread := c.thread; thread.ID != "" {
		c.log.note("%s", dotted("Thread "+thread.ID, spending(thread.Usage.Add(thread.ChildUsage))))
		c.log.printf("To pick it up again:\n  %s", c.session.app.suggest("chat", thread.ID))
	}
}
