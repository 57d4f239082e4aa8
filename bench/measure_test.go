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
	for _, child := range childProcesses(pid) {
		total += residentMB(child)
	}
	return total
}

// cpuSeconds adds up the CPU time of a process and its children, living or ended. It needs Linux.
func cpuSeconds(pid string) (total float64) {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat") // it may have just ended
	if _, fields, found := strings.Cut(string(stat), ") "); found {
		for _, ticks := range strings.Fields(fields)[11:15] { // utime, stime, cutime and cstime
			total += float64(rig.Must(strconv.Atoi(ticks))) / 100
		}
	}
	for _, child := range childProcesses(pid) {
		total += cpuSeconds(child)
	}
	return total
}

func childProcesses(pid string) (pids []string) {
	for _, file := range rig.Must(filepath.Glob("/proc/" + pid + "/task/*/children")) {
		children, _ := os.ReadFile(file) // the thread may have just ended
		pids = append(pids, strings.Fields(string(children))...)
	}
	return pids
}

func folderBytes(dir string) (total float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error { // a running server removes files meanwhile
		if err == nil && !info.IsDir() {
			total += float64(info.Size())
		}
		return nil
	})
	return total
}
