package cli

import (
	"context"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/skein/skein"
)

// app is what a command runs with.
type app struct {
	Globals
	// out takes results, and log everything else.
	out, log *screen
	// flags names the flags on the command line.
	flags []string
	// typed holds the flags on the command line that choose a node, for the commands that hints suggest.
	typed []string
	// hurry is cancelled by the second signal.
	hurry   context.Context
	session *session
	// reloadsOnHangUp says that SIGHUP does not end the command.
	reloadsOnHangUp atomic.Bool
}

func newApp() *app {
	log := newScreen(os.Stderr, nil)
	return &app{out: newScreen(os.Stdout, log), log: log}
}

func (a *app) noteFlags(parsed *kong.Context) {
	for _, step := range parsed.Path {
		if step.Flag == nil {
			continue
		}
		a.flags = append(a.flags, step.Flag.Name)
		if slices.Contains([]string{"config", "data", "context"}, step.Flag.Name) {
			a.typed = append(a.typed, "--"+step.Flag.Name, step.Flag.Target.String())
		}
	}
	// Someone who types --data means that folder, not the node that a forgotten variable names.
	if a.given("data") && !a.given("context") {
		a.Context = ""
	}
}

func (a *app) given(flag string) bool { return slices.Contains(a.flags, flag) }

// suggest returns a command that can be pasted into a shell, and that reaches the same node as this one.
func (a *app) suggest(command string, args ...string) string {
	words := slices.Clone(a.typed)
	if len(args) > 0 && strings.HasPrefix(args[0], "-") && args[0] != "-" {
		words = slices.Concat(words, []string{"--"}, args)
	} else {
		words = slices.Concat(args, words)
	}
	for i, word := range words {
		words[i] = shellWord(word)
	}
	return strings.Join(append([]string{"skein", command}, words...), " ")
}

func shellWord(word string) string {
	if plain, _ := regexp.MatchString(`^[\w./=:@+-]+$`, word); plain { // the pattern is valid
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// config returns the configuration, with the data folder settled.
func (a *app) config() (skein.Config, error) {
	config, err := skein.LoadConfig(a.Config)
	if err != nil {
		return config, err
	}
	if a.Data != "" {
		config.Data = a.Data
	}
	return config.Resolve()
}

// interruption is why a command's context ends.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return i.signal.String() }

// status is the one that shells give a process which the signal killed.
func (i interruption) status() int { return 128 + int(i.signal) }

// catchSignals returns a context that ends at the first signal. The second ends the process.
func (a *app) catchSignals() context.Context {
	// A closed pipe, as after "| head", must not kill a node that other commands are using.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, interrupt := context.WithCancelCause(context.Background())
	hurry, cutOff := context.WithCancel(context.Background())
	a.hurry = hurry
	next := func() syscall.Signal {
		for {
			if number, _ := (<-signals).(syscall.Signal); number != syscall.SIGHUP || !a.reloadsOnHangUp.Load() {
				return number
			}
		}
	}
	go func() {
		number := next()
		interrupt(interruption{number})
		next()
		cutOff()
		// Time enough for the node to end the processes of its actions, and no more.
		time.Sleep(300 * time.Millisecond)
		os.Exit(interruption{number}.status())
	}()
	return ctx
}
