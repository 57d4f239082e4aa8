package display

import (
	"math"
	"strconv"
)

// Score returns a score with up to three decimals, or "" for nil.
func Score(value *float64) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(math.Abs(math.Round(*value*1000)/1000), 'f', -1, 64)
}
