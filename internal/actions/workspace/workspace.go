// Package workspace reads, searches and changes the text files under one
// folder. It never leaves that folder, and never reaches what is hidden, by
// any link or spelling. It knows nothing of actions or their arguments.
package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

var (
	errOutside = errors.New("it is outside the workspace, or is a link that leads nowhere; use a path inside the workspace")
	errHidden  = errors.New("it belongs to the node, and no action may reach it")
	errSpecial = errors.New("it is a pipe, socket or device, not a file")
	errFolder  = errors.New("it is a folder; list it with list_dir")
	errFile    = errors.New("it is not a folder")
	errChanged = errors.New("it was replaced while it was being opened; try again")
)

// Workspace is one folder, as it is for the length of one call. It is not safe for concurrent use.
type Workspace struct {
	dir    string // with no link in it
	hidden *hiddenSet

	sensitive Sensitive
	// known holds sensitive files by name, and links the symbolic links with sensitive names. Both are filled when first needed.
	known    map[string]fs.FileInfo
	links    []symlink
	knowsAll bool
}

// Open returns the workspace at dir, less the hidden files and folders. All paths are absolute.
func Open(dir string, hidden []string, sensitive Sensitive) (*Workspace, error) {
	w := &Workspace{dir: realPath(dir), hidden: newHiddenSet(hidden), sensitive: sensitive}
	for above := w.dir; ; above = filepath.Dir(above) {
		info, err := os.Stat(above)
		if err == nil && w.hidden.has(info) {
			err = errHidden
		}
		if err != nil {
			return nil, explain("the workspace "+dir, err)
		}
		if above == filepath.Dir(above) {
			return w, nil
		}
	}
}

// realPath follows the links in as much of an absolute path as exists.
func realPath(path string) string {
	rest := ""
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(resolved, rest)
		}
		rest = filepath.Join(filepath.Base(path), rest)
	}
	return filepath.Join(path, rest)
}

// location is a name in an open folder. The name is "." for the workspace itself.
type location struct {
	parent *os.Root
	name   string
	path   string // from the workspace
}

// resolve returns path from the workspace, with links followed.
func (w *Workspace) resolve(path string) (string, error) {
	const longestPath = 4096
	if len(path) > longestPath {
		return "", syscall.ENAMETOOLONG
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(w.dir, path)
	}
	path = realPath(filepath.Clean(path))
	relative, err := filepath.Rel(w.dir, path)
	if err != nil || !filepath.IsLocal(relative) {
		return "", errOutside
	}
	if w.hidden.reserves(path) {
		return "", errHidden
	}
	return relative, nil
}

// locate opens the folder that holds path, and with create makes it first. The
// caller closes it. Links are followed once, at the start; each step after that
// is checked on the open folder itself, so swapping in a link meanwhile gains nothing.
func (w *Workspace) locate(path string, create bool) (location, error) {
	relative, err := w.resolve(path)
	if err != nil {
		return location{}, err
	}
	parent, err := os.OpenRoot(w.dir)
	if err != nil {
		return location{}, err
	}
	names := strings.Split(relative, string(filepath.Separator))
	for _, name := range names[:len(names)-1] {
		next, err := w.openFolder(parent, name)
		if create && errors.Is(err, fs.ErrNotExist) {
			if err = parent.MkdirAll(name, 0o777); err == nil {
				next, err = w.openFolder(parent, name)
			}
		}
		parent.Close()
		if err != nil {
			return location{}, err
		}
		parent = next
	}
	return location{parent: parent, name: names[len(names)-1], path: relative}, nil
}

// stat describes an entry that may be reached.
func (w *Workspace) stat(parent *os.Root, name string) (fs.FileInfo, error) {
	info, err := parent.Lstat(name)
	switch {
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		return nil, errOutside
	case w.hidden.has(info):
		return nil, errHidden
	}
	return info, nil
}

func (w *Workspace) openFolder(parent *os.Root, name string) (*os.Root, error) {
	info, err := w.stat(parent, name)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, errFile
	}
	folder, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := folder.Stat("."); err != nil || !os.SameFile(info, opened) {
		folder.Close()
		return nil, errChanged
	}
	return folder, nil
}

func (w *Workspace) openFile(parent *os.Root, name string) (*os.File, fs.FileInfo, error) {
	info, err := w.stat(parent, name)
	switch {
	case err != nil:
		return nil, nil, err
	case info.IsDir():
		return nil, nil, errFolder
	case !info.Mode().IsRegular():
		return nil, nil, errSpecial
	}
	file, err := parent.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(info, opened) {
		file.Close()
		return nil, nil, errChanged
	}
	return file, info, nil
}

// open opens the file at path, unless that is a harmless name for a sensitive file.
func (w *Workspace) open(path string) (*os.File, fs.FileInfo, location, error) {
	at, err := w.locate(path, false)
	if err != nil {
		return nil, nil, at, err
	}
	defer at.parent.Close()
	file, info, err := w.openFile(at.parent, at.name)
	if err != nil {
		return nil, nil, at, err
	}
	if err := w.checkAlias(path, at, info); err != nil {
		file.Close()
		return nil, nil, at, err
	}
	return file, info, at, nil
}

// explain names the path as the caller wrote it, in place of a system call and a part of it.
func explain(path string, err error) error {
	if err == nil {
		return nil
	}
	var failed *fs.PathError
	if errors.As(err, &failed) {
		err = failed.Err
	}
	return fmt.Errorf("%.300s: %w", path, err)
}
