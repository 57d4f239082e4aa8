//go:build ci

package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/client"
	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/protocol"
)

// onSmallDisk puts the data folder on a tmpfs that is mounted in a namespace of its own, which a
// process holds until the test ends. The node and the test reach it through that process's root.
func (s *site) onSmallDisk() (filler string) {
	rig.Check(s.t, os.Mkdir(s.Path("disk"), 0o700))
	holder := s.Command(s.t.Context(), "unshare", "--mount", "sh", "-c", "mount -t tmpfs -o size=64m tmpfs disk && mkdir disk/data && exec sleep infinity")
	rig.Check(s.t, holder.Start())
	s.t.Cleanup(func() { _ = holder.Wait() }) // it is killed
	disk := fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, s.Path("disk"))
	rig.Eventually(s.t, func() error { _, err := os.Stat(disk + "/data"); return err })
	s.Wrapper = []string{"nsenter", fmt.Sprint("--target=", holder.Process.Pid), "--mount", "--wd"}
	s.Env = append(s.Env, "SKEIN_DATA="+s.Path("disk/data"))
	s.Admin = disk + "/data/admin.json"
	return disk + "/filler"
}

// fill takes all the space that is free, and goes on taking what the node frees until that has failed to write.
func (s *site) fill(filler string) {
	const failure = "a write to the disk failed"
	before := strings.Count(s.Log(), failure)
	file := rig.Must(os.OpenFile(filler, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	defer file.Close()
	s.until("a write fails", func() bool {
		_, err := file.Write(make([]byte, 64<<20))
		return errors.Is(err, syscall.ENOSPC) && strings.Count(s.Log(), failure) > before
	})
}

func TestAFullDisk(t *testing.T) {
	s := newSite(t, "shutdown_grace = '2s'", "")
	filler := s.onSmallDisk()
	s.up()
	load := s.startLoad()
	for round := range 3 {
		s.until("threads end", load.progress(20))
		s.fill(filler)
		nc := s.Conn()
		for _, subject := range []string{protocol.SubjectRun, protocol.SubjectSubmit} {
			reply, err := nc.Request(subject, protocol.Marshal(goal(fmt.Sprint("refused-", round))), rig.Patience)
			rig.Check(t, err)
			contains(t, string(reply.Data), `"unavailable"`, "disk")
		}
		if enqueue(nc, "refused", time.Second) == nil {
			t.Error("the queue acknowledged a goal on a full disk")
		}
		rig.Check(t, os.Remove(filler))
	}
	s.until("threads end", load.progress(20))
	acked := load.end()
	t.Logf("%d goals were acknowledged, and %d writes had an unknown outcome", len(acked), s.audit(acked...))

	// What the node has reported is on the disk, and not only in its memory.
	s.Kill()
	s.up()
	s.audit(acked...)
}

// With nothing in flight, the first write to fail is the request's own.
func TestAFullDiskOnAnIdleNode(t *testing.T) {
	s := newSite(t, "", "")
	filler := s.onSmallDisk()
	s.up().run("before")
	_ = os.WriteFile(filler, make([]byte, 64<<20), 0o600) // it cannot fit
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	once := client.New(s.Conn(), client.WithRetry(func(client.Setback) bool { return false }))
	for _, id := range []string{"first", "second"} {
		_, err := once.Submit(ctx, client.Goal{ID: id, Text: id, Labels: map[string]string{"pad": "x"}, OutputSchema: []byte(`{"title": "` + strings.Repeat("x", 20_000) + `"}`)})
		contains(t, fmt.Sprint(err), "disk")
	}
	rig.Check(t, os.Remove(filler))
	s.run("after")
	s.audit("before", "after")
}

func TestARestartOnAFullDisk(t *testing.T) {
	s := newSite(t, "shutdown_grace = '2s'", "")
	filler := s.onSmallDisk()
	s.up()
	load := s.startLoad()
	s.until("threads end", load.progress(20))
	s.fill(filler)
	s.Signal(syscall.SIGTERM)
	s.until("the node ends", s.hasExited)
	told := len(s.Log())
	s.Launch()
	s.until("the node is ready, or tells of the disk", func() bool {
		return s.IsReady() || strings.Contains(s.Log()[told:], "disk")
	})
	rig.Check(t, os.Remove(filler))
	s.AwaitReady()
	s.until("threads end", load.progress(20))
	s.audit(load.end()...)
}

func (s *site) hasExited() bool {
	select {
	case <-s.Exited:
		return true
	default:
		return false
	}
}
