package natsconf

import (
	"cmp"
	"context"
	"reflect"
	"runtime/metrics"
	"slices"
	"sync"
	"time"
	"unsafe" // also for go:linkname
	"weak"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/skein/skein/internal/retry"
)

// The server keeps each block that it has read or written for 10 s. It has no setting for that, and no limit on their
// number, so a job that goes through the data would hold most of it in memory. skein has it expire all but the latest
// few early. The blocks' tables of subjects stay, since a request for one subject may consult all of them.
// Like filestore.go, this is for one version of the server.
const (
	// cachedBlocks is how many blocks of a stream stay in memory, besides the one that is being written.
	cachedBlocks = 3
	// The caches are looked at only once the process has allocated trimAfterBytes more.
	trimEvery      = 50 * time.Millisecond
	trimAfterBytes = 8 << 20
)

//go:linkname accountStreams github.com/nats-io/nats-server/v2/server.(*Account).streams
func accountStreams(account *server.Account) []unsafe.Pointer

// expireCache needs the block's lock. It does nothing if the block was written in the last 10 s.
//
//go:linkname expireCache github.com/nats-io/nats-server/v2/server.(*msgBlock).tryForceExpireCacheLocked
func expireCache(block unsafe.Pointer)

func (s *Server) limitCaches(ctx context.Context) {
	allocated, trimmedAt := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}, uint64(0)
	for server.VERSION == filestoreVersion && retry.Sleep(ctx, trimEvery) == nil {
		if metrics.Read(allocated); allocated[0].Value.Uint64() < trimmedAt+trimAfterBytes {
			continue
		}
		trimmedAt = allocated[0].Value.Uint64()
		account, err := s.nats.Load().LookupAccount(nodeAccount)
		if err != nil {
			continue // the server is being restarted
		}
		for _, stream := range accountStreams(account) {
			if messages := streamStore(stream); messages != nil && messages.Type() == server.FileStorage {
				trimCaches(reflect.ValueOf(messages))
			}
		}
	}
}

func trimCaches(store reflect.Value) {
	storeLock := lockOf(store, "mu")
	storeLock.RLock()
	cached := cachedOf(privateField(store, "blks"))
	storeLock.RUnlock()
	if len(cached) <= cachedBlocks {
		return
	}
	slices.SortFunc(cached, func(a, b cachedBlock) int { return cmp.Compare(a.used, b.used) })
	// With the store's lock, no change is halfway through a block.
	storeLock.Lock()
	defer storeLock.Unlock()
	last := privateField(store, "lmb").UnsafePointer()
	for _, c := range cached[:len(cached)-cachedBlocks] {
		if lock := lockOf(c.block, "mu"); c.block.UnsafePointer() != last && lock.TryLock() {
			written := privateField(c.block, "lwts")
			at := written.Int()
			written.SetInt(0)
			expireCache(c.block.UnsafePointer())
			written.SetInt(at)
			lock.Unlock()
		}
	}
}

type cachedBlock struct {
	block reflect.Value
	// used is when it was last read or written, to a tenth of a second.
	used int64
}

// cachedOf returns the blocks before the last that are in memory. There may be thousands, so it finds their fields once.
func cachedOf(blocks reflect.Value) (cached []cachedBlock) {
	if blocks.Len() <= cachedBlocks+1 {
		return nil
	}
	indexOf := func(name string) int {
		field, _ := blocks.Type().Elem().Elem().FieldByName(name)
		return field.Index[0]
	}
	mu, cache, read, written := indexOf("mu"), indexOf("ecache"), indexOf("llts"), indexOf("lwts")
	for i := range blocks.Len() - 1 {
		block := blocks.Index(i).Elem()
		lock := (*sync.RWMutex)(block.Field(mu).Addr().UnsafePointer())
		if !lock.TryRLock() {
			continue // it is in use
		}
		// The field starts with a weak pointer, which is set whenever the block is loaded.
		if (*weak.Pointer[byte])(block.Field(cache).Field(0).Addr().UnsafePointer()).Value() != nil {
			cached = append(cached, cachedBlock{block.Addr(), max(block.Field(read).Int(), block.Field(written).Int())})
		}
		lock.RUnlock()
	}
	return cached
}
