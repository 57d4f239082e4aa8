package console

import (
	"fmt"
	"slices"

	"github.com/skein/skein/protocol"
)

// plottedVersions is how many of the newest versions the plot holds.
const plottedVersions = 16

// plot sets versions side by side. Places are percentages of its width, and of a panel's height.
type plot struct {
	Columns []column
	// Bar is the width of a bar.
	Bar float64
}

type column struct {
	protocol.Version
	// X is the middle, and Left the left of its bars.
	X, Left float64
	// Passed is the share of runs that did not fail. Cost is the cost of a run, as a share of the highest.
	Passed, Cost float64
	Price        string
	// Lineage is the path of the line from its parent, in a box of 100 by 100.
	Lineage string
}

// Failed is the share of runs that failed.
func (c column) Failed() float64 { return 100 - c.Passed }

// CostTop is where the bar of cost begins.
func (c column) CostTop() float64 { return 100 - c.Cost }

func plotVersions(all []protocol.Version) plot {
	shown := all[max(len(all)-plottedVersions, 0):]
	step := 100 / float64(len(shown))
	place := func(version int) int {
		return slices.IndexFunc(all, func(v protocol.Version) bool { return v.Version == version }) - (len(all) - len(shown))
	}
	middle := func(version int) float64 { return max(step*(float64(place(version))+0.5), 0) }
	var sum protocol.Usage
	for _, version := range shown {
		sum = sum.Add(version.Usage)
	}
	p, cost, dearest := plot{Bar: min(step*0.55, 6)}, costOf(sum), 0.0
	for _, version := range shown {
		c := column{Version: version, X: middle(version.Version), Left: middle(version.Version) - p.Bar/2}
		if runs := version.Runs; runs > 0 {
			each := protocol.Usage{InputTokens: version.Usage.Tokens() / runs, USD: version.Usage.USD / float64(runs)}
			if c.Passed, c.Cost = 100*float64(runs-version.Failures)/float64(runs), cost(each); c.Cost > 0 {
				c.Price = price(each)
			}
			dearest = max(dearest, c.Cost)
		}
		if parent := version.ParentVersion; parent != nil {
			depth := min(120*(place(version.Version)-place(*parent)-1), 120)
			c.Lineage = fmt.Sprintf("M%.2f 5 C%.2[1]f %[2]d %.2[3]f %[2]d %.2[3]f 5", middle(*parent), depth+5, c.X)
		}
		p.Columns = append(p.Columns, c)
	}
	for i := range p.Columns {
		if c := &p.Columns[i]; c.Cost > 0 {
			c.Cost = max(100*c.Cost/dearest, leastHeight)
		}
	}
	return p
}
