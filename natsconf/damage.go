package natsconf

import (
	"context"
	"crypto/rand"
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/protocol"
)

// replicaFiles is the folder that holds a cluster node's replicas. Its methods find
// damaged files and set them aside, so that the server copies their data from the other nodes.
type replicaFiles string

// The entries of that folder.
const (
	jetStreamDir = "jetstream"
	// inventoryFile lists the files as a clean stop left them.
	inventoryFile = "inventory.json"
	// damagedDir holds what was set aside, until the replicas are current again.
	damagedDir = "damaged"
	// rebuildingFile exists from when a node starts without its Raft logs until its replicas are current.
	rebuildingFile = "rebuilding"

	streamsDir = jetStreamDir + "/" + nodeAccount + "/streams"
	groupsDir  = jetStreamDir + "/$SYS/_js_"
	metaGroup  = "_meta_"
)

func (r replicaFiles) path(name ...string) string {
	return filepath.Join(string(r), filepath.Join(name...))
}

func (r replicaFiles) has(name ...string) bool {
	_, err := os.Stat(r.path(name...))
	return err == nil
}

// list returns the files of the streams, and of their Raft groups, that the server cannot rebuild by itself.
func (r replicaFiles) list() (names []string) {
	for _, owner := range []string{streamsDir + "/*", groupsDir + "/S-*", groupsDir + "/" + metaGroup} {
		for _, file := range []string{"msgs/*.blk", "meta.inf", "meta.sum", "snapshots/snap.*", "peers.idx", "tav.idx"} {
			matches, _ := fs.Glob(os.DirFS(string(r)), owner+"/"+file) // the patterns are valid
			names = append(names, matches...)
		}
	}
	return names
}

// blockIndex returns a block file's number, or 0 for any other file.
func blockIndex(name string) int {
	index, _ := strconv.Atoi(strings.TrimSuffix(filepath.Base(name), ".blk"))
	return index
}

// fileState has no checksum for a block, whose records have their own.
type fileState struct {
	Size     int64  `json:"size"`
	Checksum uint32 `json:"checksum,omitzero"`
}

func (r replicaFiles) inventory() map[string]fileState {
	states := map[string]fileState{}
	for _, name := range r.list() {
		if blockIndex(name) > 0 {
			if info, err := os.Stat(r.path(name)); err == nil {
				states[name] = fileState{Size: info.Size()}
			}
		} else if data, err := os.ReadFile(r.path(name)); err == nil {
			states[name] = fileState{int64(len(data)), crc32.ChecksumIEEE(data)}
		}
	}
	return states
}

// recordInventory is called after the server has stopped.
func (r replicaFiles) recordInventory() error {
	return writePrivate(r.path(inventoryFile), protocol.Marshal(r.inventory()))
}

// damage maps each damaged file to the number of good bytes at its start.
type damage map[string]int64

// changedSinceStop compares the files with the inventory of the last clean stop, if there is one.
func (r replicaFiles) changedSinceStop() damage {
	found := damage{}
	var recorded map[string]fileState
	if data, err := os.ReadFile(r.path(inventoryFile)); err != nil || protocol.Unmarshal(data, &recorded) != nil {
		return found
	}
	now := r.inventory()
	for name, state := range now {
		if was, known := recorded[name]; !known || state.Size > was.Size {
			return found // a skein that keeps no inventory has run here since
		}
	}
	for name, was := range recorded {
		if now[name] != was {
			found[name] = now[name].Size
		}
	}
	return found
}

// scan adds the blocks that have a bad record to found. It passes over a torn write
// at the end of a log: the server drops that by itself, or is in the middle of it.
func (r replicaFiles) scan(ctx context.Context, names []string, found damage) {
	last := map[string]int{}
	for _, name := range r.list() {
		last[filepath.Dir(name)] = max(last[filepath.Dir(name)], blockIndex(name))
	}
	for _, name := range names {
		index, dir := blockIndex(name), filepath.Dir(name)
		if index == 0 || ctx.Err() != nil {
			continue
		}
		block, err := os.ReadFile(r.path(name))
		if err != nil { // the server has just removed it, or will report the error itself
			continue
		}
		if good, torn := checkBlock(block, filepath.Dir(dir), index); good < len(block) && (!torn || index < last[dir]) {
			found[name] = int64(good)
		}
	}
}

// prepare checks the files before the server starts, sets aside what is damaged, and returns the names of the damaged files.
func (r replicaFiles) prepare(ctx context.Context) (damaged []string, err error) {
	if r.has(jetStreamDir) {
		found := r.changedSinceStop()
		if r.scan(ctx, r.list(), found); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		damaged = slices.Sorted(maps.Keys(found))
		if err := r.setAside(found); err != nil {
			return nil, err
		}
	}
	if !r.has(groupsDir, metaGroup) {
		if err := writePrivate(r.path(rebuildingFile), nil); err != nil {
			return nil, err
		}
	}
	return damaged, os.RemoveAll(r.path(inventoryFile))
}

// setAside cuts each damaged stream off at its first bad record. Its Raft log stays, so the server sees that
// the stream is short and copies the rest before it can lead. After any other damage, the node starts empty.
func (r replicaFiles) setAside(found damage) error {
	for name := range found {
		if !strings.HasPrefix(name, streamsDir) || blockIndex(name) == 0 {
			return r.moveAside(jetStreamDir)
		}
	}
	for name, good := range found {
		if err := r.cut(name, good); err != nil {
			return err
		}
	}
	return nil
}

// cut removes the last blocks first, so that a crash in the middle leaves no gap.
func (r replicaFiles) cut(name string, good int64) error {
	dir := filepath.Dir(name)
	if err := os.RemoveAll(r.path(dir, "index.db")); err != nil {
		return err
	}
	later := slices.DeleteFunc(r.list(), func(other string) bool { return filepath.Dir(other) != dir || blockIndex(other) < blockIndex(name) })
	slices.SortFunc(later, func(a, b string) int { return blockIndex(b) - blockIndex(a) })
	for _, other := range later {
		var kept []byte
		if other == name {
			block, err := os.ReadFile(r.path(name))
			if err != nil {
				return err
			}
			kept = block[:good]
		}
		if err := r.moveAside(other); err != nil {
			return err
		}
		if len(kept) > 0 {
			return writePrivate(r.path(name), kept)
		}
	}
	return nil
}

// moveAside keeps a file or a folder, which may be the only copy of its data.
func (r replicaFiles) moveAside(name string) error {
	to := r.path(damagedDir, name)
	if _, err := os.Stat(to); !errors.Is(err, fs.ErrNotExist) {
		to += "." + rand.Text()
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return os.Rename(r.path(name), to)
}
