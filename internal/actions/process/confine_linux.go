package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// execConfined replaces this process with the program, so it returns only on failure. It runs during
// init, and so on one thread, which matters since capabilities are set per thread.
//
// Landlock can only grant a whole tree. Used alone, it must therefore withhold
// each folder above a hidden path, where no file can then be made; and that may
// be /tmp, the home folder or the workspace. So the hidden paths are covered by
// mounts where that is possible. Either way Landlock keeps the program from
// undoing a mount, and from the memory, environment and files of other processes.
func execConfined(hidden, program []string) error {
	path, err := exec.LookPath(program[0])
	if err != nil {
		return err
	}
	dir, err := unix.Getwd()
	if err != nil {
		return err
	}
	if hidden, err = outermost(hidden); err != nil {
		return err
	}
	if ownsMounts() && cover(hidden) == nil {
		hidden = nil
	}
	// The old working folder was opened before the mounts, and would still reach what they hide.
	if err := os.Chdir(dir); err != nil {
		return err
	}
	if err := restrict(hidden); err != nil {
		return fmt.Errorf("hiding the node's files: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	return unix.Exec(path, program, os.Environ())
}

// outermost returns the real paths of those that exist and are not inside another.
func outermost(paths []string) ([]string, error) {
	var found []string
	for _, path := range paths {
		switch resolved, err := filepath.EvalSymlinks(path); {
		case err == nil:
			found = append(found, resolved)
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	slices.Sort(found)
	found = slices.Compact(found)
	return slices.DeleteFunc(slices.Clone(found), func(path string) bool {
		return slices.ContainsFunc(found, func(other string) bool { return strings.HasPrefix(path, other+"/") })
	}), nil
}

// above returns the folders that hold the paths, each before those inside it.
func above(paths []string) []string {
	var folders []string
	for _, path := range paths {
		for path != "/" {
			path = filepath.Dir(path)
			folders = append(folders, path)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// ownsMounts moves to a private mount namespace, so that nothing mounted afterwards shows outside.
func ownsMounts() bool {
	return unix.Unshare(unix.CLONE_NEWNS) == nil && unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") == nil
}

// cover puts an empty folder, or a file that cannot be opened, over each path.
func cover(paths []string) error {
	// A mount point cannot be renamed. Renaming one of these would move the hidden path to a location that is not hidden from the next program.
	for _, folder := range above(paths) {
		if folder != "/" {
			if err := unix.Mount(folder, folder, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
				return err
			}
		}
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case err != nil:
		case info.IsDir():
			err = unix.Mount("skein", path, "tmpfs", unix.MS_RDONLY, "mode=0555")
		default:
			if err = unix.Mount(os.DevNull, path, "", unix.MS_BIND, ""); err == nil {
				err = unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_RDONLY})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// HasLandlock reports whether a program with hidden paths is sure to be kept from them.
func HasLandlock() bool { return landlockVersion() > 0 }

func landlockVersion() int {
	version, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return version
}

// restrict grants all but the hidden paths, whose names can still be listed.
func restrict(hidden []string) error {
	granted, folders := []string{"/"}, above(hidden)
	if len(hidden) > 0 {
		granted = nil
	}
	var files []string
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder) // what cannot be listed is not granted
		for _, entry := range entries {
			switch path := filepath.Join(folder, entry.Name()); {
			case slices.Contains(hidden, path) || slices.Contains(folders, path) || entry.Type()&fs.ModeSymlink != 0:
			case entry.IsDir():
				granted = append(granted, path)
			default:
				files = append(files, path)
			}
		}
	}
	trees := landlock.RWDirs(granted...).IgnoreIfMissing()
	if landlockVersion() > 1 { // asking the first version for this right would turn Landlock off
		trees = trees.WithRefer()
	}
	return landlock.V3.BestEffort().RestrictPaths(trees, landlock.RWFiles(files...).IgnoreIfMissing(), landlock.PathAccess(ll.AccessFSReadDir, "/"))
}

// dropCapabilities leaves root the powers over files, users and ports that
// ordinary commands use. The others would let it look into the node, or bypass the mounts.
func dropCapabilities() error {
	const kept = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
		1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets = [2]unix.CapUserData{{Effective: sets[0].Effective & kept, Permitted: sets[0].Permitted & kept}}
	// Without no_new_privs, exec would give root all of them back.
	return errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), unix.Capset(&header, &sets[0]))
}
