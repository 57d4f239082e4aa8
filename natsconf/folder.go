package natsconf

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// ErrInUse says that another server has the data folder.
var ErrInUse = errors.New("another node is using it")

// MinSecretBytes is the length of the shortest secret that a cluster may share.
const MinSecretBytes = 16

// storeDir, in the data folder, holds JetStream's files, the lock and a single node's secret.
const storeDir = "nats"

// IsUnused reports that no embedded server has run on a data folder, which need not exist.
func IsUnused(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, storeDir))
	return errors.Is(err, fs.ErrNotExist)
}

// claim makes the data folder, closes it to other users and locks it: two
// servers on one store would corrupt it.
func claim(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Join(dir, storeDir), 0o700); err != nil {
		return nil, err
	}
	// A folder that is sticky, as /tmp is, or somebody else's, as a mounted volume may be,
	// is not ours to close. What this package puts there is private anyway.
	if info, err := os.Stat(dir); err == nil && info.Mode()&fs.ModeSticky == 0 {
		_ = os.Chmod(dir, info.Mode()&^0o077)
	}
	lock := flock.New(filepath.Join(dir, storeDir, "lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = ErrInUse
	}
	return lock, err
}

// secret is what every password is derived from.
type secret []byte

// ownSecret returns a single node's secret, which it makes on first use.
func ownSecret(dir string) (secret, error) {
	path := filepath.Join(dir, storeDir, "secret")
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		data = []byte(rand.Text())
		err = writePrivate(path, data)
	case err == nil && len(data) < MinSecretBytes:
		err = fmt.Errorf("%s is damaged; delete it to get new credentials", path)
	}
	return data, err
}

// password tells nothing of the secret or of another role's password.
func (s secret) password(role Role) string {
	mac := hmac.New(sha256.New, s)
	mac.Write([]byte("skein password of " + role))
	return base32.StdEncoding.EncodeToString(mac.Sum(nil)[:20])
}

// writePrivate replaces a file in one step with one that only its owner can read.
func writePrivate(path string, data []byte) error {
	if info, err := os.Lstat(path); err == nil && info.Mode() == 0o600 {
		if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
			return nil // saves an fsync
		}
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // it only removes a temporary file after another error
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
