//go:build ci

package actions

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// These need root, Landlock and user namespaces, to try each way in which a shell is confined.

const newFile = "echo new > new && cat new"

func TestShellConfinementAsRoot(t *testing.T) {
	if got := checkConfinement(t, func(*exec.Cmd) {})(newFile); got != "new\n" {
		t.Errorf("a new file beside the data folder: %q", got)
	}
}

func TestShellConfinementAsUser(t *testing.T) {
	const nobody = 65534
	shell := checkConfinement(t, func(node *exec.Cmd) {
		node.Path = "/proc/self/exe" // its own folder is root's
		node.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		must(t, filepath.WalkDir(filepath.Dir(filepath.Dir(node.Dir)), func(path string, _ fs.DirEntry, _ error) error {
			return os.Lchown(path, nobody, nobody)
		}))
	})
	if got := shell(newFile + " && id -u"); got != "new\n65534\n" {
		t.Errorf("a new file beside the data folder: %q", got)
	}
}

// A container's root has no right to mount.
func TestShellConfinementByLandlockAlone(t *testing.T) {
	setpriv, err := exec.LookPath("setpriv")
	must(t, err)
	shell := checkConfinement(t, func(node *exec.Cmd) {
		node.Path, node.Args = setpriv, append([]string{setpriv, "--bounding-set=-sys_admin"}, node.Args...)
	})
	if got := shell(newFile); !strings.Contains(got, "Permission denied") {
		t.Errorf("the mounts seem to be in use: %q", got)
	}
}
