package cli

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/skein/skein/client"
	"github.com/skein/skein/internal/cli/lineedit"
	"github.com/skein/skein/protocol"
)

// chatLabel is the key of the label that holds the name of the user who started a chat.
const chatLabel = "chat"

type chatCmd struct {
	Thread   string `arg:"" optional:"" help:"A thread to pick up. By default the first message starts one."`
	Continue bool   `short:"c" help:"Pick up the chat that you started last."`
	GoalOptions
}

func (c *chatCmd) Run(ctx context.Context, a *app) error {
	goal, err := c.check(a)
	if err != nil {
		return err
	}
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	thread, err := c.find(ctx, s)
	if err != nil {
		return err
	}
	editor, err := lineedit.Open(os.Stdin, a.log.file, protocol.MaxGoalBytes)
	if err != nil {
		return err
	}
	defer editor.Close()
	a.log.raw.Store(true)
	defer a.log.raw.Store(false)
	return (&chat{session: s, log: a.log, editor: editor, prompter: &prompter{session: s, editor: editor}, goal: goal}).run(ctx, thread)
}

// check returns the goal of a new thread, whose text is yet to be typed.
func (c *chatCmd) check(a *app) (client.Goal, error) {
	shapesGoal := slices.IndexFunc(a.flags, func(flag string) bool {
		return !slices.Contains([]string{"config", "data", "context", "json", "continue"}, flag)
	})
	switch {
	case c.Thread != "" && c.Continue:
		return client.Goal{}, usagef("give either a thread or --continue")
	case c.Thread != "" && protocol.CheckID(c.Thread) != nil:
		return client.Goal{}, usagef("%.60q is not a thread's id; to start a chat, run `skein chat` and type your message there", c.Thread)
	case (c.Thread != "" || c.Continue) && shapesGoal >= 0:
		return client.Goal{}, usagef("--%s is for a new thread; one that is picked up keeps what it started with", a.flags[shapesGoal])
	case !isTerminal(os.Stdin) || !a.out.smart || !a.log.smart:
		return client.Goal{}, usagef("chat needs a terminal that can move its cursor; in a script or a pipe, use `skein run` and `skein send`")
	}
	labels := labels{chatLabel: userName()}
	maps.Copy(labels, c.Label)
	c.Label = labels
	return c.goal(a, "The first message.")
}

// find returns the thread to pick up, which has no id if there is none.
func (c *chatCmd) find(ctx context.Context, s *session) (client.Thread, error) {
	if !c.Continue && c.Thread == "" {
		return client.Thread{}, nil
	}
	if c.Continue {
		for thread, err := range s.Threads(ctx, client.Filter{Labels: map[string]string{chatLabel: userName()}}) {
			if err != nil {
				return thread, err
			}
			if thread.Parent == "" { // children have their parent's labels
				c.Thread = thread.ID
				break
			}
		}
	}
	if c.Thread == "" {
		return client.Thread{}, usagef("%s has no chat to continue; start one with `skein chat`", userName())
	}
	return s.Thread(ctx, c.Thread)
}
