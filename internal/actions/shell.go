package actions

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/skein/skein/events"
	"github.com/skein/skein/host"
	"github.com/skein/skein/internal/actions/process"
	"github.com/skein/skein/internal/actions/workspace"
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
		scope:      shellScope,
		Run: withArguments(func(ctx context.Context, call Invocation, args shellArguments) (Output, error) {
			warn()
			return c.shell(ctx, call, args)
		}),
	}
}

func (c *Catalog) shell(ctx context.Context, call Invocation, args shellArguments) (Output, error) {
	dir := c.absolute(call.Workspace)
	if _, err := workspace.Open(dir, c.hidden, c.sensitive); err != nil {
		return Output{}, err
	}
	cmd, release, err := process.Command(ctx, dir, c.hidden, []string{"/bin/sh", "-c", "--", args.Command})
	if err != nil {
		return Output{}, err
	}
	defer release()
	cmd.Env = append(cmd.Env, c.config.passedVariables()...)
	printed := &spool{dir: c.spoolDir()}
	cmd.Stdout, cmd.Stderr = printed, printed
	err = cmd.Run()
	text, lost := printed.text(ctx, call.memory)
	switch {
	case cmd.ProcessState == nil:
		return Output{}, Errorf(host.ActionFailed, "the shell did not start: %v", err)
	case lost != nil:
		return Output{}, fmt.Errorf("the command ended with %v, but its output could not be kept: %w", cmd.ProcessState, lost)
	case cmd.ProcessState.Success():
		return Output{Text: call.orNotice(text, "[The command succeeded and printed nothing.]")}, nil
	case ctx.Err() != nil:
		return Output{}, errors.New("the command was killed\n" + text)
	}
	return Output{}, errors.New(err.Error() + "\n" + text)
}

// spoolDir prefers the data folder to the system's temporary one, which may be in memory.
func (c *Catalog) spoolDir() string {
	if info, err := os.Stat(c.absolute(c.config.DataDir)); c.config.DataDir != "" && err == nil && info.IsDir() {
		return c.absolute(c.config.DataDir)
	}
	return os.TempDir()
}
