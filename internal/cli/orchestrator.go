package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skein/skein/client"
)

type orchestratorCmd struct {
	List     listCmd         `cmd:"" help:"List the versions, and how each has done."`
	Log      logCmd          `cmd:"" help:"Print the deploys, rollbacks and resets."`
	Export   exportSourceCmd `cmd:"" help:"Write a version's source into a new folder."`
	Diff     diffCmd         `cmd:"" help:"Compare two versions, or a version and a folder."`
	Check    checkCmd        `cmd:"" help:"Put source through the gate, and deploy nothing."`
	Deploy   deployCmd       `cmd:"" help:"Make source the next version, if it passes the gate."`
	Rollback rollbackCmd     `cmd:"" help:"Make the active version's parent active."`
	Reset    resetCmd        `cmd:"" help:"Make version 0 active."`
}

func (a *app) versions(ctx context.Context) (*session, client.Versions, error) {
	s, err := a.connect(ctx)
	if err != nil {
		return nil, client.Versions{}, err
	}
	versions, err := s.Versions(ctx)
	return s, versions, err
}

// source returns the files of the version of that number.
func (a *app) source(ctx context.Context, number int) (map[string]string, client.Versions, error) {
	s, versions, err := a.versions(ctx)
	if err != nil {
		return nil, versions, err
	}
	i := slices.IndexFunc(versions.Versions, func(v client.Version) bool { return v.Version == number })
	if i < 0 {
		return nil, versions, fmt.Errorf("there is no version %d; `%s` shows them", number, a.suggest("orchestrator list"))
	}
	files, err := s.Source(ctx, versions.Versions[i])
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

func (*listCmd) Run(ctx context.Context, a *app) error {
	_, versions, err := a.versions(ctx)
	if err != nil {
		return err
	}
	return listing[client.Version]{
		header: []string{"VERSION", "STATE", "PARENT", "CREATED", "RUNS", "FAILURES", "TOKENS", "COST", "NOTE"},
		row:    versionRow,
	}.print(a, all(versions.Versions))
}

func versionRow(v client.Version) []span {
	parent, created := "-", "built in"
	if v.ParentVersion != nil {
		parent, created = strconv.Itoa(*v.ParentVersion), moment(v.CreatedAt)
	}
	row := cells(strconv.Itoa(v.Version), "-", parent, created, strconv.Itoa(v.Runs), strconv.Itoa(v.Failures),
		tokens(v.Usage), cmp.Or(dollars(v.Usage), "-"), dotted(suffix("from thread ", v.SourceThreadID), v.Note))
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

func (*logCmd) Run(ctx context.Context, a *app) error {
	_, versions, err := a.versions(ctx)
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

func (c *rollbackCmd) Run(ctx context.Context, a *app) error {
	if c.Version == nil {
		return a.activate(ctx, func(admin *client.Client) (client.Versions, error) { return admin.Rollback(ctx) })
	}
	return a.activate(ctx, func(admin *client.Client) (client.Versions, error) {
		return admin.RollbackFrom(ctx, *c.Version)
	})
}

type resetCmd struct{}

func (*resetCmd) Run(ctx context.Context, a *app) error {
	return a.activate(ctx, func(admin *client.Client) (client.Versions, error) { return admin.Reset(ctx) })
}

func (a *app) activate(ctx context.Context, change func(*client.Client) (client.Versions, error)) error {
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	versions, err := change(s.Client)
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
