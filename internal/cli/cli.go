// Package cli is the command line. A command is a struct in a file of its own,
// with a Run method, and a line in commands. It reaches a node only through
// package client, even one in its own process, and prints only through a screen.
package cli

import (
	"context"
	"os"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
)

type commands struct {
	Demo     demoCmd     `cmd:"" group:"Run goals" help:"Take a tour of a few seconds. It needs no key."`
	Run      runCmd      `cmd:"" group:"Run goals" help:"Run a goal and print the answer."`
	Chat     chatCmd     `cmd:"" group:"Run goals" help:"Talk with an agent in the terminal."`
	Submit   submitCmd   `cmd:"" group:"Run goals" help:"Submit a goal and print its thread's id."`
	Send     sendCmd     `cmd:"" group:"Run goals" help:"Steer a live thread, or follow up on one that has ended."`
	Complete completeCmd `cmd:"" group:"Run goals" help:"Give the late result of a call that a tool answered as pending."`
	Stop     stopCmd     `cmd:"" group:"Run goals" help:"End a thread and cancel its calls in flight."`
	Suspend  suspendCmd  `cmd:"" group:"Run goals" help:"Pause a thread once its calls in flight have finished."`
	Resume   resumeCmd   `cmd:"" group:"Run goals" help:"Carry on a suspended or interrupted thread."`
	Retry    retryCmd    `cmd:"" group:"Run goals" help:"Carry on failed threads, repeating no finished action."`
	Fork     forkCmd     `cmd:"" group:"Run goals" help:"Run a new thread from part of another's history."`

	Approvals approvalsCmd `cmd:"" group:"Approve actions" help:"List the calls that wait for a person."`
	Approve   approveCmd   `cmd:"" group:"Approve actions" help:"Let a call run."`
	Deny      denyCmd      `cmd:"" group:"Approve actions" help:"Refuse a call."`
	Revoke    revokeCmd    `cmd:"" group:"Approve actions" help:"Take actions away from a thread and its children."`

	Threads    threadsCmd    `cmd:"" group:"Inspect" help:"List threads, newest first."`
	Show       showCmd       `cmd:"" group:"Inspect" help:"Show what a thread did, and how it ended."`
	Messages   messagesCmd   `cmd:"" group:"Inspect" help:"Print a thread's conversation."`
	Events     eventsCmd     `cmd:"" group:"Inspect" help:"Print a thread's events."`
	Watch      watchCmd      `cmd:"" group:"Inspect" help:"Follow a thread until it ends, waits or is suspended."`
	Replay     replayCmd     `cmd:"" group:"Inspect" help:"Execute a thread again from its log, calling no model or action."`
	Attachment attachmentCmd `cmd:"" group:"Inspect" help:"Save an image or a PDF of a thread to a file."`
	Export     exportCmd     `cmd:"" group:"Inspect" help:"Print a thread as one file, which replays with no node."`
	Stats      statsCmd      `cmd:"" group:"Inspect" help:"Sum up outcomes, tokens and cost."`
	Schedules  schedulesCmd  `cmd:"" group:"Inspect" help:"List the schedules, with their last and next times."`

	Score        scoreCmd        `cmd:"" group:"Improve" help:"Score a thread's latest answer, from 0 to 1."`
	Orchestrator orchestratorCmd `cmd:"" group:"Improve" help:"List, export, check, deploy and roll back versions of the loop."`
	Eval         evalCmd         `cmd:"" group:"Improve" help:"Compare a candidate with what is in service, on the same cases. It runs no write."`
	Memory       memoryCmd       `cmd:"" group:"Improve" help:"Add, search and delete documents."`
	Improve      improveCmd      `cmd:"" group:"Improve" help:"Run the self-improvement mission on threads that failed or scored low."`

	Init       initCmd       `cmd:"" group:"Operate" help:"Write a starting skein.toml."`
	Doctor     doctorCmd     `cmd:"" group:"Operate" help:"Check the configuration, models, tools and sandbox, and say what to fix."`
	Node       nodeCmd       `cmd:"" group:"Operate" help:"Serve goals until SIGTERM."`
	Reload     reloadCmd     `cmd:"" group:"Operate" help:"Apply a changed skein.toml to the running nodes."`
	Keys       keysCmd       `cmd:"" group:"Operate" help:"Create, list and revoke keys for HTTP, and make tokens for end users."`
	Console    consoleCmd    `cmd:"" group:"Operate" help:"Print a link that opens the web console. Each works once."`
	MCP        mcpCmd        `cmd:"" group:"Operate" name:"mcp" help:"Log in to MCP servers that use OAuth, and out of them."`
	Status     statusCmd     `cmd:"" group:"Operate" help:"Show nodes, partitions and streams."`
	RemoveNode removeNodeCmd `cmd:"" group:"Operate" help:"Take a node that has stopped out of its cluster."`
	Delete     deleteCmd     `cmd:"" group:"Operate" help:"Erase threads. Their ids stay taken."`
	Backup     backupCmd     `cmd:"" group:"Operate" help:"Write all stored data to a file, while the node goes on working."`
	Restore    restoreCmd    `cmd:"" group:"Operate" help:"Fill an empty data folder or cluster from a backup."`
	Completion completionCmd `cmd:"" group:"Operate" help:"Print the script that completes commands in a shell."`
	Version    versionCmd    `cmd:"" group:"Operate" help:"Print this binary's version."`
}

// Globals are the flags of every command.
type Globals struct {
	Config  string `env:"SKEIN_CONFIG"  placeholder:"FILE" predictor:"file" help:"The configuration; skein.toml if there is one."`
	Data    string `env:"SKEIN_DATA"    placeholder:"DIR"  predictor:"dir"  help:"The data folder."`
	Context string `env:"SKEIN_CONTEXT" placeholder:"FILE" predictor:"file" help:"Use the node that this context file names."`
	JSON    bool   `env:"SKEIN_JSON"    help:"Print JSON; a list as JSON Lines."`
}

// Main runs the skein command and returns its exit status.
func Main(args []string) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	return execute("skein", "A durable runtime for LLM agents.", &commands{}, args)
}

// Node runs the daemon alone and returns its exit status.
func Node(args []string) int {
	return execute("skein-node", "Serve goals until SIGTERM.", &nodeCmd{}, args)
}

func execute[Grammar any](name, description string, grammar *Grammar, args []string) int {
	a := newApp()
	parser := kong.Must(grammar, kong.Name(name), kong.Description(description), kong.Embed(&a.Globals),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, FlagsLast: true}),
		kong.KindMapper(reflect.String, kong.MapperFunc(verbatim)))
	if os.Getenv("COMP_LINE") != "" {
		completeLine(parser)
	}
	// An empty variable means none, but kong would try to parse it.
	for _, variable := range os.Environ() {
		if key, value, _ := strings.Cut(variable, "="); value == "" && strings.HasPrefix(key, "SKEIN_") {
			_ = os.Unsetenv(key) // it fails only for a malformed name
		}
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		return a.exit(context.Background(), misuse(err))
	}
	a.noteFlags(parsed)

	ctx := a.catchSignals()
	defer a.close(ctx)
	parsed.BindTo(ctx, (*context.Context)(nil))
	return a.exit(ctx, parsed.Run(a))
}

// verbatim keeps an argument's bytes. Kong's own mapper replaces those that are
// not UTF-8, which would change a path or hide a goal in the wrong encoding.
func verbatim(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	if err == nil {
		target.SetString(token.String())
	}
	return err
}
