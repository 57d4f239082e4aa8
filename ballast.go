package skein

import (
	"context"
	"runtime"
)

// ballastBytes is how much more garbage may gather between collections. A busy node keeps
// little, so the collector would otherwise run eight times a second, and cost it a tenth of its runs.
const ballastBytes = 32 << 20

// takeBallast holds memory that is never touched, and so is not resident. Unlike
// a higher GOGC it adds no more to a large heap, and overrides no setting of the program's.
func (n *Node) takeBallast(context.Context) error {
	if !n.temporary {
		ballast := make([]byte, ballastBytes)
		n.closeOnStop(func() { runtime.KeepAlive(ballast) })
	}
	return nil
}
