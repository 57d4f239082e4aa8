package workspace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

// localFileSystems change only through this kernel, so inotify reports every change.
var localFileSystems = []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic}

// watcher learns from inotify whether a link may have appeared in some folders.
type watcher struct {
	fd      int
	folders map[int32]string // by watch
	// blind says that nothing is watched any more, so any folder may have changed.
	blind bool
}

func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return &watcher{blind: true}
	}
	return &watcher{fd: fd, folders: map[int32]string{}}
}

func (w *watcher) close() {
	if !w.blind {
		_ = unix.Close(w.fd)
		w.blind, w.folders = true, nil
	}
}

// add watches a folder, and reports whether it was not watched before. If it
// cannot, it gives back all the watches, since other programs need them too.
func (w *watcher) add(dir string) (added bool) {
	if w.blind {
		return false
	}
	watch, err := unix.InotifyAddWatch(w.fd, dir, unix.IN_CREATE|unix.IN_MOVED_TO|unix.IN_ATTRIB|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
	_, known := w.folders[int32(watch)]
	switch {
	case err == nil && (known || isLocal(dir)):
		w.folders[int32(watch)] = dir
		return !known
	case os.IsNotExist(err), os.IsPermission(err), errors.Is(err, unix.ENOTDIR): // it cannot be read either, and its parent reports when that changes
	default:
		w.close()
	}
	return false
}

func isLocal(dir string) bool {
	var system unix.Statfs_t
	return unix.Statfs(dir, &system) == nil && slices.Contains(localFileSystems, uint32(system.Type))
}

// changed reports whether a link or a folder may have appeared since the last call.
// The kernel queues an event before the change returns, so none is missed.
func (w *watcher) changed() (changed bool) {
	if w.blind {
		return true
	}
	var buffer [4096]byte
	for {
		n, err := unix.Read(w.fd, buffer[:])
		if err != nil {
			return changed || !errors.Is(err, unix.EAGAIN)
		}
		for rest := buffer[:n]; len(rest) > 0; {
			watch, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(rest[12:]))
			if mask&unix.IN_IGNORED != 0 {
				// The folder is gone. If it was the workspace itself, no parent reports the one that takes its place.
				delete(w.folders, watch)
				changed = true
			} else if !changed {
				name := bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")
				changed = mask&(unix.IN_ISDIR|unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0 || isLink(filepath.Join(w.folders[watch], string(name)))
			}
			rest = rest[end:]
		}
	}
}

func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type() == fs.ModeSymlink
}
