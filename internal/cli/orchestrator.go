package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/client"
	"github.com/skein/skein/protocol"
)

type orchestratorCmd struct {
	Name string `placeholder:"NAME" help:"The orchestrator; main by default."`

	List     listCmd         `cmd:"" help:"List the versions, and how each has done."`
	Log      logCmd          `cmd:"" help:"Print the deploys, rollbacks and resets."`
	Export   exportSourceCmd `cmd:"" help:"Write a version's source into a new folder."`
	Diff     diffCmd         `cmd:"" help:"Compare two versions, or a version and a folder."`
	Check    checkCmd        `cmd:"" help:"Put source through the gate, and deploy nothing."`
	Deploy   deployCmd       `cmd:"" help:"Make source the next version, if it passes the gate."`
	Rollback rollbackCmd     `cmd:"" help:"Withdraw the canary, or else make the active version's parent active."`
	Reset    resetCmd        `cmd:"" help:"Make version 0 active."`
}

// Validate implements kong's hook.
func (o *orchestratorCmd) Validate() error { return protocol.CheckOrchestrator(o.Name) }

// suggest returns a command about the same orchestrator.
func (o *orchestratorCmd) suggest(a *app, command string, args ...string) string {
	return a.suggest("orchestrator "+command+suffix(" --name ", o.Name), args...)
}

func (a *app) versions(ctx context.Context, name string) (*session, client.Versions, error) {
	s, err := a.connect(ctx)
	if err != nil {
		return nil, client.Versions{}, err
	}
	versions, err := s.Orchestrator(name).Versions(ctx)
	return s, versions, err
}

// source returns the files of the version of that number, and the versions of every orchestrator.
func (a *app) source(ctx context.Context, number int) (map[string]string, client.Versions, error) {
	s, err := a.connect(ctx)
	if err != nil {
		return nil, client.Versions{}, err
	}
	versions, err := s.AllVersions(ctx)
	if err != nil {
		return nil, versions, err
	}
	if number < 0 || number >= len(versions.Versions) {
		return nil, versions, fmt.Errorf("there is no version %d; `%s` shows them", number, a.suggest("orchestrator list"))
	}
	files, err := s.Source(ctx, versions.Versions[number])
	return files, versions, err
}

func active(versions client.Versions) client.Version {
	for _, version := range versions.Versions {
		if version.Active {
			return version
		}
	}
	return client.Version{}
}

type listCmd struct{}

func (*listCmd) Run(ctx context.Context, a *app, o *orchestratorCmd) error {
	_, versions, err := a.versions(ctx, o.Name)
	if err != nil {
		return err
	}
	err = listing[client.Version]{
		header: []string{"VERSION", "STATE", "PARENT", "CREATED", "RUNS", "FAILURES", "SCORE", "TOKENS", "COST", "NOTE"},
		row:    versionRow,
	}.print(a, all(versions.Versions))
	if err != nil || a.JSON {
		return err
	}
	for _, v := range versions.Versions {
		for _, comparison := range v.Trial {
			a.log.printf("Version %d for %s", v.Version, comparison)
		}
	}
	if len(versions.Names) > 1 {
		a.log.note("This is %s. --name takes any of: %s.", versions.Versions[0].Orchestrator, strings.Join(versions.Names, ", "))
	}
	return nil
}

func versionRow(v client.Version) []span {
	parent, created := "-", "built in"
	if v.ParentVersion != nil {
		parent, created = strconv.Itoa(*v.ParentVersion), moment(v.CreatedAt)
	}
	row := cells(strconv.Itoa(v.Version), "-", parent, created, strconv.Itoa(v.Runs), strconv.Itoa(v.Failures),
		v.Score.String(), tokens(v.Usage), cmp.Or(dollars(v.Usage), "-"), dotted(suffix("by ", v.By), suffix("from thread ", v.SourceThreadID), v.Note))
	switch {
	case v.Canary > 0:
		row[1] = yellow.of(fmt.Sprintf("canary %d%%", v.Canary))
	case v.Active:
		row[1] = green.of("active")
	case v.RolledBack:
		row[1] = red.of("rolled back")
	}
	return row
}

type logCmd struct{}

func (*logCmd) Run(ctx context.Context, a *app, o *orchestratorCmd) error {
	_, versions, err := a.versions(ctx, o.Name)
	if err != nil {
		return err
	}
	return listing[jsontext.Value]{
		item: func(event jsontext.Value) { printEvent(a.out, event) },
		none: "Nothing has been deployed.",
	}.print(a, all(versions.Log))
}

type rollbackCmd struct {
	Version *int `arg:"" optional:"" help:"Roll back only if this version is the one in service."`
}

func (c *rollbackCmd) Run(ctx context.Context, a *app, o *orchestratorCmd) error {
	return o.activate(ctx, a, func(loop client.Orchestrator) (client.Versions, error) {
		if c.Version == nil {
			return loop.Rollback(ctx)
		}
		return loop.RollbackFrom(ctx, *c.Version)
	})
}

type resetCmd struct{}

func (*resetCmd) Run(ctx context.Context, a *app, o *orchestratorCmd) error {
	return o.activate(ctx, a, func(loop client.Orchestrator) (client.Versions, error) { return loop.Reset(ctx) })
}

func (o *orchestratorCmd) activate(ctx context.Context, a *app, change func(client.Orchestrator) (client.Versions, error)) error {
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	versions, err := change(s.Orchestrator(o.Name))
	switch {
	case err != nil:
		return err
	case a.JSON:
		printJSON(a.out, active(versions))
	default:
		a.out.printf("Version %d is active.", active(versions).Version)
	}
	return nil
}
