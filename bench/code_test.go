package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/skein/skein"
)

// BenchmarkCodeStep times a whole thread whose one reply is a trivial code step,
// from the request to the answer. After a pause, a spare worker is ready for it.
// Back to back, each step may have to wait for its worker to start.
func BenchmarkCodeStep(b *testing.B) {
	for _, pause := range []time.Duration{200 * time.Millisecond, 0} {
		b.Run(fmt.Sprint("pause=", pause), func(b *testing.B) {
			config := Agent10().Config(b.TempDir())
			config.Model.Func = func(context.Context, skein.ModelRequest) (skein.ModelReply, error) {
				return skein.ModelReply{Text: "```repl\nFINAL(6 * 7)\n```"}, nil
			}
			rig := start(b, config)
			step := func() {
				if answer, err := rig.Run(b.Context(), ""); err != nil || answer != "42" {
					b.Fatal(answer, err)
				}
			}
			step()
			var times []time.Duration
			for b.Loop() {
				b.StopTimer()
				time.Sleep(pause)
				b.StartTimer()
				began := time.Now()
				step()
				times = append(times, time.Since(began))
			}
			reportMedian(b, times, "p50-ms")
		})
	}
}
