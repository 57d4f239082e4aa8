package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// hiddenSet knows files by identity, since many paths can name one: through
// links, or in another case or Unicode form where the file system folds those.
type hiddenSet struct {
	paths   []string
	found   []fs.FileInfo
	missing []string
	// linked holds the hidden files that have a second name, by inode. It is filled when first needed.
	linked map[uint64][]fs.FileInfo
}

func newHiddenSet(paths []string) *hiddenSet {
	h := &hiddenSet{}
	for _, path := range paths {
		path = realPath(path)
		if info, err := os.Stat(path); err == nil {
			h.paths, h.found = append(h.paths, path), append(h.found, info)
		} else {
			h.missing = append(h.missing, strings.ToLower(path)+"/")
		}
	}
	return h
}

// reserves reports whether path is, or is under, something hidden that does not exist yet.
func (h *hiddenSet) reserves(path string) bool {
	path = strings.ToLower(path) + "/"
	return slices.ContainsFunc(h.missing, func(missing string) bool { return strings.HasPrefix(path, missing) })
}

// has reports whether info is hidden itself, or is a hard link to a file in a hidden folder.
func (h *hiddenSet) has(info fs.FileInfo) bool {
	same := func(other fs.FileInfo) bool { return os.SameFile(info, other) }
	if slices.ContainsFunc(h.found, same) {
		return true
	}
	inode, linked := hardLinked(info)
	if linked && h.linked == nil {
		h.findLinked()
	}
	return linked && slices.ContainsFunc(h.linked[inode], same)
}

func (h *hiddenSet) findLinked() {
	h.linked = map[uint64][]fs.FileInfo{}
	for _, path := range h.paths {
		// The node writes here meanwhile, so entries may vanish; the walk goes on without them.
		_ = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
			if err == nil {
				if inode, linked := hardLinked(info); linked {
					h.linked[inode] = append(h.linked[inode], info)
				}
			}
			return nil
		})
	}
}

func hardLinked(info fs.FileInfo) (inode uint64, linked bool) {
	stat := info.Sys().(*syscall.Stat_t)
	return stat.Ino, info.Mode().IsRegular() && stat.Nlink > 1
}
