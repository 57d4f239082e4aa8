package skein

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/skein/skein/internal/config"
)

// Why Start may find a data folder taken.
var (
	// ErrLocked means that another node has the data folder.
	ErrLocked = errors.New("another node is running on the data folder")
	// ErrLockedTemporarily comes with ErrLocked if the other is a Temporary one.
	ErrLockedTemporarily = errors.New("it will stop when its command ends")
)

// lockData takes the data folder. A lasting node takes a second lock first, so
// that it can tell another like itself from a command's node.
func lockData(dir string, temporary bool) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, errDataFolder(dir, err)
	}
	lasting, node := flock.New(filepath.Join(dir, "lasting.lock")), flock.New(filepath.Join(dir, "node.lock"))
	unlock = func() { _, _ = lasting.Unlock(), node.Unlock() } // the system drops them at exit anyway
	locks := []*flock.Flock{lasting, node}
	if temporary {
		locks = locks[1:]
	}
	for i, lock := range locks {
		switch held, err := lock.TryLock(); {
		case err != nil:
			unlock()
			return nil, errDataFolder(dir, err)
		case !held && (i > 0 || temporary && heldByCommand(node)):
			unlock()
			return nil, fmt.Errorf("%w %s; %w", ErrLocked, dir, ErrLockedTemporarily)
		case !held:
			return nil, fmt.Errorf("%w %s", ErrLocked, dir)
		}
	}
	if err := os.WriteFile(node.Path(), []byte(strconv.FormatBool(temporary)), 0o600); err != nil {
		unlock()
		return nil, errDataFolder(dir, err)
	}
	return unlock, nil
}

// heldByCommand reads what the holder wrote in the lock's file, which is right by the time that it serves.
func heldByCommand(node *flock.Flock) bool {
	mark, _ := os.ReadFile(node.Path()) // with no mark, the holder does not serve yet
	return string(mark) == "true"
}

func errDataFolder(dir string, cause error) error {
	return startError(fmt.Errorf("cannot write to the data folder %s: %w; choose another with --data", dir, cause))
}

// startError marks a fault in the configuration that shows only when the node starts.
func startError(err error) error { return config.Invalid(err) }
