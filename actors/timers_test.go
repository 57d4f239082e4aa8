package actors

import (
	"slices"
	"testing"
	"time"
)

func TestTimersWakeInOrderAndOnlyWhileThereIsRoom(t *testing.T) {
	rung := make(chan struct{}, 100)
	timers := newTimers(func() { rung <- struct{}{} })
	defer timers.stop()
	start := time.Now().Add(time.Hour)
	for i, thread := range []string{"moved", "a", "cancelled", "b", "c"} {
		timers.set(thread, start.Add(time.Duration(i)*time.Second))
	}
	older := map[string]int64{"moved": start.UnixMicro(), "c": timers.at["c"]}
	timers.cancel("c")
	timers.set("moved", start.Add(time.Hour))
	timers.inherit(inheritedTimers{older, queueOf(older)})
	timers.cancel("cancelled")

	var woken []string
	for room, want := range [][]string{nil, {"a"}, {"a", "b"}, {"a", "b", "c"}, {"a", "b", "c"}} {
		timers.wakeDue(start.Add(time.Minute), func() bool { return len(woken) < room }, func(thread string) { woken = append(woken, thread) })
		if !slices.Equal(woken, want) {
			t.Fatalf("with room for %d, %q woke", room, woken)
		}
		if room < 3 {
			<-rung // those that were held back are tried again
		}
	}
}
