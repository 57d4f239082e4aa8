package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/skein/skein/e2e/rig"
	"github.com/skein/skein/internal/sandbox/wire"
)

// proc reads a file about a process, which is empty if that has ended.
func proc(pid int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(text)
}

// descendants lists what a process has started, and what those have.
func descendants(pid int) (all []int) {
	for _, task := range rig.Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))) {
		for child := range strings.FieldsSeq(proc(pid, "task/"+filepath.Base(task)+"/children")) {
			id := rig.Must(strconv.Atoi(child))
			all = append(append(all, id), descendants(id)...)
		}
	}
	return all
}

func (s *site) workers() (workers []int) {
	for _, pid := range descendants(s.Process.Process.Pid) {
		if strings.HasPrefix(proc(pid, "cmdline"), wire.Argv0+"\x00") {
			workers = append(workers, pid)
		}
	}
	return workers
}

// upCapped starts the node with a cap on its data, past which it would die, and logs its peak when the test ends.
func (s *site) upCapped() *site {
	s.t.Helper()
	s.Wrapper = []string{"sh", "-c", `ulimit -d 1048576 && exec "$0" "$@"`}
	s.up()
	s.t.Cleanup(func() {
		s.t.Log("the node's peak memory:", regexp.MustCompile(`VmHWM:\s*\d+ kB`).FindString(proc(s.Process.Process.Pid, "status")))
	})
	return s
}
