package console

import (
	"fmt"
	"slices"

	"github.com/skein/skein/internal/text/display"
	"github.com/skein/skein/protocol"
)

// plottedVersions is how many of the newest versions the plot holds.
const plottedVersions = 16

// plot sets versions side by side, in charts that share their columns.
type plot struct {
	Charts   []chart
	Versions []plottedVersion
}

type plottedVersion struct {
	protocol.Version
	X float64
	// Lineage is the path of the line from its parent, in a box of 100 by 100.
	Lineage string
}

func plotVersions(all []protocol.Version) plot {
	shown := all[max(len(all)-plottedVersions, 0):]
	p := plot{Charts: []chart{outcomeChart(shown), scoreChart(shown), runCostChart(shown)}}
	for i, version := range shown {
		plotted := plottedVersion{Version: version, X: columnMiddle(i, len(shown))}
		if version.ParentVersion != nil {
			parent := slices.IndexFunc(shown, func(v protocol.Version) bool { return v.Version == *version.ParentVersion })
			depth := min(120*(i-parent-1), 120)
			plotted.Lineage = fmt.Sprintf("M%.2f 5 C%.2[1]f %[2]d %.2[3]f %[2]d %.2[3]f 5", max(columnMiddle(parent, len(shown)), 0), depth+5, plotted.X)
		}
		p.Versions = append(p.Versions, plotted)
	}
	return p
}

func outcomeChart(versions []protocol.Version) chart {
	c := chart{Title: "Runs", Legend: []string{"fine", "rescued", "failed"}}
	for _, v := range versions {
		col := column{Value: "no runs"}
		if runs, rescued := float64(v.Runs), min(v.Rescued, v.Failures); runs > 0 {
			col.Value, col.Facts = fmt.Sprintf("%d/%d", v.Runs-v.Failures, v.Runs), fmt.Sprintf("%d of %s failed; %d rescued", v.Failures, display.Count(v.Runs, "run"), rescued)
			col.Parts = []part{{Class: "fine", Height: float64(v.Runs-v.Failures) / runs}, {Class: "rescued", Height: float64(rescued) / runs}, {Class: "failed", Height: float64(v.Failures-rescued) / runs}}
		}
		c.Columns = append(c.Columns, col)
	}
	return c.layOut(1)
}

func scoreChart(versions []protocol.Version) chart {
	c := chart{Title: "Score", Scale: "0 to 1, with a 95% interval"}
	for _, v := range versions {
		col := column{Value: "–"}
		if v.Score.Count > 0 {
			col = scoreColumn(v.Score.Mean, v.Score.Count)
		}
		c.Columns = append(c.Columns, col)
	}
	return c.layOut(1)
}

func scoreColumn(mean float64, count int) column {
	e := scoreEstimate(mean, count)
	return column{Estimate: e, Value: fmt.Sprintf("%.2f", mean), Facts: fmt.Sprintf("%.2f (%.2f to %.2f) over %s", mean, e.Low, e.High, display.Count(count, "answer"))}
}

// runCostChart is in dollars, or in tokens if no version's cost has a price.
func runCostChart(versions []protocol.Version) chart {
	priced := slices.ContainsFunc(versions, func(v protocol.Version) bool { return v.RunUSD.Mean > 0 })
	c := chart{Title: "Cost of a run", Scale: "mean, with a 95% interval"}
	for _, v := range versions {
		cost, col := v.RunTokens, column{Value: "–"}
		if priced {
			cost = v.RunUSD
		}
		if cost.Count > 0 {
			margin := z95 * cost.StdErr
			col.Estimate, col.Value = &estimate{cost.Mean, max(cost.Mean-margin, 0), cost.Mean + margin}, formatCost(cost.Mean, priced)
			if col.Facts = col.Value + " for its one run"; cost.Count > 1 {
				col.Facts = fmt.Sprintf("%s ± %s over %s", col.Value, formatCost(margin, priced), display.Count(cost.Count, "run"))
			}
		}
		c.Columns = append(c.Columns, col)
	}
	return c.layOut(c.highest())
}

func formatCost(amount float64, inDollars bool) string {
	switch {
	case !inDollars:
		return price(protocol.Usage{InputTokens: int(amount)})
	case amount == 0:
		return "$0"
	}
	return price(protocol.Usage{USD: amount})
}
