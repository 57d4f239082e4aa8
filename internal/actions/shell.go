package actions

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions/process"
	"github.com/skein/skein/internal/actions/workspace"
	"github.com/skein/skein/protocol"
)

type shellArguments struct {
	Command string `json:"command"`
}

func (c *Catalog) shellAction() Definition {
	warn := sync.OnceFunc(func() {
		if !process.HasLandlock() {
			c.config.Logger.Warn("this system has no Landlock, so shell commands may read the data folder and the node's environment; deny shell unless each command is reviewed")
		}
	})
	return Definition{
		Action: host.Action{
			Name:        "shell",
			Description: "Run a command with /bin/sh in the workspace, and get what it prints. It has no input, and what it leaves in the background is killed.",
			Parameters:  `{"type":"object","properties":{"command":{"type":"string","minLength":1,"maxLength":100000}},"required":["command"],"additionalProperties":false}`,
		},
		Permission: events.Ask,
		Run: withArguments(func(ctx context.Context, call Invocation, args shellArguments) (Output, error) {
			warn()
			return c.shell(ctx, call, args)
		}),
	}
}

func (c *Catalog) shell(ctx context.Context, call Invocation, args shellArguments) (Output, error) {
	dir := c.absolute(call.Workspace)
	if _, err := workspace.Open(dir, c.hidden); err != nil {
		return Output{}, err
	}
	cmd, release, err := process.Command(ctx, dir, c.hidden, []string{"/bin/sh", "-c", "--", args.Command})
	if err != nil {
		return Output{}, err
	}
	defer release()
	printed := &head{room: protocol.MaxOutputBytes + 1} // one byte more, so that sanitising notes the cut
	cmd.Stdout, cmd.Stderr = printed, printed
	err = cmd.Run()
	switch {
	case cmd.ProcessState == nil:
		return Output{}, Errorf(host.ActionFailed, "the shell did not start: %v", err)
	case cmd.ProcessState.Success():
		return Output{Text: cmp.Or(printed.text.String(), "[The command succeeded and printed nothing.]")}, nil
	case ctx.Err() != nil:
		return Output{}, fmt.Errorf("the command was killed\n%s", &printed.text)
	}
	return Output{}, fmt.Errorf("%w\n%s", err, &printed.text)
}

// head keeps the start of what is written to it.
type head struct {
	text strings.Builder
	room int
}

func (h *head) Write(data []byte) (int, error) {
	h.text.Write(data[:min(len(data), h.room-h.text.Len())])
	return len(data), nil
}
