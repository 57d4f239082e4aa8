package skein

import (
	"context"

	"github.com/skein/skein/events"
	"github.com/skein/skein/protocol"
)

func (n *Node) gate(context.Context, events.Blob) (protocol.GateReport, error) {
	return protocol.GateReport{}, protocol.ErrInvalid.Errorf("the gate is not part of this build; deploy with --force")
}
