package workspace

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

// localFileSystems change only through this kernel, so inotify reports every change.
var localFileSystems = []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic}

// watcher learns from inotify whether a link may have appeared in some folders.
type watcher struct {
	fd      int
	cleanup runtime.Cleanup
	folders map[int32]string // by watch
	// blind says that a folder could not be watched.
	blind bool
}

func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return &watcher{blind: true}
	}
	w := &watcher{fd: fd, folders: map[int32]string{}}
	w.cleanup = runtime.AddCleanup(w, func(fd int) { _ = unix.Close(fd) }, fd)
	return w
}

// add watches a folder. If it cannot, it gives back all the watches, since other programs need them too.
func (w *watcher) add(dir string) {
	if w.blind {
		return
	}
	var system unix.Statfs_t
	watch, err := unix.InotifyAddWatch(w.fd, dir, unix.IN_CREATE|unix.IN_MOVED_TO|unix.IN_ATTRIB|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
	switch {
	case err == nil && unix.Statfs(dir, &system) == nil && slices.Contains(localFileSystems, uint32(system.Type)):
		w.folders[int32(watch)] = dir
	case os.IsNotExist(err), os.IsPermission(err): // it cannot be read either, and its parent reports when that changes
	default:
		w.cleanup.Stop()
		_ = unix.Close(w.fd)
		w.blind, w.folders = true, nil
	}
}

// changed reports whether a link or a folder may have appeared since the last call.
// The kernel queues an event before the change returns, so none is missed.
func (w *watcher) changed() (changed bool) {
	if w.blind {
		return true
	}
	defer runtime.KeepAlive(w)
	var buffer [4096]byte
	for {
		n, err := unix.Read(w.fd, buffer[:])
		if err != nil {
			return changed || err != syscall.EAGAIN //nolint:errorlint // a system call's errors are not wrapped
		}
		for rest := buffer[:n]; len(rest) > 0; {
			watch, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(rest[12:]))
			if mask&unix.IN_IGNORED != 0 {
				delete(w.folders, watch)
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
