package bench

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
)

func reportMedian(b *testing.B, times []time.Duration, unit string) {
	b.ReportMetric(slices.Sorted(slices.Values(times))[len(times)/2].Seconds()*1000, unit)
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func (r Rig) admin(b *testing.B) *client.Client {
	c := rig.Must(r.Node.Client(b.Context()))
	b.Cleanup(c.Close)
	return c
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only moves what pools hold
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// residentMB adds up the proportional set sizes of a process and its children, which are its workers. It needs Linux.
func residentMB(pid string) float64 {
	maps, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup")
	_, size, found := strings.Cut(string(maps), "\nPss:")
	if !found {
		return 0 // it has just ended
	}
	total := float64(rig.Must(strconv.Atoi(strings.Fields(size)[0]))) / 1024
	for _, file := range rig.Must(filepath.Glob("/proc/" + pid + "/task/*/children")) {
		children, _ := os.ReadFile(file) // as above
		for child := range strings.FieldsSeq(string(children)) {
			total += residentMB(child)
		}
	}
	return total
}

func folderBytes(dir string) (total float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		total += float64(rig.Must(entry.Info()).Size())
		return nil
	})
	return total
}
