// Package datalock lets one process at a time use a data folder, and tells others which one does.
package datalock

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/skein/skein/internal/config"
	"github.com/skein/skein/protocol"
)

// Why Take may find a data folder taken.
var (
	// ErrLocked means that another node has the data folder.
	ErrLocked = errors.New("another node is running on the data folder")
	// ErrLockedTemporarily comes with ErrLocked if the holder is a temporary node.
	ErrLockedTemporarily = errors.New("it will stop when its command ends")
)

// Take locks the data folder. A long-running node first takes a second lock, so
// that it can tell another like itself from a command's temporary node.
func Take(dir string, temporary bool) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, errDataFolder(dir, err)
	}
	lasting, node := flock.New(filepath.Join(dir, "lasting.lock")), flock.New(lockPath(dir))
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
		case !held && (i > 0 || temporary && ReadHolder(dir).Temporary):
			unlock()
			return nil, fmt.Errorf("%w %s; %w", ErrLocked, dir, ErrLockedTemporarily)
		case !held:
			return nil, fmt.Errorf("%w %s", ErrLocked, dir)
		}
	}
	if err := os.WriteFile(node.Path(), protocol.Marshal(Holder{os.Getpid(), temporary}), 0o600); err != nil {
		unlock()
		return nil, errDataFolder(dir, err)
	}
	return unlock, nil
}

func lockPath(dir string) string { return filepath.Join(dir, "node.lock") }

// Holder is the process that last took a data folder.
type Holder struct {
	PID       int  `json:"pid"`
	Temporary bool `json:"temporary"`
}

// ReadHolder reads what the holder wrote in the lock's file. It is right by the time that the holder serves.
func ReadHolder(dir string) (holder Holder) {
	text, _ := os.ReadFile(lockPath(dir))
	_ = protocol.Unmarshal(text, &holder) // if it has written nothing yet, the holder is unknown
	return holder
}

func errDataFolder(dir string, cause error) error {
	return config.Invalid(fmt.Errorf("cannot write to the data folder %s: %w; choose another with --data", dir, cause))
}
