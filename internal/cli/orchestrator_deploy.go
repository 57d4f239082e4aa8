package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/client"
)

type deployCmd struct {
	Path   string  `arg:"" predictor:"file" help:"A Go file, or a folder of them and of notes."`
	Note   string  `placeholder:"TEXT" help:"What changed, for the list of versions."`
	Canary percent `placeholder:"10%" help:"Give the version only this share of new runs, until it has proved itself."`
	Parent *int    `placeholder:"N" help:"Deploy only if this version is the active one, whenever the folder was exported."`
	Force  bool    `help:"Skip the gate's runs, though not its type check."`
}

type percent int

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *percent) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(strings.TrimSuffix(string(text), "%"))
	if err != nil || n < 1 || n > 99 {
		return fmt.Errorf("%q is not a share from 1%% to 99%%", text)
	}
	*p = percent(n)
	return nil
}

func (c *deployCmd) Run(ctx context.Context, a *app, o *orchestratorCmd) error {
	files, err := readSource(c.Path)
	if err != nil {
		return err
	}
	origin, err := readOrigin(c.Path)
	if err != nil {
		return err
	}
	s, versions, err := a.versions(ctx, o.Name)
	if err != nil {
		return err
	}
	parent := c.Parent
	if parent == nil && origin != nil {
		if err := c.checkFresh(a, o, origin, versions); err != nil {
			return err
		}
		parent = new(active(versions).Version) // so that someone else's deploy after this check is a conflict too
	}
	deployed, err := s.Deploy(ctx, client.Deploy{Name: o.Name, Files: files, Note: c.Note, Parent: parent, Canary: int(c.Canary), Force: c.Force})
	if err != nil {
		return err
	}
	c.print(a, deployed)
	if deployed.Version == nil {
		return statusFailed
	}
	if origin != nil {
		origin.update(deployed.Version.Version, append(versions.Versions, *deployed.Version))
		if err := origin.write(c.Path); err != nil {
			a.log.note("The next deploy from this folder will need --parent: %v", err)
		}
	}
	return nil
}

// checkFresh refuses to replace a version that whoever exported the folder cannot have seen.
func (c *deployCmd) checkFresh(a *app, o *orchestratorCmd, origin *origin, versions client.Versions) error {
	for _, v := range versions.Versions {
		if v.Version == 0 || !v.Active && v.Canary == 0 || slices.Contains(origin.Seen, v.Source) {
			continue
		}
		return fmt.Errorf("conflict: version %d was deployed after %s was exported, and this deploy would undo it. See what it changed, merge that in, and name the parent:\n  %s\n  %s",
			v.Version, c.Path, a.suggest("orchestrator diff", strconv.Itoa(origin.Version), strconv.Itoa(v.Version)),
			o.suggest(a, "deploy --parent "+strconv.Itoa(active(versions).Version), c.Path))
	}
	return nil
}

func (c *deployCmd) print(a *app, deployed client.Deployed) {
	if a.JSON {
		printJSON(a.out, deployed)
		return
	}
	v := deployed.Version
	if !c.Force || v == nil {
		printGate(a.out, deployed.Report)
	}
	switch {
	case v == nil:
		a.log.printf("Nothing was deployed: the gate refuses the source. Fix it, or deploy it anyway with --force.")
	case v.Canary > 0:
		a.out.printf("Version %d is on trial, with %d%% of new runs.", v.Version, v.Canary)
	default:
		a.out.printf("Version %d is active, in place of version %d.", v.Version, *v.ParentVersion)
	}
}
