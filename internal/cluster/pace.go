package cluster

import (
	"github.com/nats-io/nats.go"

	"github.com/skein/skein/internal/models"
	"github.com/skein/skein/protocol"
)

// pacePrefix is followed by an id of the sender.
const pacePrefix = "cluster.pace."

// SharePace makes the rate limits of the models in service hold for the cluster as a whole.
// Each note of a node's queues reaches every other node, at most once. Stop is never nil.
func (p Place) SharePace(inService func() *models.Set) (stop func(), err error) {
	if p.Alone {
		return func() {}, nil
	}
	own := pacePrefix + protocol.NewID()
	subscription, err := p.Conn.Subscribe(pacePrefix+"*", func(msg *nats.Msg) {
		if msg.Subject != own {
			inService().Hear(msg.Data)
		}
	})
	inService().Share(func(note []byte) {
		if p.Conn.IsConnected() { // otherwise it would be buffered, and arrive when it is no longer true
			_ = p.Conn.Publish(own, note) // a lost note lets one more call through
		}
	})
	return func() { _ = subscription.Unsubscribe() }, err // that fails only if there is nothing to end
}
