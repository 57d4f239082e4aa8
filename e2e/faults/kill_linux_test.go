package faults

import (
	"flag"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"
)

var (
	kills = flag.Int("kills", 10, "how many times TestKillsUnderLoad sends SIGKILL")
	seed  = flag.Uint64("seed", 1, "chooses what it kills, and when")
)

func TestKillsUnderLoad(t *testing.T) {
	s := newSite(t, "", "").up()
	load, random := s.startLoad(), rand.New(rand.NewPCG(*seed, 0))
	var nodes, starting, workers int
	for nodes+starting+workers < *kills {
		s.until("threads end", load.progress(1+random.IntN(12)))
		time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond) // so that kills do not follow results
		if all := s.workers(); len(all) > 0 && random.IntN(3) == 0 {
			if syscall.Kill(all[random.IntN(len(all))], syscall.SIGKILL) == nil {
				workers++
			}
			continue
		}
		s.Kill()
		if nodes++; random.IntN(4) == 0 && nodes+starting+workers < *kills {
			s.Launch()
			time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond) // somewhere in its recovery
			s.Kill()
			starting++
		}
		s.Start()
	}
	acked := load.end()
	unknown := s.audit(acked...)
	t.Logf("killed %d nodes at work, %d that were starting and %d workers; %d goals were acknowledged, and %d writes had an unknown outcome",
		nodes, starting, workers, len(acked), unknown)
}
