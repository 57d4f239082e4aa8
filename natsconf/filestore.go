package natsconf

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"reflect"
	"sync"
	"unsafe" // also for go:linkname

	"github.com/nats-io/nats-server/v2/server"
)

// Only the files named filestore call private parts of nats-server, because its API cannot do the job.
// A removed message stays in its block file until over half of that block is dead. The API's secure delete
// rewrites a whole block for each message, skips Raft logs, and is not repeated by a replica that
// catches up from a snapshot. So skein has the server run its own crash-safe compaction early.
//
// With any other version of the server none of this runs, and deletion uses the API's secure delete.
// Before raising filestoreVersion, check the signatures and locks below against the server's source.
const filestoreVersion = "2.15.3"

//go:linkname lookupStream github.com/nats-io/nats-server/v2/server.(*Account).lookupStream
func lookupStream(account *server.Account, name string) (stream unsafe.Pointer, err error)

//go:linkname streamStore github.com/nats-io/nats-server/v2/server.(*stream).Store
func streamStore(stream unsafe.Pointer) server.StreamStore

// streamType is the server's private type of a stream, which one exported method returns.
var streamType = reflect.TypeOf((*server.Account).RestoreStream).Out(0).Elem()

//go:linkname streamRaft github.com/nats-io/nats-server/v2/server.(*stream).raftNode
func streamRaft(stream unsafe.Pointer) server.RaftNode

// newBlock and writeTombstone need the store's lock.
//
//go:linkname newBlock github.com/nats-io/nats-server/v2/server.(*fileStore).newMsgBlockForWrite
func newBlock(store unsafe.Pointer) (block unsafe.Pointer, err error)

//go:linkname writeTombstone github.com/nats-io/nats-server/v2/server.(*fileStore).writeTombstone
func writeTombstone(store unsafe.Pointer, seq uint64, unixNano int64) error

// compactBlock needs the store's read lock and the block's lock. The block may not be the last one.
//
//go:linkname compactBlock github.com/nats-io/nats-server/v2/server.(*msgBlock).compact
func compactBlock(block unsafe.Pointer) error

// privateField returns a private field of the struct that a value points to.
func privateField(owner reflect.Value, name string) reflect.Value {
	field := owner.Elem().FieldByName(name)
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}

func lockOf(owner reflect.Value, name string) *sync.RWMutex {
	return privateField(owner, name).Addr().Interface().(*sync.RWMutex)
}

// replica is this server's copy of a stream. raft and raftLog are nil if there is no other copy, or its Raft group has not started.
type replica struct {
	messages, raftLog server.StreamStore
	raft              server.RaftNode
	// writes is locked while an entry or an atomic batch is applied.
	writes *sync.RWMutex
}

func openReplica(account *server.Account, name string) (r replica, err error) {
	stream, err := lookupStream(account, name)
	if err != nil {
		return r, err
	}
	if r.messages, r.raft = streamStore(stream), streamRaft(stream); r.raft != nil {
		r.raftLog = privateField(reflect.ValueOf(r.raft), "wal").Interface().(server.StreamStore)
	}
	r.writes = lockOf(reflect.NewAt(streamType, stream), "isolateMu")
	if r.messages == nil {
		return r, fmt.Errorf("%s is not open yet", name)
	}
	return r, nil
}

// compactBlocks rewrites each block file that holds a removed message. Writes wait for one block at a time.
func compactBlocks(ctx context.Context, messages server.StreamStore) error {
	store := reflect.ValueOf(messages)
	blocks, err := sealBlocks(messages)
	for i := 0; i < len(blocks) && err == nil; i++ {
		storeLock, blockLock := lockOf(store, "mu"), lockOf(blocks[i], "mu")
		storeLock.RLock()
		blockLock.Lock()
		if hasRemoved(blocks[i]) {
			err = compactBlock(blocks[i].UnsafePointer())
		}
		blockLock.Unlock()
		storeLock.RUnlock()
		err = cmp.Or(err, ctx.Err())
	}
	return err
}

// hasRemoved reports whether a block's file is larger than its messages, and has lost
// one since it was last compacted. The caller holds the block's lock.
func hasRemoved(block reflect.Value) bool {
	live := privateField(block, "bytes").Uint()
	compacted := privateField(block, "cbytes").Uint() == live && (live > 0 || privateField(block, "noCompact").Bool())
	if compacted || privateField(block, "closed").Bool() {
		return false
	}
	file, err := os.Stat(privateField(block, "mfn").String())
	return err == nil && uint64(file.Size()) != live
}

// sealBlocks returns the blocks that take no more writes. If the last block holds a removed message, it starts a new one first.
func sealBlocks(messages server.StreamStore) (sealed []reflect.Value, err error) {
	store := reflect.ValueOf(messages)
	var state server.StreamState
	messages.FastState(&state)
	_, err = messages.LoadMsg(state.LastSeq, nil)
	lastRemoved := state.LastSeq > 0 && err != nil

	storeLock := lockOf(store, "mu")
	storeLock.Lock()
	defer storeLock.Unlock()
	last := privateField(store, "lmb")
	if last.IsNil() {
		return nil, nil
	}
	blockLock := lockOf(last, "mu")
	blockLock.Lock()
	seal := hasRemoved(last)
	blockLock.Unlock()
	if seal {
		if _, err := newBlock(store.UnsafePointer()); err != nil {
			return nil, err
		}
		// After a crash the server reads the last sequence from the files, so one of them must still name it.
		if lastRemoved {
			if err := writeTombstone(store.UnsafePointer(), state.LastSeq, state.LastTime.UnixNano()); err != nil {
				return nil, err
			}
		}
	}
	all := privateField(store, "blks")
	for i := range all.Len() - 1 {
		sealed = append(sealed, reflect.ValueOf(all.Index(i).Interface()))
	}
	return sealed, nil
}
