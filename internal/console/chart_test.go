package console

import (
	"testing"

	"github.com/skein/skein/events"
	"github.com/skein/skein/projections"
	"github.com/skein/skein/protocol"
)

func TestIntervals(t *testing.T) {
	if got, want := scoreColumn(0.8, 10).Facts, "0.80 (0.49 to 0.94) over 10 answers"; got != want {
		t.Errorf("the score is %s, want %s", got, want)
	}
	var tally projections.Tally
	for i, usd := range []float64{1, 2, 3, 6} { // their variance is 14/3
		tally.Add(events.RunPosition{Seq: uint64(i + 1)}, []events.RunRecord{{Usage: protocol.Usage{USD: usd}}}, projections.Thresholds{})
	}
	chart := runCostChart([]protocol.Version{{RunUSD: tally.Record("", 0).USD.Mean()}})
	if got, want := chart.Columns[0].Facts, "$3.00 ± $2.12 over 4 runs"; got != want {
		t.Errorf("the cost is %s, want %s", got, want)
	}
}
