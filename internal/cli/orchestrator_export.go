package cli

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/skein/skein"
	"github.com/skein/skein/client"
	"github.com/skein/skein/protocol"
)

type exportSourceCmd struct {
	Version int    `arg:"" help:"The version's number."`
	Dir     string `arg:"" predictor:"dir" help:"A folder that is new or empty."`
}

// scaffold makes an exported folder a module that builds with no network. Its
// files end in .txt, so that the go command does not build them as part of this module.
//
//go:embed all:scaffold
var scaffold embed.FS

// supportDir holds the files of an exported folder that the author should not edit.
const supportDir = ".skein"

func (c *exportSourceCmd) Run(ctx context.Context, a *app, o *orchestratorCmd) error {
	if entries, err := os.ReadDir(c.Dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and is left as it is; name a new folder", c.Dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	files, versions, err := a.source(ctx, c.Version)
	if err != nil {
		return err
	}
	sources := len(files)
	if err := errors.Join(addFiles(files, scaffold, "scaffold", "."), addFiles(files, skein.HostSource(), "host", supportDir+"/host")); err != nil {
		return err
	}
	if err := writeFiles(c.Dir, files); err != nil {
		return err
	}
	var exported origin
	exported.update(c.Version, versions.Versions)
	if err := exported.write(c.Dir); err != nil {
		return err
	}
	if name := versions.Versions[c.Version].Orchestrator; o.Name == "" && name != protocol.MainOrchestrator {
		o.Name = name
	}
	a.log.printf("Wrote version %d to %s (%s). After editing:\n  %s\n  %s", c.Version, c.Dir, count(sources, "file"),
		o.suggest(a, "check", c.Dir), o.suggest(a, "deploy", c.Dir))
	return nil
}

// addFiles adds the files under from in tree, as if they were under to.
func addFiles(files map[string]string, tree fs.FS, from, to string) error {
	return fs.WalkDir(tree, from, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		files[path.Join(to, strings.TrimSuffix(strings.TrimPrefix(name, from), ".txt"))] = string(data)
		return err
	})
}

// writeFiles goes through an os.Root because the names come from a node.
func writeFiles(dir string, files map[string]string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, text := range files {
		if err := errors.Join(root.MkdirAll(path.Dir(name), 0o777), root.WriteFile(name, []byte(text), 0o666)); err != nil {
			return err
		}
	}
	return nil
}

// origin is what an exported folder remembers, so that deploying it cannot silently undo a newer version.
type origin struct {
	// Version is the one that the folder was exported from, or last deployed as.
	Version int `json:"version"`
	// Seen holds the source of every version that existed then. Numbers would mean nothing on another node.
	Seen []string `json:"seen"`
}

func (o *origin) update(version int, existing []client.Version) {
	o.Version = version
	for _, v := range existing {
		if !slices.Contains(o.Seen, v.Source) {
			o.Seen = append(o.Seen, v.Source)
		}
	}
}

func originPath(dir string) string { return filepath.Join(dir, supportDir, "origin.json") }

func (o *origin) write(dir string) error {
	return renameio.WriteFile(originPath(dir), append(protocol.Marshal(o), '\n'), 0o666)
}

// readOrigin returns nil for a file, or a folder that was not exported.
func readOrigin(dir string) (*origin, error) {
	data, err := os.ReadFile(originPath(dir))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	o, err := protocol.Parse[origin](originPath(dir), data)
	if err != nil {
		return nil, fmt.Errorf("%w; delete the file to deploy over whichever version is active", err)
	}
	return &o, nil
}
