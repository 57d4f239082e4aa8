package console

import "math"

// chart is a row of columns. Places are percentages of its width and height.
type chart struct {
	Title string
	// Scale says what the top of the chart stands for.
	Scale string
	// Legend names the classes of its parts.
	Legend  []string
	Columns []column
	// Bar is the width of a bar.
	Bar float64
}

// column has stacked parts, or an estimate, or nothing to show.
type column struct {
	// Label is below it, Value above it, and Facts in its tooltip.
	Label, Value, Facts string
	Parts               []part
	Estimate            *estimate
	// X is the middle, Left the left of its bar, and Top its highest point.
	X, Left, Top float64
}

// part is a share of a column. Class is one of the chart's legend.
type part struct {
	Class  string
	Height float64
	Y      float64
}

// estimate is a mean, and an interval that holds the true mean with about 95% confidence.
type estimate struct{ Mean, Low, High float64 }

// z95 is how many standard errors a 95% interval reaches to either side.
const z95 = 1.96

// scoreEstimate uses Wilson's interval, which is meant for shares. Scores between 0 and 1 vary no more than a share does.
func scoreEstimate(mean float64, count int) *estimate {
	n, z2 := float64(count), z95*z95
	centre, margin := mean+z2/(2*n), z95*math.Sqrt(max(mean*(1-mean), 0)/n+z2/(4*n*n))
	return &estimate{mean, max((centre-margin)/(1+z2/n), 0), min((centre+margin)/(1+z2/n), 1)}
}

// highest returns the largest amount in the columns, before layOut has turned amounts into places.
func (c chart) highest() (top float64) {
	for _, column := range c.Columns {
		sum := 0.0
		for _, p := range column.Parts {
			sum += p.Height
		}
		if top = max(top, sum); column.Estimate != nil {
			top = max(top, column.Estimate.High)
		}
	}
	return top
}

// layOut turns amounts from 0 to top into places.
func (c chart) layOut(top float64) chart {
	step, scale := 100/float64(len(c.Columns)), 100/max(top, math.SmallestNonzeroFloat32)
	c.Bar = min(step*0.6, 6)
	for i := range c.Columns {
		column := &c.Columns[i]
		column.X, column.Top = columnMiddle(i, len(c.Columns)), 100
		column.Left = column.X - c.Bar/2
		for j := range column.Parts {
			p := &column.Parts[j]
			p.Height *= scale
			column.Top -= p.Height
			p.Y = column.Top
		}
		if e := column.Estimate; e != nil {
			column.Estimate = &estimate{100 - e.Mean*scale, 100 - e.Low*scale, 100 - e.High*scale}
			column.Top = column.Estimate.High
		}
	}
	return c
}

func columnMiddle(index, columns int) float64 { return 100 * (float64(index) + 0.5) / float64(columns) }
