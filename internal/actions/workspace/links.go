package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// clockStep is the coarsest that a file system's times are. A folder that changed
// more recently than that could change again and keep its time.
const clockStep = 2 * time.Second

const (
	// watchFrom is the number of folders from which checking each one's time is too slow for every call.
	watchFrom = 500
	// rescanAfter bounds how long a change that no watch reports, such as a new mount, goes unseen.
	rescanAfter = 5 * time.Minute
)

// LinkIndex finds the symbolic links in workspaces. A scan checks every folder's time, and reads again only those that
// changed. A large workspace is watched, and scanned only after a change. The zero value is ready, and safe for concurrent use.
type LinkIndex struct {
	workspaces sync.Map // a *workspaceLinks by folder
}

// workspaceLinks is the latest scan of one workspace.
type workspaceLinks struct {
	mu      sync.Mutex
	root    fs.FileInfo
	tree    *folderLinks
	paths   []string // of the links, from the workspace
	folders int
	scanned time.Time
	watcher *watcher // nil while the workspace is small
}

// folderLinks is one folder and those below it.
type folderLinks struct {
	info    fs.FileInfo // nil if the listing may not be used again
	links   []string
	folders map[string]*folderLinks
}

func (x *LinkIndex) of(dir string) *workspaceLinks {
	if x == nil {
		return &workspaceLinks{}
	}
	entry, _ := x.workspaces.LoadOrStore(dir, &workspaceLinks{})
	links, _ := entry.(*workspaceLinks)
	return links
}

// under returns the paths, from dir, of the links in it, and perhaps of some that have been removed. It leaves out .git and node_modules.
func (x *LinkIndex) under(dir string) []string {
	w := x.of(dir)
	w.mu.Lock()
	defer w.mu.Unlock()
	root, err := os.Lstat(dir)
	switch {
	case err != nil:
		return nil
	case w.watcher == nil && w.folders >= watchFrom:
		w.watcher, w.tree = newWatcher(), nil // each folder is watched as it is read
	case w.watcher != nil && !w.watcher.changed() && os.SameFile(root, w.root) && time.Since(w.scanned) < rescanAfter:
		return w.paths
	}
	w.root, w.paths, w.folders, w.scanned = root, nil, 0, time.Now()
	w.tree = w.scan(dir, "", w.tree)
	return w.paths
}

// scan visits the folder dir, whose path from the workspace is path.
func (w *workspaceLinks) scan(dir, path string, last *folderLinks) *folderLinks {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() {
		return nil
	}
	w.folders++
	listing := last
	if last == nil || last.info == nil || !os.SameFile(info, last.info) || !info.ModTime().Equal(last.info.ModTime()) {
		if w.watcher != nil {
			w.watcher.add(dir)
		}
		listing = listLinks(dir, info, last)
	}
	for _, name := range listing.links {
		w.paths = append(w.paths, filepath.Join(path, name))
	}
	for name, below := range listing.folders {
		listing.folders[name] = w.scan(filepath.Join(dir, name), filepath.Join(path, name), below)
	}
	return listing
}

// listLinks reads one folder, and keeps what last knows of the folders in it.
func listLinks(dir string, info fs.FileInfo, last *folderLinks) *folderLinks {
	listing := &folderLinks{folders: map[string]*folderLinks{}}
	settled := time.Since(info.ModTime()) > clockStep
	entries, err := os.ReadDir(dir)
	if err == nil && settled {
		listing.info = info
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.Type() == fs.ModeSymlink:
			listing.links = append(listing.links, name)
		case !entry.IsDir() || name == ".git" || name == "node_modules":
		case last != nil:
			listing.folders[name] = last.folders[name]
		default:
			listing.folders[name] = nil
		}
	}
	return listing
}

// linkTarget follows a symbolic link to its end, even if nothing is there yet.
func linkTarget(path string) string {
	const mostLinks = 40
	for range mostLinks {
		path = realPath(path)
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		path = target
	}
	return path
}
