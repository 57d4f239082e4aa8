package natsconf

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrOtherNode says that the data folder belongs to a node of another name or kind.
var ErrOtherNode = errors.New("the data folder is another node's")

// checkIdentity keeps a data folder to the node that first used it. A cluster
// deletes streams that it did not create, and a replica that runs alone diverges from the others.
func checkIdentity(config Config) error {
	name, err := os.ReadFile(memberPath(config.Dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return folderError(config.Dir, err)
	}
	member := err == nil
	switch {
	case member && (config.Cluster == nil || config.Cluster.Name != string(name)):
		return fmt.Errorf("%w: %s belongs to the node %q of a cluster; set that name under [cluster], or choose another folder with --data", ErrOtherNode, config.Dir, name)
	case member || config.Cluster == nil:
		return nil
	}
	if _, err := os.Stat(filepath.Join(config.Dir, storeDir, jetStreamDir, nodeAccount)); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s holds a single node's data, which a cluster would delete; choose another folder with --data, "+
			"and move the data with `skein backup` and `skein restore`", ErrOtherNode, config.Dir)
	}
	return nil
}

// recordIdentity is called once the server has its ports, so that a start that fails binds no folder.
func recordIdentity(config Config) error {
	if config.Cluster == nil {
		return nil
	}
	return writePrivate(memberPath(config.Dir), []byte(config.Cluster.Name))
}

func memberPath(dir string) string { return filepath.Join(dir, storeDir, "member") }
