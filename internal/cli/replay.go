package cli

import (
	"cmp"
	"context"
	"os"
	"reflect"

	"github.com/skein/skein/client"
	"github.com/skein/skein/events"
	"github.com/skein/skein/internal/dialect"
	"github.com/skein/skein/internal/replay"
	"github.com/skein/skein/internal/replay/executor"
	"github.com/skein/skein/internal/sandbox"
	"github.com/skein/skein/orchestrator"
	"github.com/skein/skein/protocol"
)

type replayCmd struct {
	ID           string `arg:"" optional:"" help:"The thread."`
	File         string `placeholder:"FILE" predictor:"file" help:"Replay an exported thread, with no node; - reads stdin."`
	All          bool   `help:"Replay every stored thread, or those that the filters select."`
	Orchestrator string `placeholder:"PATH" predictor:"file" xor:"source" help:"Replay on this Go file or folder, and show what it prints."`
	Version      *int   `placeholder:"N" xor:"source" help:"Replay on this version."`
	To           *int   `placeholder:"SEQ" help:"Print the state at this event, and the request that the model saw."`
	Step         bool   `help:"Walk through the events on a terminal, beside the source."`
	FilterFlags  `group:"With --all"`
}

func (c *replayCmd) validate(a *app) error {
	switch hasCandidate := a.given("orchestrator") || c.Version != nil; {
	case c.ID == "" && c.File == "" && !c.All:
		return usagef("name a thread, or use --all or --file FILE")
	case c.All && (c.ID != "" || c.File != "" || c.To != nil || c.Step):
		return usagef("--all takes no thread, --file, --to or --step")
	case !c.All && !reflect.ValueOf(c.FilterFlags).IsZero():
		return usagef("filters select threads for --all")
	case c.Step && (a.given("json") || !a.out.smart || !isTerminal(os.Stdin)):
		return usagef("--step needs a terminal; --to SEQ prints one event's state")
	case c.To != nil && !c.Step && hasCandidate:
		return usagef("--to prints what was recorded, so it takes no --orchestrator or --version; add --step to walk through a candidate")
	case c.ID != "":
		if err := protocol.CheckID(c.ID); err != nil {
			return usageError{err}
		}
	}
	return nil
}

func (c *replayCmd) Run(ctx context.Context, a *app) error {
	if err := c.validate(a); err != nil {
		return err
	}
	candidate, err := c.candidate(ctx, a)
	if err != nil {
		return err
	}
	pool := sandbox.NewPool(sandbox.Options{})
	defer pool.Close()
	if c.All {
		return c.all(ctx, a, executor.Sandboxed(pool), candidate)
	}
	archive, id, err := c.archive(ctx, a)
	if err != nil {
		return err
	}
	r := &replaying{Replayer: replay.New(archive, executor.Sandboxed(pool)), candidate: candidate}
	thread, err := r.Open(ctx, id)
	if err != nil {
		return err
	}
	if c.To != nil {
		at, err := thread.At(*c.To)
		if err != nil {
			return usageError{err}
		}
		if !c.Step {
			printMoment(a, thread, at)
			return nil
		}
	}
	report, err := r.Thread(ctx, thread, replay.Options{Candidate: candidate, Trace: candidate != nil || c.Step})
	switch {
	case err != nil:
		return err
	case c.Step:
		return r.walk(ctx, a, thread, report, c.To)
	case a.JSON:
		printJSON(a.out, report)
	default:
		r.printRuns(ctx, a.out, thread, report)
		printVerdict(a.out, report)
	}
	if !report.Same {
		return statusFailed
	}
	return nil
}

// candidate returns nil if each run is to be replayed on its own source.
func (c *replayCmd) candidate(ctx context.Context, a *app) (*events.Blob, error) {
	var files map[string]string
	var err error
	switch {
	case a.given("orchestrator"):
		if files, err = readSource(c.Orchestrator); err == nil {
			err = dialect.Check(files)
		}
	case c.Version == nil:
		return nil, nil
	case *c.Version == 0 && c.File != "":
		return new(orchestrator.Builtin()), nil
	default:
		files, _, err = a.source(ctx, *c.Version)
	}
	return new(events.SourceBlob(files)), err
}

func (c *replayCmd) archive(ctx context.Context, a *app) (archive replay.Archive, id string, err error) {
	if c.File == "" {
		s, err := a.connect(ctx)
		if err != nil {
			return nil, "", err
		}
		return nodeArchive{s.Client}, c.ID, nil
	}
	in, name := os.Stdin, "stdin"
	if c.File != "-" {
		if in, err = os.Open(c.File); err != nil {
			return nil, "", usageError{err}
		}
		defer in.Close()
		name = c.File
	}
	select {
	case read := <-inBackground(func() (*replay.File, error) { return replay.Read(name, in) }):
		if read.err != nil {
			return nil, "", read.err
		}
		return read.value, cmp.Or(c.ID, read.value.Thread), nil
	case <-ctx.Done():
		return nil, "", ctx.Err()
	}
}

// nodeArchive reads threads from a node.
type nodeArchive struct{ *client.Client }

func (n nodeArchive) Log(ctx context.Context, thread string) ([]events.Event, error) {
	var log []events.Event
	for event, err := range n.Events(ctx, thread, 0) {
		if err != nil {
			return nil, err
		}
		log = append(log, event)
	}
	return log, nil
}
