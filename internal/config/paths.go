package config

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/skein/skein/protocol"
)

// absolutePath reads path as relative to dir, or to the home folder if it starts with "~/". It leaves "" as it is.
func absolutePath(dir, path string) (string, error) {
	switch {
	case path == "":
		return "", nil
	case path == "~" || strings.HasPrefix(path, "~/"):
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot find %s: %w", path, err)
		}
		return filepath.Join(home, path[1:]), nil
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	}
	return filepath.Abs(filepath.Join(dir, path))
}

type pathKind string

const (
	aFile   pathKind = "file"
	aFolder pathKind = "folder"
)

// locate makes the path under key absolute, if it is set, and checks that it leads to the right kind of thing.
func (c *Config) locate(key keyPath, path *string, want pathKind) (err error) {
	if *path, err = absolutePath(c.Dir, *path); err != nil || *path == "" {
		return c.source.at(key, err)
	}
	switch info, err := os.Stat(*path); {
	case os.IsNotExist(err):
		return c.source.errorf(key, "%s: there is no %s %q; paths are relative to %s", key, want, *path, c.Dir)
	case err == nil && info.IsDir() != (want == aFolder):
		return c.source.errorf(key, "%s: %q is not a %s", key, *path, want)
	default:
		return c.source.at(key, err)
	}
}

// defaultData gives each project a folder of its own, so that a command never
// finds a node that serves another project's workspace.
func (c *Config) defaultData() (string, error) {
	state, err := stateFolder()
	if err != nil {
		return "", fmt.Errorf("there is no default data folder (%w); name one with --data", err)
	}
	project, err := filepath.EvalSymlinks(c.Dir)
	if err != nil {
		return "", err
	}
	hash := sha256.Sum256([]byte(project))
	name := fmt.Sprintf("%s-%x", protocol.Cut(strings.TrimLeft(filepath.Base(project), "/."), 64), hash[:6])
	if c.Cluster != nil {
		name += "-" + c.Cluster.Name // nodes on one machine may keep their files side by side
	}
	return filepath.Join(state, "skein", name), nil
}

func stateFolder() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	if runtime.GOOS == "darwin" {
		return os.UserConfigDir()
	}
	return absolutePath("", "~/.local/state")
}
