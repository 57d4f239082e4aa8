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
	// watchFor is how long a workspace is watched before the watches are closed, and set up again by the next call. That frees
	// those of a workspace that is no longer used, and bounds how long a change that no watch reports, such as a new mount, goes unseen.
	watchFor = 5 * time.Minute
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
	scans   int
	watcher *watcher // nil while the workspace is small or unused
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
		w.watcher = newWatcher()
		time.AfterFunc(watchFor, w.unwatch)
	case w.watcher != nil && !w.watcher.changed() && os.SameFile(root, w.root):
		return w.paths
	}
	w.root, w.paths, w.folders, w.scans = root, nil, 0, w.scans+1
	w.tree = w.scan(dir, "", w.tree)
	return w.paths
}

func (w *workspaceLinks) unwatch() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watcher.close()
	w.watcher = nil
}

// scan visits the folder dir, whose path from the workspace is path.
func (w *workspaceLinks) scan(dir, path string, last *folderLinks) *folderLinks {
	// The watch comes first, so that it reports any change that the scan misses. Only it can tell a folder from
	// an earlier one with the same inode and time, as after unpacking an archive again.
	newlyWatched := w.watcher != nil && w.watcher.add(dir)
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() {
		return nil
	}
	w.folders++
	listing := last
	if newlyWatched || last == nil || last.info == nil || !os.SameFile(info, last.info) || !info.ModTime().Equal(last.info.ModTime()) {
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
