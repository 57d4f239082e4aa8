package collector

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestHeadroomIsAddedAndNotMultiplied(t *testing.T) {
	t.Setenv("GOGC", "")
	Tune()
	for _, size := range []int{8 << 20, 256 << 20, 16 << 20} {
		held := make([]byte, size)
		samples := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}, {Name: "/gc/heap/live:bytes"}}
		// The percentage is set by a cleanup, some time after a collection.
		for deadline := time.Now().Add(time.Minute); ; {
			runtime.GC()
			metrics.Read(samples)
			extra := int64(samples[0].Value.Uint64()) - 2*int64(samples[1].Value.Uint64())
			if extra > extraBytes-4<<20 && extra < extraBytes+4<<20 {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("with %d bytes live, the target is %d above the default", size, extra)
			}
		}
		runtime.KeepAlive(held)
	}
}
