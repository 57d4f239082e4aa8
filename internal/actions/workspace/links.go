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

// LinkIndex finds the symbolic links in workspaces. It checks every folder's time at each
// call, and reads again only those that changed. The zero value is ready, and safe for concurrent use.
type LinkIndex struct {
	trees sync.Map // a *folderLinks by workspace
}

// folderLinks is one folder and those below it. It never changes.
type folderLinks struct {
	info    fs.FileInfo // nil if the listing may not be used again
	links   []string
	folders map[string]*folderLinks
}

// under returns the paths, from dir, of the links in it. It leaves out .git and node_modules.
func (x *LinkIndex) under(dir string) (names []string) {
	if x == nil {
		x = &LinkIndex{}
	}
	last, _ := x.trees.Load(dir)
	tree, _ := last.(*folderLinks)
	x.trees.Store(dir, scanLinks(dir, tree, func(path string) {
		if name, err := filepath.Rel(dir, path); err == nil {
			names = append(names, name)
		}
	}))
	return names
}

func scanLinks(dir string, last *folderLinks, found func(path string)) *folderLinks {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() {
		return nil
	}
	listing := last
	if last == nil || last.info == nil || !os.SameFile(info, last.info) || !info.ModTime().Equal(last.info.ModTime()) {
		listing = listLinks(dir, info, last)
	}
	for _, name := range listing.links {
		found(filepath.Join(dir, name))
	}
	next := &folderLinks{info: listing.info, links: listing.links, folders: make(map[string]*folderLinks, len(listing.folders))}
	for name, below := range listing.folders {
		next.folders[name] = scanLinks(filepath.Join(dir, name), below, found)
	}
	return next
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
