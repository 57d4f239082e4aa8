package tuning

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestHeadroomDoesNotDoubleAHeapOfText(t *testing.T) {
	t.Setenv("GOGC", "")
	Apply()
	for _, size := range []int{8 << 20, 256 << 20, 16 << 20} {
		held := make([]byte, size)
		samples := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}, {Name: "/gc/heap/live:bytes"}}
		// The percentage is set by a cleanup, some time after a collection.
		for deadline := time.Now().Add(time.Minute); ; {
			runtime.GC()
			metrics.Read(samples)
			extra := int64(samples[0].Value.Uint64()) - int64(samples[1].Value.Uint64())
			if want := int64(max(leastGarbage, size/4)); extra > want-4<<20 && extra < want+4<<20 {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("with %d bytes live, the target is %d above that", size, extra)
			}
		}
		runtime.KeepAlive(held)
	}
}

func TestMemoryIsReleasedWhenIdle(t *testing.T) {
	t.Setenv("GOGC", "")
	Apply()
	held := make([]byte, 256<<20)
	runtime.KeepAlive(held)
	for deadline := time.Now().Add(time.Minute); read("/memory/classes/heap/objects:bytes", "/memory/classes/heap/free:bytes") > 16<<20; {
		if time.Sleep(idleTime / 10); time.Now().After(deadline) {
			t.Fatal("an idle process has kept its garbage")
		}
	}
}
